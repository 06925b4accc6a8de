"""Messages newest first, from pages of threads.

A thread brings its old messages along. They are held back until the pages have reached their time,
since callers take a list's order to be the order of arrival.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field

from mailward.errors import Invalid
from mailward.mail.types import Message
from mailward.providers.protocol import Ref


@dataclass
class Progress:
    """How far a list has got. It travels as the page token."""

    page_token: str = ""  # Google's
    reached: float = math.inf  # no page to come has a newer match
    held: list[tuple[float, str, str]] = field(default_factory=list)  # time, id and thread id

    @classmethod
    def read(cls, token: str) -> "Progress":
        if not token:
            return cls()
        try:
            page_token, reached, held = json.loads(token)
            return cls(str(page_token), float(reached), [(float(a), b, c) for a, b, c in held])
        except (ValueError, TypeError):
            raise Invalid(
                "This cursor is not from this search.", "Search again without it."
            ) from None

    @property
    def token(self) -> str:
        return json.dumps(astuple(self)) if self.held or self.page_token else ""

    @property
    def needs_a_page(self) -> bool:
        return not self.held or self.held[0][0] < self.reached

    def add(self, matches_by_thread: Sequence[Sequence[Message]], next_token: str) -> None:
        for matches in filter(None, matches_by_thread):
            found = [(it.received.timestamp(), it.id, it.thread_id) for it in matches]
            self.held += found
            self.reached = max(found)[0]
        self.held.sort(reverse=True)
        self.page_token = next_token
        if not next_token:
            self.reached = -math.inf

    def take(self, limit: int) -> list[Ref]:
        ready = [Ref(*ids) for moment, *ids in self.held[:limit] if moment >= self.reached]
        del self.held[: len(ready)]
        return ready
