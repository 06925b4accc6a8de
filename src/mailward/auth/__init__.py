"""Accounts, OAuth and secrets."""
