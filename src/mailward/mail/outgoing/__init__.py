"""What the final bytes of a message hold."""
