"""Reading and changing a mailbox through the tools of Google's server."""

from collections.abc import Iterable, Mapping, Sequence

from mailward.features import Feature
from mailward.mail.types import Address, Alias, Filter, Label, Message, Thread
from mailward.providers.google.quota import Quota
from mailward.providers.hosted import labels
from mailward.providers.hosted.calls import Caller
from mailward.providers.hosted.drafts import Drafts
from mailward.providers.hosted.fetcher import Fetcher
from mailward.providers.hosted.relabelling import relabel, requests_needed
from mailward.providers.hosted.searching import Searcher
from mailward.providers.protocol import (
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

FEATURES = frozenset(
    {
        Feature.CREATE_DRAFT,
        Feature.REPLACE_DRAFT,
        Feature.RELABEL,
        Feature.TRASH,
        Feature.EDIT_LABEL,
        Feature.FILTERS,
        Feature.SEND,
    }
)
_TRAITS = Traits(
    lists_are_cheap=False,
    flat_list_cost=False,
    thread_versions=False,
    reads_spam=False,
    rewrites_drafts=True,
    drafts_are_messages=False,
    write_batch=20,  # each message is a request of its own
    asks_owner=True,
)


class HostedMailbox:
    def __init__(self, caller: Caller, quota: Quota) -> None:
        self.address = caller.address
        self.features = FEATURES
        self.traits = _TRAITS
        self._caller = caller
        self._quota = quota
        self._fetcher = Fetcher(caller)
        self._searcher = Searcher(caller, self._fetcher)
        self._drafts = Drafts(caller, self._fetcher)

    async def labels(self) -> Sequence[Label]:
        return await labels.list_labels(self._caller)

    async def aliases(self) -> Sequence[Alias]:
        return [Alias(Address(self.address), default=True)]

    async def list_messages(self, query: Query, limit: int, token: str = "") -> Page[Ref]:
        return await self._searcher.messages(query, limit, token) if limit > 0 else Page([], token)

    async def list_threads(self, query: Query, limit: int, token: str = "") -> Page[ThreadRef]:
        return await self._searcher.threads(query, limit, token) if limit > 0 else Page([], token)

    async def list_drafts(self, query: Query, limit: int, token: str = "") -> Page[DraftRef]:
        return await self._searcher.drafts(query, limit, token) if limit > 0 else Page([], token)

    async def get_messages(self, ids: Sequence[str], detail: Detail) -> Fetched[Message]:
        return await self._fetcher.messages(ids, detail)

    async def get_threads(self, refs: Sequence[ThreadRef], detail: Detail) -> Fetched[Thread]:
        return await self._fetcher.threads(refs, detail)

    def just_listed(self, thread_ids: Iterable[str]) -> list[ThreadRef]:
        return self._fetcher.just_listed(thread_ids)

    async def get_draft(self, draft_id: str) -> Draft:
        return await self._drafts.get(draft_id)

    async def create_draft(self, raw: bytes, thread_id: str) -> DraftRef:
        return await self._drafts.create(raw, thread_id)

    async def replace_draft(self, draft_id: str, raw: bytes, thread_id: str) -> DraftRef:
        return await self._drafts.replace(draft_id, raw, thread_id)

    async def relabel(self, ids: Sequence[str], add: Sequence[str], remove: Sequence[str]) -> None:
        await relabel(self._caller, self._quota, ids, set(add), set(remove))

    async def save_label(self, label: Label) -> Label:
        return await labels.save_label(self._caller, label)

    async def filters(self) -> Sequence[Filter]:
        return await labels.list_filters(self._caller)

    async def create_filter(self, rule: Filter) -> Filter:
        return await labels.create_filter(self._caller, rule)

    def quota(self, relabelling: int = 0) -> Mapping[str, int]:
        left = {
            "requests_left_today": self._quota.requests_left(),
            "units_left_this_minute": self._quota.units_left(),
        }
        needed = {"requests_needed": requests_needed(relabelling)} if relabelling else {}
        return left | needed

    async def close(self) -> None:
        await self._caller.transport.close()
