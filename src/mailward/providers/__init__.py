"""Small protocols for a mailbox, and a provider for each way of reaching one."""
