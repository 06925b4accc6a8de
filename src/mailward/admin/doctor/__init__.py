"""Finds what is wrong, and says it in words that are safe to paste into a bug report.

checkup                            runs every check in turn
state, database, logins, clients   the checks
live                               probes of Gmail's behaviour, on the owner's own account
findings, redaction                what a check returns, and what is taken out before it is shown
"""
