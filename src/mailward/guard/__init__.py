"""The owner's rules: capabilities, fence, recipients, budgets, folders, masking."""
