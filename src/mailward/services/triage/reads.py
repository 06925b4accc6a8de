"""What triage has read, kept until the mailbox's history says that its thread has changed.

People ask what needs them again as soon as they have answered a few, and one minute's quota does
not cover reading everything twice.
"""

from collections.abc import Mapping, Sequence

from mailward import clock
from mailward.features import Feature
from mailward.lru import Lru
from mailward.providers.protocol import Detail, Fetched, Ref, ThreadRef
from mailward.view.account import AccountView
from mailward.view.fence import FencedThread
from mailward.view.safe import SafeMessage

_BYTES = 8_000_000
_FIELD_BYTES = 170
_KEPT_SECONDS = 3600  # a longer history may be slower to read than the mail


class CachedReads:
    """Messages and threads are named by the newest message that a fresh list has of the thread."""

    def __init__(self, view: AccountView) -> None:
        self._view = view
        self._messages: Lru[str, SafeMessage] = Lru(_BYTES)  # by thread id
        self._threads: Lru[str, FencedThread] = Lru(_BYTES)
        self._sync_token = ""
        self._synced_at = 0.0
        self._shown_under: object = None

    async def sync(self) -> bool:
        """Forget the threads that have changed. Return whether the mailbox is just as it was."""
        mail, now = self._view.mail, clock.now()
        if not self._view.can(Feature.HISTORY):
            return False
        usable = self._shown_under == self._settings and now - self._synced_at < _KEPT_SECONDS
        changes = await mail.changes_since(self._sync_token) if usable else None
        if changes:
            self._sync_token = changes.sync_token
            for event in changes.events:
                self._messages.discard(event.ref.thread_id)
                self._threads.discard(event.ref.thread_id)
        else:
            self._sync_token = await mail.sync_token()
            self._messages, self._threads = Lru(_BYTES), Lru(_BYTES)
        self._synced_at, self._shown_under = now, self._settings
        return changes is not None and not changes.events

    async def messages(self, refs: Sequence[Ref]) -> tuple[Fetched[SafeMessage], int]:
        """Return their headers, and how many had to be fetched."""
        cached = (self._messages.get(ref.thread_id) for ref in refs)
        found = {one.id: one for one in cached if one and Ref(one.id, one.thread_id) in refs}
        ids, token = [ref.id for ref in refs if ref.id not in found], self._sync_token
        new = await self._view.mail.get_messages(ids, Detail.HEADERS) if ids else Fetched({}, {})
        if self._may_keep(token):
            for one in new.found.values():
                self._messages.put(one.thread_id, one, _weight(one))
        return Fetched({**found, **new.found}, new.missing), len(ids)

    async def threads(
        self, refs: Sequence[Ref], versions: Mapping[str, str]
    ) -> tuple[Fetched[FencedThread], int]:
        """Return their threads, and how many had to be fetched."""
        found = {
            thread.id: thread
            for ref in refs
            if (thread := self._threads.get(ref.thread_id))
            and any(one.id == ref.id for one in thread.messages)
        }
        ids = [ref.thread_id for ref in refs if ref.thread_id not in found]
        rest = [ThreadRef(one, versions.get(one, "")) for one in ids]
        token = self._sync_token
        new = await self._view.mail.get_threads(rest, Detail.HEADERS) if rest else Fetched({}, {})
        if self._may_keep(token):
            for thread in new.found.values():
                self._threads.put(thread.id, thread, sum(map(_weight, thread.messages)))
        return Fetched({**found, **new.found}, new.missing), sum(not ref.version for ref in rest)

    @property
    def _settings(self) -> object:
        """Return the settings that decide what a read shows."""
        return self._view.mail.withheld, self._view.rules().mask_codes

    def _may_keep(self, token: str) -> bool:
        """Return whether a read may be cached: another call's `sync` may have outdated it."""
        unchanged = token == self._sync_token and self._shown_under == self._settings
        return bool(token) and unchanged


def _weight(message: SafeMessage) -> int:
    return sum(_FIELD_BYTES + len(value) for _, value in message.headers.fields)
