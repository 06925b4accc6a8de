"""One Mailbox protocol, and an adapter for each way into Gmail."""
