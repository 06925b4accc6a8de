"""The two rules that keep a search from confirming a guess at a masked secret.

The provider matches on the real text, so a search for `482913` would find "Your code is 482913".

1. Mail of the last hour, when codes are live, is read whatever words the query has. A message that
   holds a secret is matched against its masked text, and one not yet read is not matched at all.
   So a right and a wrong guess look and cost the same. Where a server matches parts of words, a
   code could be guessed digit by digit, so there this holds for mail of any age.
2. Each distinct term that looks at text is charged to `limits.search_terms`. That bounds guesses
   at older secrets, and at those that stand only in a file.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from mailward import clock
from mailward.errors import LimitReached
from mailward.lru import Lru
from mailward.mail.query import OPERATORS, Node, Term, assume, parse, render, words
from mailward.providers.protocol import Traits
from mailward.view.queries import Search, after_term
from mailward.view.redactor import Redactor
from mailward.view.safe import SafeMessage

LIVE_SECONDS = 3600
MAX_READ = 50
"""Messages read in one call: half of a minute's quota."""
MAX_READ_WITHOUT_QUOTA = 500

Charge = Callable[[Collection[str]], None]
"""Charges those of the terms that are new to the budget, or raises LimitReached."""


@dataclass(frozen=True)
class Checked:
    """What reading a message showed."""

    received: int
    masked: Mapping[str, str] | None  # its text by operator, if it holds a secret


class GuessGuard:
    def __init__(self, redactor: Redactor, traits: Traits, charge: Charge) -> None:
        self._redactor = redactor
        self._charge = charge
        self._checked: Lru[str, Checked] = Lru(10_000_000)
        self.any_age = traits.substring_search
        self.max_read = MAX_READ if traits.has_quota else MAX_READ_WITHOUT_QUOTA

    def applies_to(self, search: Search) -> bool:
        return bool(search.text_terms) and self._redactor.masking

    def charge(self, search: Search) -> None:
        try:
            self._charge({f"{one.operator}:{one.value.casefold()}" for one in search.text_terms})
        except LimitReached as error:
            error.hint = f"Search by sender, label or date, which is free. {error.hint}"
            raise

    def to_read(self, search: Search) -> Search:
        """Return the search for the mail that must be read before it can be a match."""

        def permissive(term: Term, negated: bool) -> bool | None:
            stays = term not in search.text_terms or (self.any_age and not negated)
            return None if stays else not negated

        wider = replace(search, text=render(assume(parse(search.text), permissive)))
        return (
            wider if self.any_age else wider.narrowed(after_term(int(clock.now()) - LIVE_SECONDS))
        )

    def older_term(self) -> str:
        """Return a term for the mail that `to_read` leaves out, with half an hour to spare.

        A list that is asked for in a later call must not match a code that has come meanwhile.
        """
        return f"before:{int(clock.now()) - LIVE_SECONDS // 2}"

    def checked(self, message_id: str) -> Checked | None:
        """Return None until `check` has seen the message."""
        return self._checked.get(message_id)

    def check(self, message: SafeMessage) -> Checked:
        """Look for secrets in a message that was fetched in full, and remember the answer."""
        masked = None
        if message.has_secret:
            masked = {
                "subject": message.subject,
                "from": str(message.sender or ""),
                "filename": " ".join(file.name for file in message.files),
            }
            recipients = (
                str(one) for name in ("To", "Cc", "Bcc") for one in message.addresses(name)
            )
            masked[""] = " ".join([*masked.values(), *recipients, message.full_text])
            masked = {operator: self._searchable(text) for operator, text in masked.items()}
        checked = Checked(int(message.received.timestamp()), masked)
        self._checked.put(message.id, checked, 100 + len(masked[""] if masked else ""))
        return checked

    def query_for(self, search: Search, tree: Node, message: Checked) -> Node:
        """Return the query that the provider may be asked about this message.

        A term that its masked text lacks is decided here, as false. What is left holds no guess.
        """
        if (masked := message.masked) is None:
            return tree

        def absent(term: Term, negated: bool) -> bool | None:
            if term not in search.text_terms:
                return None
            # The provider searches an operator that it does not know as text.
            sought = term.value if term.operator in OPERATORS else f"{term.operator} {term.value}"
            return (
                None if self._searchable(sought) in masked.get(term.operator, masked[""]) else False
            )

        return assume(tree, absent)

    def _searchable(self, text: str) -> str:
        return " ".join(text.casefold().split()) if self.any_age else words(text)
