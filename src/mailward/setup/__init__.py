"""Connecting an account, reporting on it and disconnecting it: shared by commands and page."""
