"""Finding one-time codes and sign-in links in a message, and hiding them. A heuristic.

The search guard relies on one rule: a code without any digit is recognised only where the English
word "code" is in the message.
"""

from mailward.guard.masking.codes import codes_in
from mailward.guard.masking.cues import CUE_QUERY
from mailward.guard.masking.hiding import MASK, mask
from mailward.guard.masking.links import secret_links_in
from mailward.guard.masking.passage import Passage

__all__ = ["CUE_QUERY", "MASK", "find_secrets", "mask"]


def find_secrets(*texts: str) -> frozenset[str]:
    """The secrets in the texts of one message. Each text is context for the others."""
    passage = Passage(texts)
    return frozenset([*codes_in(passage), *secret_links_in(passage)])
