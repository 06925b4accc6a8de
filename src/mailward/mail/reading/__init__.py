"""A received message as the text that its reader sees."""
