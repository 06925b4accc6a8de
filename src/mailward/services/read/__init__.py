"""Searching and reading mail and its files."""
