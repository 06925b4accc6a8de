"""Every write is a job: its states, its approval, the worker and the journal."""
