"""What the product does: reading, triage, drafts, the outbox, approvals, organizing."""
