"""Mailward lets an AI assistant work in Gmail without being trusted with it."""

__version__ = "0.1.0"
