"""Finding out what is wrong, and saying it in words that are safe to paste into a bug report.

checkup                                 every check in turn
state, database, logins, clock, clients the checks
live                                    beliefs about Gmail, tried on the owner's own account
findings, redaction                     what a check gives, and what is taken out before it is shown
"""
