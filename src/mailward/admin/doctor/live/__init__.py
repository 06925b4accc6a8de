"""Beliefs about Gmail that no document settles, tried on the owner's own account.

run, tidying                  consent and the order of things; cleaning up
trial                         what a belief is, and what its probe works with
listing, drafts, labels, mail the beliefs
"""

from mailward.admin.doctor.live.run import Person, try_beliefs

__all__ = ["Person", "try_beliefs"]
