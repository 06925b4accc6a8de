"""Messages, threads, labels and history: what a mailbox holds, and how it is searched."""

import bisect
import itertools
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import wraps
from operator import attrgetter
from typing import Concatenate, Literal, ParamSpec, TypeVar

from mailward.practice.errors import Refusal
from mailward.practice.labels import SYSTEM_LABELS, Label, loose_name
from mailward.practice.message import Message
from mailward.practice.search import Query, Test

ChangeKind = Literal["messageAdded", "messageDeleted", "labelAdded", "labelRemoved"]
Position = tuple[int, str]
Clock = Callable[[], float]
"""Gives the time, in seconds since the epoch."""

# One series for all mailboxes, so that an id from one account is unknown in another.
_IDS = itertools.count(int(time.time() * 1000) << 20, 0x1D3B7)
_HISTORY_GAP = 3
_position = attrgetter("position")

_S = TypeVar("_S", bound="Store")
_P = ParamSpec("_P")
_R = TypeVar("_R")


def locked(method: Callable[Concatenate[_S, _P], _R]) -> Callable[Concatenate[_S, _P], _R]:
    @wraps(method)
    def with_lock(self: _S, /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        with self.lock:
            return method(self, *args, **kwargs)

    return with_lock


def new_id() -> str:
    return format(next(_IDS), "x")


@dataclass(slots=True)
class Change:
    """One history record."""

    id: int
    kind: ChangeKind
    message_id: str
    thread_id: str
    labels: tuple[str, ...]
    """The message's labels just after the change."""
    changed: tuple[str, ...]
    """The labels that were added or removed."""


@dataclass(frozen=True, slots=True)
class _Recent:
    """A test that no message before `earliest` passes."""

    test: Test
    earliest: float

    def __call__(self, message: Message) -> bool:
        return self.test(message)


class Store:
    """Each method is atomic. Hold `lock` to make several steps one, or to use an iterator."""

    def __init__(self, address: str, clock: Clock = time.time) -> None:
        self.address = address
        self.clock = clock
        self.lock = threading.RLock()
        self.messages: dict[str, Message] = {}
        self.drafts: dict[str, Message] = {}
        self.labels = {label: Label(label, label) for label in SYSTEM_LABELS}
        self.threads: dict[str, list[Message]] = {}
        """Each thread's messages, oldest first."""
        self.thread_history_ids: dict[str, int] = {}
        self.history_id = 1000
        self._history: list[Change] = []
        self._history_starts = self.history_id
        self._history_delay = (0, 0.0)
        self._history_shows_at: dict[int, float] = {}
        self._oldest_first: list[Message] = []
        self._unlisted: dict[str, Message] = {}
        self._label_numbers = itertools.count(1)

    def message(self, message_id: str) -> Message:
        return _look_up(self.messages, message_id)

    @locked
    def thread(self, thread_id: str) -> list[Message]:
        return list(_look_up(self.threads, thread_id))

    @locked
    def relabel(self, message_id: str, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
        """Change a message's labels, given by id or by name."""
        message = self.message(message_id)
        wanted = {self.label(label) for label in add}
        unwanted = {self.label(label) for label in remove}
        if wanted & {"TRASH", "SPAM"}:
            unwanted |= {"INBOX", "TRASH", "SPAM"} - wanted
        elif "INBOX" in wanted:
            unwanted |= {"TRASH", "SPAM"}
        if added := wanted - message.labels:
            message.labels = message.labels | added
            self._record("labelAdded", message, added)
        if removed := unwanted & message.labels:
            message.labels = message.labels - removed
            self._record("labelRemoved", message, removed)

    @locked
    def delete(self, message_id: str) -> None:
        """Remove a message for good."""
        message = self.message(message_id)
        del self.messages[message.id]
        if "DRAFT" in message.labels:
            for draft_id in [key for key, draft in self.drafts.items() if draft is message]:
                del self.drafts[draft_id]
        if self._unlisted.pop(message.id, None):
            return
        del self._oldest_first[
            bisect.bisect_left(self._oldest_first, message.position, key=_position)
        ]
        self._record("messageDeleted", message)
        self.threads[message.thread_id].remove(message)
        if not self.threads[message.thread_id]:
            del self.threads[message.thread_id], self.thread_history_ids[message.thread_id]

    @locked
    def label(self, name: str) -> str:
        """The id of the label with this id or name, which is made when missing."""
        if name in self.labels:
            return name
        label = self.label_named(name) or self.save_label(Label("", name))
        return label.id

    @locked
    def label_named(self, name: str) -> Label | None:
        wanted = loose_name(name)
        return next((it for it in self.labels.values() if loose_name(it.name) == wanted), None)

    @locked
    def save_label(self, label: Label) -> Label:
        """Make a label (its id is empty) or replace one."""
        if label.is_system:
            raise Refusal(400, "Invalid update request")
        label.check()
        if (namesake := self.label_named(label.name)) and namesake.id != label.id:
            raise Refusal(409)
        label.id = label.id or f"Label_{next(self._label_numbers)}"
        self.labels[label.id] = label
        return label

    @locked
    def delete_label(self, label_id: str) -> None:
        if label_id not in self.labels:
            raise Refusal(404)
        if self.labels[label_id].is_system:
            raise Refusal(400, "Invalid delete request")
        for message in self.messages.values():
            if label_id in message.labels:
                self.relabel(message.id, remove=[label_id])
        del self.labels[label_id]

    @locked
    def search(self, query: str = "", *, spam_and_trash: bool = False) -> list[Message]:
        """Every match, newest first."""
        return list(self.newest_first(self.selection(query, spam_and_trash=spam_and_trash)))

    @locked
    def selection(
        self, query: str = "", label_ids: Iterable[str] = (), spam_and_trash: bool = False
    ) -> Test:
        """The test that a listed message passes."""
        required = set(label_ids)
        if unknown := required - self.labels.keys():
            raise Refusal(400, f"Invalid label: {min(unknown)}")
        parsed = Query(query, self.labels, self.address, self.clock())
        everywhere = spam_and_trash or parsed.reaches_spam_and_trash
        hidden = set() if everywhere else {"SPAM", "TRASH"} - required
        matches = parsed.matches

        def test(it: Message) -> bool:
            return required <= it.labels and hidden.isdisjoint(it.labels) and matches(it)

        return test if parsed.earliest is None else _Recent(test, parsed.earliest)

    def newest_first(self, test: Test, before: Position | None = None) -> Iterator[Message]:
        """Matches older than `before`, so that a later page does not search the earlier ones."""
        ordered = self._oldest_first
        end = bisect.bisect_left(ordered, before, key=_position) if before else len(ordered)
        start = 0
        if isinstance(test, _Recent):
            start = bisect.bisect_left(ordered, test.earliest, key=attrgetter("internal_date"))
        return filter(test, map(ordered.__getitem__, range(end - 1, start - 1, -1)))

    def newest_per_thread(self, test: Test, before: Position | None = None) -> Iterator[Message]:
        """Each matching thread's newest match."""
        seen = set()
        for message in self.newest_first(test, before):
            if message.thread_id not in seen:
                seen.add(message.thread_id)
                if next(filter(test, reversed(self.threads[message.thread_id]))) is message:
                    yield message

    def changes_since(self, history_id: int) -> Iterator[Change]:
        if history_id < self._history_starts:
            raise Refusal(404)
        start = bisect.bisect_right(self._history, history_id, key=attrgetter("id"))
        end = self.shown_history_id
        changes = map(self._history.__getitem__, range(start, len(self._history)))
        return itertools.takewhile(lambda change: change.id <= end, changes)

    @property
    def shown_history_id(self) -> int:
        """The point that the history has reached. It is behind `history_id` while it lags."""
        now = self.clock()
        late = (record for record, at in self._history_shows_at.items() if at > now)
        return next(late, self.history_id + _HISTORY_GAP) - _HISTORY_GAP

    @locked
    def delay_history(self, seconds: float, after: int = 0) -> None:
        """Show each record that long after its change, but for the next `after`. 0 catches up."""
        self._history_delay = (self.history_id + after * _HISTORY_GAP, seconds)
        if not seconds:
            self._history_shows_at.clear()

    @locked
    def forget_history(self) -> None:
        """Make every history id given out so far too old."""
        self._history.clear()
        self.history_id += _HISTORY_GAP
        self._history_starts = self.history_id

    @locked
    def restore_history(self, changes: Iterable[Change]) -> None:
        """Replace the history with that of a saved mailbox, oldest first."""
        self._history = list(changes)
        self.history_id = max([self.history_id, *(change.id for change in self._history)])

    @locked
    def keep_all(self, oldest_first: Iterable[Message]) -> None:
        """Store many messages quickly, as mail from before the history begins."""
        self.forget_history()
        for message in oldest_first:
            self.messages[message.id] = message
            self._oldest_first.append(message)
            self.threads.setdefault(message.thread_id, []).append(message)
            message.history_id = self.thread_history_ids[message.thread_id] = self.history_id
        self._oldest_first.sort(key=attrgetter("internal_date"))

    def keep(self, message: Message, listed: bool = True) -> Message:
        """Store a message. Until it is listed, only its id finds it."""
        self.messages[message.id] = message
        if listed:
            _insert(self._oldest_first, message)
            _insert(self.threads.setdefault(message.thread_id, []), message)
            self._record("messageAdded", message)
        else:
            message.history_id = self.history_id
            self._unlisted[message.id] = message
        return message

    def _list_the_unlisted(self) -> None:
        held, self._unlisted = self._unlisted, {}
        for message in held.values():
            self.keep(message)

    def _record(self, kind: ChangeKind, message: Message, changed: Iterable[str] = ()) -> None:
        if message.id in self._unlisted:
            return
        self.history_id += _HISTORY_GAP
        message.history_id = self.thread_history_ids[message.thread_id] = self.history_id
        prompt_until, delay = self._history_delay
        if delay and self.history_id > prompt_until:
            self._history_shows_at[self.history_id] = self.clock() + delay
        labels, changed = tuple(sorted(message.labels)), tuple(sorted(changed))
        self._history.append(
            Change(self.history_id, kind, message.id, message.thread_id, labels, changed)
        )


def _insert(oldest_first: list[Message], message: Message) -> None:
    if oldest_first and oldest_first[-1].position > message.position:
        bisect.insort(oldest_first, message, key=_position)
    else:
        oldest_first.append(message)


def _look_up(items: dict[str, _R], item_id: str) -> _R:
    if (found := items.get(item_id)) is not None:
        return found
    if re.fullmatch(r"[0-9a-fA-F]{1,16}", item_id):
        raise Refusal(404)
    raise Refusal(400, "Invalid id value")
