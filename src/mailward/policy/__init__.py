"""The owner's rules. Each function takes the settings and the facts, and answers or raises.

capabilities   what the model may do: allowed by the owner, granted by Google, and possible
recipients     whom mail may go to, and who is trusted to get it without approval
budgets        how much may be done in a rolling day and month
label_names    which label a name means, and which names are reserved
file_names     a harmless name for a file that a stranger named
folders        the two folders that the model can reach

Nothing here contacts a provider or reads config.toml: `jobs` and `view` call these rules with one
snapshot of the settings. Two modules touch local state, because check and use must be one step:
`budgets` counts in the caller's transaction, and `folders` opens the file that it has checked.
"""
