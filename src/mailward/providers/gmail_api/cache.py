"""What need not be fetched twice: a message's parts, and a thread while its version stands."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta

from mailward import clock
from mailward.lru import Lru
from mailward.mail.types import DRAFT, SENT, Headers, Thread
from mailward.providers.gmail_api.codec import Tree

_TREE_BYTES = 12_000_000
_THREAD_BYTES = 12_000_000
_MESSAGES_TRACKED = 10_000
_OBJECT_BYTES = 600
_FIELD_BYTES = 170
_SETTLING = timedelta(seconds=30)


class Cache:
    def __init__(self) -> None:
        self._trees: Lru[str, Tree] = Lru(_TREE_BYTES)
        self._threads: Lru[str, Thread] = Lru(_THREAD_BYTES)
        self._thread_of: Lru[str, str] = Lru(_MESSAGES_TRACKED)

    def tree(self, message_id: str) -> Tree | None:
        """Return a message's cached parts. Its labels may be stale, and must not be shown."""
        return self._trees.get(message_id)

    def keep_tree(self, tree: Tree) -> None:
        message = tree.message
        # Gmail may rewrite the Message-ID of sent mail a moment after it was sent.
        just_sent = SENT in message.labels and clock.today() - message.received < _SETTLING
        if DRAFT in message.labels or just_sent:
            return
        weight = sum(_weight(part.headers) + len(part.data or b"") for part in tree.root.walk())
        self._trees.put(message.id, tree, weight + _weight(message.headers))

    def thread(self, thread_id: str) -> Thread | None:
        """Return a cached thread's headers, which are current only if its version is."""
        return self._threads.get(thread_id)

    def keep_thread(self, thread: Thread) -> None:
        messages = tuple(replace(message, root=None) for message in thread.messages)
        weight = sum(_weight(message.headers) for message in messages)
        self._threads.put(thread.id, replace(thread, messages=messages), weight + _OBJECT_BYTES)
        for message in messages:
            self._thread_of.put(message.id, thread.id)

    # Gmail's lists can lag behind a change, so after one of our own the version is not trusted.

    def forget_thread(self, thread_id: str) -> None:
        self._threads.discard(thread_id)

    def forget_threads_of(self, message_ids: Iterable[str]) -> None:
        for message_id in message_ids:
            self.forget_thread(self._thread_of.get(message_id) or "")

    def forget_all_threads(self) -> None:
        self._threads = Lru(_THREAD_BYTES)

    def forget_tree(self, message_id: str) -> None:
        self._trees.discard(message_id)


def _weight(headers: Headers) -> int:
    return _OBJECT_BYTES + sum(_FIELD_BYTES + len(value) for _, value in headers.fields)
