"""Which label a name means, and which names Gmail keeps for itself."""

import re
import unicodedata
from collections.abc import Iterable

from mailward.errors import Invalid
from mailward.mail.controls import reveal_controls
from mailward.mail.types import Label

SNOOZED = "Snoozed by Mailward"  # Gmail keeps "Snoozed" for itself
_MAX_CHARACTERS = 225
_RESERVED = re.compile(
    r"inbox|spam|trash|unread|starred|important|sent|drafts?|chats?|migrated|todos?|buzz|bin"
    r"|all ?mail|archived?|muted|category_\w+|\[(gmail|google mail)\].*|[\\^].*",
    re.IGNORECASE,
)


def tidy_label_name(name: str) -> str:
    return "/".join(" ".join(level.split()) for level in name.split("/"))


def is_reserved(name: str) -> bool:
    return _RESERVED.fullmatch(name) is not None


def parents_of(name: str) -> list[str]:
    """Return the parent labels, outermost first: "a/b/c" has "a" and "a/b"."""
    levels = name.split("/")
    return ["/".join(levels[:depth]) for depth in range(1, len(levels))]


def check_label_name(name: str) -> None:
    if is_reserved(name):
        raise Invalid(f"Gmail reserves the label name {name!r}.", "Choose another name.")
    if "" in name.split("/") or len(name) > _MAX_CHARACTERS or reveal_controls(name) != name:
        raise Invalid(
            f"A label's name needs 1 to {_MAX_CHARACTERS} visible characters, and no empty level.",
            "Use a name such as Clients/Acme.",
        )


def find_label(labels: Iterable[Label], name: str, loosely: bool = True) -> Label | None:
    """Return the label of this name, in any case. `loosely`: "a/b", "a-b" and "a b" match."""
    labels = list(labels)
    # The owner's own names need not be tidy: "Clients / Acme" is found as it is spelled.
    spellings = [_folded, _tidied, _loose] if loosely else [_folded, _tidied]
    for spell in spellings:
        wanted = spell(name)
        for label in labels:
            if spell(label.name) == wanted:
                return label
    return None


def _folded(name: str) -> str:
    """Fold case and accents. macOS may write an accent as a character of its own."""
    return unicodedata.normalize("NFC", name).casefold()


def _tidied(name: str) -> str:
    return _folded(tidy_label_name(name))


def _loose(name: str) -> str:
    return re.sub("[/ ]", "-", _tidied(name))
