"""The Outbox for a phone: served behind the owner's HTTPS proxy, and guarded by passkeys."""
