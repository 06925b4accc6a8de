"""The loopback pages: sign-in and review."""
