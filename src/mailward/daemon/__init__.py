"""The processes that work while no client is open: the daemon, and the watch for new mail."""
