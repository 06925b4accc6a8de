"""The model's API: reading, triage, composing and organizing."""
