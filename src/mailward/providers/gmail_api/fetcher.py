"""Fetching messages, threads and parts for the fewest quota units."""

import asyncio
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from typing import TypeVar

from mailward.errors import (
    AuthFailed,
    LimitReached,
    MailwardError,
    NotAllowed,
    NotFound,
    Unavailable,
    not_found,
)
from mailward.mail.mime.parser import parse_message
from mailward.mail.mime.parts import is_body
from mailward.mail.types import Message, Part, Thread
from mailward.providers.gmail_api import codec
from mailward.providers.gmail_api.cache import Cache
from mailward.providers.gmail_api.client import Client
from mailward.providers.gmail_api.codec import Tree
from mailward.providers.gmail_api.methods import Call, Json, Method
from mailward.providers.google.errors import Unreachable
from mailward.providers.protocol import Changes, Detail, Event, Fetched, ThreadRef

_PAGE, _MAX_PAGES = 500, 100

Records = list[tuple[int, Event]]
"""Each event with the id of its record, which rises with time."""
T = TypeVar("T")

_LABEL_FIELDS = "id,threadId,labelIds,internalDate,sizeEstimate"
_MESSAGE_FORMATS = {
    Detail.LABELS: {"format": "minimal", "fields": _LABEL_FIELDS},
    Detail.HEADERS: {"format": "metadata"},
    Detail.FULL: {"format": "full"},
}
_THREAD_FORMATS = {
    **_MESSAGE_FORMATS,
    Detail.LABELS: {"format": "minimal", "fields": f"id,historyId,messages({_LABEL_FIELDS})"},
}
# Each costs 20 units. Past this many, the raw message is the cheaper way to all of them.
_MAX_SEPARATE_BODIES = 3


class Fetcher:
    def __init__(self, client: Client, cache: Cache) -> None:
        self._client = client
        self._cache = cache

    async def messages(self, ids: Sequence[str], detail: Detail) -> Fetched[Message]:
        return await _each({id_: self._message(id_, detail) for id_ in dict.fromkeys(ids)})

    async def threads(self, refs: Sequence[ThreadRef], detail: Detail) -> Fetched[Thread]:
        distinct = {ref.id: ref for ref in refs}.values()
        return await _each({ref.id: self._thread(ref, detail) for ref in distinct})

    async def raw(self, message_id: str) -> bytes:
        call = Call(Method.MESSAGES_GET, (message_id,), {"format": "raw", "fields": "raw"})
        return await self._client.call(call, lambda entry: codec.decoded(entry["raw"]))

    async def part(self, message_id: str, part_id: str) -> bytes:
        if tree := self._cache.tree(message_id):
            try:
                return await self._part_data(tree, part_id)
            except NotFound:
                if part_id not in tree.handles:
                    raise
                self._cache.forget_tree(message_id)  # attachment ids do not last for ever
        tree = await self._get_tree(message_id)
        self._cache.keep_tree(tree)
        return await self._part_data(tree, part_id)

    async def _message(self, message_id: str, detail: Detail) -> Message:
        if detail is not Detail.FULL:
            call = Call(Method.MESSAGES_GET, (message_id,), _MESSAGE_FORMATS[detail])
            return await self._client.call(call, codec.message)
        if tree := self._cached(message_id):
            return _as_of(await self._message(message_id, Detail.LABELS), tree)
        return await self._with_bodies(await self._get_tree(message_id))

    async def _thread(self, ref: ThreadRef, detail: Detail) -> Thread:
        known = self._cache.thread(ref.id)
        current = known if known and ref.version and known.version == ref.version else None
        if detail is Detail.FULL:
            if not current and known and all(self._cached(each.id) for each in known.messages):
                current = await self._get_thread(ref.id, Detail.LABELS)
            thread = await self._whole_thread(ref.id, current)
        elif current:
            return current
        elif detail is Detail.LABELS and not ref.version:
            return await self._get_thread(ref.id, Detail.LABELS)
        else:  # headers cost no more units than labels do, and make the copy worth keeping
            thread = await self._get_thread(ref.id, Detail.HEADERS)
        self._cache.keep_thread(thread)
        return thread

    async def _get_thread(self, thread_id: str, detail: Detail) -> Thread:
        def read(entry: Json) -> Thread:
            messages = map(codec.message, entry.get("messages", ()))
            return _in_order(thread_id, messages, entry.get("historyId", ""))

        call = Call(Method.THREADS_GET, (thread_id,), _THREAD_FORMATS[detail])
        return await self._client.call(call, read)

    async def _whole_thread(self, thread_id: str, current: Thread | None) -> Thread:
        """Fetch a thread in full, or only its one uncached message, which costs half."""
        if current:
            trees = [(each, self._cached(each.id)) for each in current.messages]
            if sum(tree is None for _, tree in trees) <= 1:
                with suppress(NotFound, Unavailable):  # then the thread itself decides
                    messages = [
                        _as_of(each, tree) if tree else await self._message(each.id, Detail.FULL)
                        for each, tree in trees
                    ]
                    return replace(current, messages=tuple(messages))

        def read(entry: Json) -> tuple[list[Tree], str]:
            return list(map(codec.tree, entry.get("messages", ()))), entry.get("historyId", "")

        call = Call(Method.THREADS_GET, (thread_id,), _THREAD_FORMATS[Detail.FULL])
        fetched, version = await self._client.call(call, read)
        whole = await _each({tree.message.id: self._with_bodies(tree) for tree in fetched})
        for error in whole.missing.values():
            if isinstance(error, LimitReached):
                raise error
        # A body that Gmail will not give stays unfetched, and `render` says so in a note.
        members = (
            whole.found.get(tree.message.id) or replace(tree.message, root=tree.root)
            for tree in fetched
        )
        return _in_order(thread_id, members, version)

    def _cached(self, message_id: str) -> Tree | None:
        tree = self._cache.tree(message_id)
        return tree if tree and not _lacking_bodies(tree) else None

    async def _get_tree(self, message_id: str) -> Tree:
        call = Call(Method.MESSAGES_GET, (message_id,), _MESSAGE_FORMATS[Detail.FULL])
        return await self._client.call(call, codec.tree)

    async def _with_bodies(self, tree: Tree) -> Message:
        if lacking := _lacking_bodies(tree):
            datas = await self._bodies(tree, [part.id for part in lacking])
            filled = {
                # Whether Gmail converts these too is not known, and the flag allows for both.
                part.id: replace(
                    part, data=datas.get(part.id), transcoded=part.content_type.startswith("text/")
                )
                for part in lacking
            }
            tree = replace(tree, root=codec.with_parts(tree.root, filled))
        self._cache.keep_tree(tree)
        return replace(tree.message, root=tree.root)

    async def _bodies(self, tree: Tree, part_ids: Sequence[str]) -> Mapping[str, bytes | None]:
        if len(part_ids) <= _MAX_SEPARATE_BODIES and tree.handles.keys() >= set(part_ids):
            got = await _each({each: self._download(tree, each) for each in part_ids})
            if not got.missing:
                return got.found
            for error in got.missing.values():
                if not isinstance(error, NotFound):
                    raise error
        source = await self._parsed(tree.message.id)
        return {part_id: part.data for part_id, part in source.items()}

    async def _part_data(self, tree: Tree, part_id: str) -> bytes:
        part = next((each for each in tree.root.walk() if each.id == part_id), None)
        if part is None or (part.children and part.content_type.startswith("multipart/")):
            raise not_found("attachment")
        if part.data is not None and not part.transcoded:
            return part.data
        if part_id in tree.handles:
            return await self._download(tree, part_id)
        # Only the raw message has an enclosed message's own bytes, or text in its own charset.
        original = (await self._parsed(tree.message.id)).get(part_id)
        if original is None or original.data is None:
            raise not_found("attachment")
        return original.data

    async def _download(self, tree: Tree, part_id: str) -> bytes:
        call = Call(Method.ATTACHMENTS_GET, (tree.message.id, tree.handles[part_id]))
        return await self._client.call(call, lambda entry: codec.decoded(entry.get("data", "")))

    async def _parsed(self, message_id: str) -> dict[str, Part]:
        root = parse_message(await self.raw(message_id))
        return {part.id: part for part in root.walk()}


def _lacking_bodies(tree: Tree) -> list[Part]:
    return [part for part in tree.root.walk() if part.data is None and is_body(part)]


def _as_of(fresh: Message, tree: Tree) -> Message:
    return replace(tree.message, thread_id=fresh.thread_id, labels=fresh.labels, root=tree.root)


def _in_order(thread_id: str, messages: Iterable[Message], version: str) -> Thread:
    ordered = tuple(sorted(messages, key=lambda message: message.received))
    if not ordered:
        raise not_found("thread")
    return Thread(thread_id, ordered, str(version))


async def _each(fetches: Mapping[str, Awaitable[T]]) -> Fetched[T]:
    """Run fetches together. Only a failure that concerns the whole account fails the call."""
    found: dict[str, T] = {}
    missing: dict[str, MailwardError] = {}
    results = await asyncio.gather(*fetches.values(), return_exceptions=True)
    for key, result in zip(fetches, results, strict=True):
        if isinstance(result, MailwardError):
            missing[key] = result
        elif isinstance(result, BaseException):
            raise result
        else:
            found[key] = result
    for error in missing.values():
        if not found and isinstance(error, AuthFailed | NotAllowed | Unreachable):
            raise error
    return Fetched(found, missing)


async def read_history(client: Client, sync_token: str) -> Changes | None:
    """Return what has happened since the token, or None if Gmail cannot tell."""
    records: Records = []
    last = int(sync_token)
    query: Json = {"startHistoryId": sync_token, "maxResults": _PAGE}
    for _ in range(_MAX_PAGES):
        try:
            call = Call(Method.HISTORY_LIST, query=query)
            found, ids, token, latest = await client.call(call, _page)
        except NotFound:
            return None
        records += found
        last = max([last, *ids])
        if not token:
            ordered = sorted(dict.fromkeys(records), key=itemgetter(0))
            events, places = [event for _, event in ordered], [place for place, _ in ordered]
            return Changes(events, str(latest or last), places, last)
        query = {**query, "pageToken": token}
    return None  # so much has happened that starting afresh is cheaper


def _page(answer: Json) -> tuple[Records, list[int], str, int]:
    history = answer.get("history", ())
    found = [(int(each["id"]), event) for each in history for event in codec.events(each)]
    ids = [int(each["id"]) for each in history]
    return found, ids, answer.get("nextPageToken", ""), int(answer.get("historyId", 0))
