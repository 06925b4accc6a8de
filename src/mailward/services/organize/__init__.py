"""Changing labels and filters, deleting, and undo."""
