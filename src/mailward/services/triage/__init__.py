"""Who waits for whom, what is new, and who sends the most."""
