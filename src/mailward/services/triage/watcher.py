"""Finds each message that has come into view since the last look, for `mailward watch`.

Where the provider has a history, an idle look is one request for that. Otherwise, and when the
history no longer reaches back far enough, recent mail is listed and compared with what was seen.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from mailward import clock
from mailward.config import Capability
from mailward.errors import NotFound
from mailward.features import Feature
from mailward.mail.types import DRAFT, SENT, SPAM, TRASH
from mailward.providers.protocol import Detail, Ref
from mailward.services.read.summaries import ThreadSummaries
from mailward.services.triage.new_mail import came_into_view
from mailward.store.database import DAY
from mailward.view.account import AccountView
from mailward.view.queries import Search, after_term

_SECONDS_BETWEEN_LOOKS = 15  # 8 units a minute
_SECONDS_BETWEEN_COSTLY_LOOKS = 900  # a fifth of the hosted server's daily allowance
_OVERLAP = 3600  # mail can appear in a list some time after its date
_INDEX_LAG = 120  # how long new mail that does not match the query is searched for again
_READ_PER_LOOK = 50


@dataclass(frozen=True)
class Checkpoint:
    """How far a watch has come. It holds only ids and times."""

    at: int
    sync_token: str = ""
    seen: Mapping[str, int] = field(default_factory=dict)  # ids, with when each was last seen
    unmatched: Mapping[str, int] = field(default_factory=dict)  # those not found by the query yet
    unread: Sequence[str] = ()  # those whose headers are still to be read, oldest first


class Watcher:
    def __init__(self, view: AccountView, rows: ThreadSummaries) -> None:
        self._view = view
        self._rows = rows

    def check(self, query: str) -> None:
        """Raise if this account may not be read, or the query is malformed."""
        self._view.permissions.require(Capability.READ)
        self._view.read_query(query)

    @property
    def interval(self) -> int:
        """The seconds from one look to the next."""
        cheap = self._view.mail.traits.lists_are_cheap
        return _SECONDS_BETWEEN_LOOKS if cheap else _SECONDS_BETWEEN_COSTLY_LOOKS

    async def begin(self) -> Checkpoint:
        """Return the checkpoint for which all present mail is old."""
        self._view.permissions.require(Capability.READ)
        now = int(clock.now())
        sync_token, listed = await self._list(now)
        return Checkpoint(now, sync_token, dict.fromkeys(listed, now))

    async def look(self, last: Checkpoint, query: str) -> tuple[list[Ref], Checkpoint]:
        """Return others' new mail that matches, oldest first, and the checkpoint after it."""
        self._view.permissions.require(Capability.READ)
        search = self._view.read_query(query)
        came, point = await self._came(last)
        unmatched = {**last.unmatched, **dict.fromkeys(came, point.at)}
        matched = await self._matching(list(unmatched), search, last.at)
        unread = [*last.unread, *(each for each in unmatched if each in matched)]
        new, unread = await self._read(unread)
        unmatched = {
            each: at
            for each, at in unmatched.items()
            if each not in matched and at > point.at - _INDEX_LAG
        }
        return new, replace(point, unmatched=unmatched, unread=unread)

    @property
    def _any_age(self) -> bool:
        """Whether old mail can come into view, by being labelled, and lists can tell."""
        return bool(self._view.mail.label) and self._view.mail.traits.lists_are_cheap

    async def _came(self, last: Checkpoint) -> tuple[list[str], Checkpoint]:
        mail, now = self._view.mail, int(clock.now())
        if last.sync_token and (history := await mail.changes_since(last.sync_token)):
            refs = came_into_view(history.events, await mail.label_ids())
            rescued = {event.ref.id for event in history.events if SPAM in event.removed}
            old = last.seen.keys() - rescued
            ids = [each for each in dict.fromkeys(ref.id for ref in refs) if each not in old]
            ids = await mail.among(ids) if ids else []
            kept = {one: at for one, at in last.seen.items() if self._any_age or at > now - DAY}
            return ids, Checkpoint(now, history.sync_token, kept | dict.fromkeys(ids, now))
        sync_token, listed = await self._list(last.at)
        seen = {each: last.seen.get(each, now) for each in listed}
        return [each for each in listed if each not in last.seen], Checkpoint(now, sync_token, seen)

    async def _list(self, since: int) -> tuple[str, list[str]]:
        """Return the present point in the history, if any, and the recent ids, oldest first."""
        view = self._view
        sync_token = await view.mail.sync_token() if view.can(Feature.HISTORY) else ""
        window = "" if self._any_age else after_term(since - _OVERLAP)
        matches = await view.guarded_search.messages(Search().narrowed(window))
        return sync_token, [ref.id for ref in reversed(matches.refs)]

    async def _matching(self, ids: Sequence[str], search: Search, since: int) -> set[str]:
        if not (ids and search.text):
            return set(ids)
        # Mail can be rescued from Spam for 30 days.
        reach = 30 * DAY if self._view.mail.traits.lists_are_cheap else DAY
        search = search.narrowed("" if self._any_age else after_term(since - reach))
        matches = await self._view.guarded_search.messages(search, counted=False)
        return {ref.id for ref in matches.refs}.intersection(ids)

    async def _read(self, ids: Sequence[str]) -> tuple[list[Ref], list[str]]:
        """Return those that are others' mail in view, and the ids that could not be read yet."""
        if not ids:
            return [], []
        await self._rows.preflight()
        asked = ids[:_READ_PER_LOOK]
        fetched = await self._view.mail.get_messages(asked, Detail.HEADERS)
        new = [
            Ref(message.id, message.thread_id)
            for message in fetched.found.values()
            if not (message.labels & {SENT, DRAFT, SPAM, TRASH} or self._rows.from_me(message))
        ]
        failed = [one for one, error in fetched.missing.items() if not isinstance(error, NotFound)]
        return new, [*failed, *ids[_READ_PER_LOOK:]]
