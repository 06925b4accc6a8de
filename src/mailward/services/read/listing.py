"""Listing single messages and drafts, for tool sets that do not think in threads."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from mailward import clock
from mailward.config import Capability
from mailward.errors import NotFound, not_found
from mailward.jobs.context import Blocked
from mailward.mail.types import DRAFT, UNREAD
from mailward.policy.capabilities import COMPOSE
from mailward.providers.protocol import Detail, DraftRef, ThreadRef
from mailward.services.organize.labels import Labels
from mailward.services.read.messages import MailReader, Read
from mailward.services.read.summaries import ThreadSummaries
from mailward.view.account import AccountView
from mailward.view.fetching import require_all
from mailward.view.queries import Search
from mailward.view.safe import SafeMessage


class Listing:
    def __init__(
        self, view: AccountView, reader: MailReader, labels: Labels, rows: ThreadSummaries
    ) -> None:
        self._view = view
        self._reader = reader
        self._labels = labels
        self._rows = rows

    async def messages(self, query: str, limit: int) -> tuple[Read, Mapping[str, int]]:
        """Return the newest matches, and how many the provider withheld, by reason."""
        view = self._view
        view.permissions.require(Capability.READ)
        matches = await view.guarded_search.messages(view.read_query(query), most=limit)
        read = await self._reader.messages([ref.id for ref in matches.refs], Detail.HEADERS)
        return read, matches.omitted

    async def ids(
        self,
        query: str | None = None,
        unread_only: bool = False,
        days: int | None = None,
        most: int | None = None,
    ) -> list[str]:
        """Return the ids of the matches, newest first, without drafts. `days` are whole days."""
        view = self._view
        view.permissions.require(Capability.READ)
        search = Search(from_model=days is None) if query is None else view.read_query(query)
        if days is not None:
            day = clock.today(None).astimezone(view.zone).date() - timedelta(days)
            search = search.narrowed(view.read_query(f"after:{day}").text)
        has_drafts = any(label.id == DRAFT for label in await self._labels.all())
        drafts = await self._labelled(DRAFT) if has_drafts else set()
        return await self._matches(search, [UNREAD] if unread_only else [], drafts, most)

    async def unprocessed(self, most: int) -> list[str]:
        """Return the ids of unread mail that lacks the owner's `processed_label`, newest first."""
        self._view.permissions.require(Capability.READ)
        name, processed = self._view.rules().processed_label or "", set[str]()
        with suppress(NotFound, Blocked):  # there is no such label, and none can be made now
            if self._view.can_label:
                await self._labels.ensure(name, Capability.READ, cost=None)
            processed = await self._labelled(UNREAD, (await self._labels.named(name)).id)
        return await self._matches(Search(), [UNREAD], processed, most)

    async def summaries(self, ids: Sequence[str]) -> list[SafeMessage]:
        """Return these messages' headers, in order, with snippets that quote no hidden text."""
        found = require_all(await self._view.mail.get_messages(ids, Detail.HEADERS))
        return await self._rows.previews.of([found[each] for each in ids if each in found])

    async def missing(self, ids: Sequence[str]) -> list[str]:
        """Return those of these messages that do not exist."""
        missing = (await self._view.mail.get_messages(ids, Detail.LABELS)).missing
        return [each for each, error in missing.items() if isinstance(error, NotFound)]

    async def uids(self, ids: Sequence[str]) -> dict[str, str]:
        """Return each message's IMAP UID, highest first, or its id where there are no UIDs."""
        if (numbered := await self._view.mail.uids_of(ids)) is None:
            return {each: each for each in ids}
        return {each: str(numbered[each]) for each in sorted(numbered, key=lambda i: -numbered[i])}

    async def id_of(self, uid: str) -> str:
        """Return the id of the message that `uids` named so."""
        found = await self._view.mail.ids_of([int(uid)] if re.fullmatch("[0-9]{1,10}", uid) else [])
        if found == {}:
            raise not_found("message")
        return found[int(uid)] if found else uid

    async def drafts_folder(self) -> str:
        """Return the IMAP folder that takes new drafts, or nothing where there are no folders."""
        return await self._view.mail.drafts_folder()

    async def require_mail(self, message_id: str) -> bool:
        """Raise unless the message is in view. This and the next two need no capability."""
        return bool(await self._view.mail.get_message(message_id, Detail.LABELS))

    async def require_thread(self, thread_id: str) -> bool:
        fetched = await self._view.mail.get_threads([ThreadRef(thread_id)], Detail.LABELS)
        if fetched.missing:
            raise fetched.missing[thread_id]
        return True

    async def has_draft(self, draft_id: str) -> bool:
        return bool(await self._view.mail.find_draft(draft_id))

    async def drafts(self, query: str, spam_and_trash: bool) -> list[DraftRef]:
        """Return the drafts that match."""
        self._view.permissions.require(Capability.READ, scope=self._scope)
        search = self._view.read_query(query)
        search = replace(search, spam_and_trash=spam_and_trash or search.spam_and_trash)
        return await self._view.guarded_search.drafts(search)

    async def draft(self, draft_id: str) -> SafeMessage:
        """Return a draft, and note that the model has seen this version and so may revise it."""
        self._view.permissions.require(Capability.READ, scope=self._scope)
        shown = await self._view.mail.get_draft(draft_id)
        self._view.own.note_draft(draft_id, shown.id)
        return shown

    async def _labelled(self, *label_ids: str) -> set[str]:
        return set(await self._matches(Search(), label_ids, set(), None))

    async def _matches(
        self, search: Search, label_ids: Sequence[str], but: set[str], most: int | None
    ) -> list[str]:
        found = await self._view.guarded_search.messages(
            search, label_ids, most and most + len(but)
        )
        return [ref.id for ref in found.refs if ref.id not in but][:most]

    @property
    def _scope(self) -> str:
        """The scope that is needed: Google lets a login that may write drafts read them too."""
        return COMPOSE if self._view.permissions.has_scope(COMPOSE) else ""
