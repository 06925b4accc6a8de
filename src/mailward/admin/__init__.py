"""The owner's API, shared by commands and pages."""
