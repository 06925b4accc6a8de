"""The practice mailbox: a local stand-in for Gmail."""
