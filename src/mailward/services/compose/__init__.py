"""Writing mail: drafts and the outbox."""
