"""What the model may see of the mailbox: the fence, guarded search and redaction."""
