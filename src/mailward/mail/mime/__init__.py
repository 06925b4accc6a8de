"""MIME bytes to headers and parts."""
