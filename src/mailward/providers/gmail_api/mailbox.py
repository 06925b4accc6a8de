"""Reading and changing a mailbox through Gmail's REST methods."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from mailward.errors import AnswerLost, Invalid, MailwardError, NotAllowed, NotFound, not_found
from mailward.features import Feature
from mailward.mail.mime.parser import parse_headers
from mailward.mail.types import DRAFT, Address, Alias, Filter, Label, Message, Thread
from mailward.providers.gmail_api import codec
from mailward.providers.gmail_api.cache import Cache
from mailward.providers.gmail_api.client import Client
from mailward.providers.gmail_api.errors import MalformedId, MissingScope, NotADraft
from mailward.providers.gmail_api.fetcher import Fetcher, read_history
from mailward.providers.gmail_api.methods import Call, Json, Method, carrying, is_id
from mailward.providers.protocol import (
    Changes,
    Detail,
    Draft,
    DraftRef,
    Fetched,
    Page,
    Query,
    Ref,
    ThreadRef,
    Traits,
)

T = TypeVar("T")

FEATURES = frozenset(Feature)
MAX_PAGE = 500
_MAX_IDS = 1000
_MAX_QUERY_CHARACTERS = 5000
_HEX_ID = re.compile("[0-9a-f]{1,16}")
_LISTED_FIELDS = {
    Method.MESSAGES_LIST: "nextPageToken,messages(id,threadId)",
    Method.THREADS_LIST: "nextPageToken,threads(id,historyId)",
}


async def list_page(
    client: Client,
    method: Method,
    read: Callable[[Json], T],
    query: Query,
    limit: int,
    token: str,
) -> Page[T]:
    if len(query.text) + len(token) > _MAX_QUERY_CHARACTERS:
        raise Invalid(
            f"The query is longer than {_MAX_QUERY_CHARACTERS:,} characters.", "Shorten it."
        )
    if limit <= 0:
        return Page([], token)
    parameters: Json = {
        "q": query.text,
        "labelIds": query.label_ids,
        "includeSpamTrash": "true" if query.spam_and_trash else "",
        "maxResults": min(limit, MAX_PAGE),
        "pageToken": token,
        "fields": _LISTED_FIELDS.get(method, ""),
    }

    def page(answer: Json) -> Page[T]:
        return Page(list(map(read, answer.get(method.path, ()))), answer.get("nextPageToken", ""))

    return await client.call(Call(method, query=parameters), page)


class ApiMailbox:
    def __init__(self, address: str, client: Client, cache: Cache) -> None:
        self.address = address
        self.features = FEATURES
        self.traits = Traits()
        self._client = client
        self._cache = cache
        self._fetcher = Fetcher(client, cache)

    async def labels(self) -> Sequence[Label]:
        return await self._client.call(
            Call(Method.LABELS_LIST), lambda got: list(map(codec.label, got.get("labels", ())))
        )

    async def aliases(self) -> Sequence[Alias]:
        try:
            aliases = await self._client.call(Call(Method.ALIASES_LIST), codec.verified_aliases)
        except MissingScope:
            return [Alias(Address(self.address), default=True, others_unknown=True)]
        if all(alias.address.key != self.address.lower() for alias in aliases):
            default = not any(alias.default for alias in aliases)
            aliases.insert(0, Alias(Address(self.address), default))
        return aliases

    async def list_messages(self, query: Query, limit: int, token: str = "") -> Page[Ref]:
        return await list_page(self._client, Method.MESSAGES_LIST, codec.ref, query, limit, token)

    async def list_threads(self, query: Query, limit: int, token: str = "") -> Page[ThreadRef]:
        def read(entry: Json) -> ThreadRef:
            return ThreadRef(entry["id"], str(entry.get("historyId", "")))

        return await list_page(self._client, Method.THREADS_LIST, read, query, limit, token)

    async def get_messages(self, ids: Sequence[str], detail: Detail) -> Fetched[Message]:
        return await self._fetcher.messages(ids, detail)

    async def get_threads(self, refs: Sequence[ThreadRef], detail: Detail) -> Fetched[Thread]:
        return await self._fetcher.threads(refs, detail)

    async def get_part(self, message_id: str, part_id: str) -> bytes:
        return await self._fetcher.part(message_id, part_id)

    async def get_raw(self, message_id: str) -> bytes:
        return await self._fetcher.raw(message_id)

    async def list_drafts(self, query: Query, limit: int, token: str = "") -> Page[DraftRef]:
        unlabelled = replace(query, label_ids=())  # drafts.list takes no labels
        page = await list_page(
            self._client, Method.DRAFTS_LIST, codec.draft_ref, unlabelled, limit, token
        )
        if not page.items or set(query.label_ids) <= {DRAFT}:
            return page
        labelled = await self._all_ids(
            Query("", tuple({*query.label_ids, DRAFT}), query.spam_and_trash)
        )
        return replace(page, items=[ref for ref in page.items if ref.message_id in labelled])

    async def _all_ids(self, query: Query) -> set[str]:
        page = await self.list_messages(query, MAX_PAGE)
        ids = {ref.id for ref in page.items}
        while page.next_token:
            page = await self.list_messages(query, MAX_PAGE, page.next_token)
            ids.update(ref.id for ref in page.items)
        return ids

    async def get_draft(self, draft_id: str) -> Draft:
        def read(entry: Json) -> Draft:
            message = _unsent(entry)
            raw = codec.decoded(entry["message"]["raw"])
            return Draft(codec.draft_ref(entry), replace(message, headers=parse_headers(raw)), raw)

        return await self._on_draft(Call(Method.DRAFTS_GET, (draft_id,), {"format": "raw"}), read)

    async def create_draft(self, raw: bytes, thread_id: str) -> DraftRef:
        return await self._save_draft(carrying(Method.DRAFTS_CREATE, raw, thread_id))

    async def replace_draft(self, draft_id: str, raw: bytes, thread_id: str) -> DraftRef:
        try:
            return await self._save_draft(carrying(Method.DRAFTS_UPDATE, raw, thread_id, draft_id))
        except NotADraft:
            # Gmail says this of a draft that was sent, but also of some replies that were not.
            look = Call(Method.DRAFTS_GET, (draft_id,), {"format": "minimal"})
            await self._on_draft(look, _unsent)
        successor = await self.create_draft(raw, thread_id)
        try:
            await self.delete_draft(draft_id)
        except NotFound:
            pass
        except MailwardError as error:
            raise AnswerLost(
                f"The revision is a new draft, and the old one may remain. {error.message}",
                "Search the drafts, and discard the old one.",
            ) from error
        return successor

    async def delete_draft(self, draft_id: str) -> None:
        self._cache.forget_all_threads()
        await self._on_draft(Call(Method.DRAFTS_DELETE, (draft_id,)), _nothing)

    async def _save_draft(self, call: Call) -> DraftRef:
        saved = await self._client.call(call, codec.draft_ref)
        self._cache.forget_thread(saved.thread_id)
        return saved

    async def _on_draft(self, call: Call, read: Callable[[Json], T]) -> T:
        try:
            return await self._client.call(call, read)
        except NotADraft:
            raise not_found("draft") from None

    async def sync_token(self) -> str:
        return await self._client.call(Call(Method.PROFILE), lambda got: str(got["historyId"]))

    async def changes_since(self, sync_token: str) -> Changes | None:
        if not re.fullmatch("[0-9]{1,40}", sync_token):
            return None
        return await read_history(self._client, sync_token)

    async def relabel(self, ids: Sequence[str], add: Sequence[str], remove: Sequence[str]) -> None:
        if add or remove:
            change = {"addLabelIds": list(add), "removeLabelIds": list(remove)}
            await self._on_messages(Method.MESSAGES_MODIFY, ids, change)

    async def delete_messages(self, ids: Sequence[str]) -> None:
        for message_id in ids:
            self._cache.forget_tree(message_id)
        await self._on_messages(Method.MESSAGES_DELETE, ids, {})

    async def _on_messages(self, method: Method, ids: Sequence[str], body: Json) -> None:
        if len(ids) > _MAX_IDS:
            raise Invalid(f"Gmail changes at most {_MAX_IDS:,} messages at once.", "Give fewer.")
        ids = [each for each in ids if is_id(each)]
        if not ids:
            return
        try:
            call = Call(method, body={"ids": ids, **body})
            await self._client.call(call, _nothing)
        except MalformedId:
            # Gmail passes over an id that it does not know, but not one that it cannot read.
            readable = [each for each in ids if _HEX_ID.fullmatch(each)]
            if readable == ids:
                raise
            await self._on_messages(method, readable, body)
        finally:
            self._cache.forget_threads_of(ids)

    async def save_label(self, label: Label) -> Label:
        body = codec.label_json(label)
        if label.id:
            call = Call(Method.LABELS_UPDATE, (label.id,), body=body)
        else:
            call = Call(Method.LABELS_CREATE, body=body)
        return await self._client.call(call, codec.label)

    async def delete_label(self, label_id: str) -> None:
        try:
            await self._client.call(Call(Method.LABELS_DELETE, (label_id,)), _nothing)
        finally:
            self._cache.forget_all_threads()

    async def filters(self) -> Sequence[Filter]:
        return await self._client.call(
            Call(Method.FILTERS_LIST),
            lambda got: list(map(codec.mail_filter, got.get("filter", ()))),
        )

    async def create_filter(self, rule: Filter) -> Filter:
        if rule.forward:
            raise NotAllowed("Mailward never makes a filter that forwards.", "Nothing was changed.")
        call = Call(Method.FILTERS_CREATE, body=codec.filter_json(rule))
        return await self._client.call(call, codec.mail_filter)

    async def delete_filter(self, filter_id: str) -> None:
        await self._client.call(Call(Method.FILTERS_DELETE, (filter_id,)), _nothing)

    def quota(self, relabelling: int = 0) -> Mapping[str, int]:
        return {}

    async def close(self) -> None:
        await self._client.close()


def _unsent(draft: Json) -> Message:
    """Return a draft's message, or raise if it has been sent: its id may still answer."""
    message = codec.message(draft["message"])
    if DRAFT not in message.labels:
        raise not_found("draft")
    return message


def _nothing(answer: Json) -> None:
    return None
