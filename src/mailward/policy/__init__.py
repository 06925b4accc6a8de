"""The owner's rules: capabilities, recipients, budgets and paths."""
