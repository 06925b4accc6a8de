"""Taking over another Gmail server's login and rules."""
