"""Listing single messages and drafts, for tool sets that do not think in threads."""

from collections.abc import Mapping
from dataclasses import replace

from mailward.config import Capability
from mailward.errors import LimitReached, NotFound
from mailward.jobs.workspace import Workspace
from mailward.mail.mime.parser import parse_message
from mailward.mail.types import Message
from mailward.policy.capabilities import COMPOSE
from mailward.providers.protocol import Detail, DraftRef, Query
from mailward.services.read.messages import Read, Reading
from mailward.view.redactor import SafeMessage
from mailward.view.search import MAX_READ


class Listing:
    def __init__(self, work: Workspace, reading: Reading) -> None:
        self._work = work
        self._reading = reading

    async def messages(self, query: str, limit: int) -> tuple[Read, Mapping[str, int]]:
        """The newest matches, with their headers, and how many the provider withheld, by reason."""
        work = self._work
        work.permissions.require(Capability.READ)
        matches = await work.guarded_search.messages(work.read_query(query), most=limit)
        read = await self._reading.messages([ref.id for ref in matches.refs], Detail.HEADERS)
        return read, matches.omitted

    async def drafts(self, query: str, spam_and_trash: bool) -> list[DraftRef]:
        """As in any search, one that looks at text does not find what holds a masked secret."""
        work = self._work
        work.permissions.require(Capability.READ, scope=self._scope)
        search = work.read_query(query)
        asked = Query(search.text, spam_and_trash=spam_and_trash or search.spam_and_trash)
        if not (code_mail := work.guarded_search.code_mail(search)):
            return await work.mail.drafts(asked)
        # Every draft is read, matching or not: the work done then tells nothing of a guess.
        everything = await work.mail.drafts(Query(spam_and_trash=asked.spam_and_trash))
        unread = [ref for ref in everything if code_mail.holds_one(ref.message_id) is None]
        for ref in unread[:MAX_READ]:
            try:
                await code_mail.check(await self._fetch(ref.id))
            except NotFound:
                continue
        if len(unread) > MAX_READ:
            raise LimitReached(
                f"More than {MAX_READ} drafts must first be checked for codes.",
                "Select by recipient or date instead. Or ask again: the check goes on from here.",
            )
        matches = await work.mail.drafts(asked)
        return [ref for ref in matches if code_mail.holds_one(ref.message_id) is False]

    async def draft(self, draft_id: str) -> SafeMessage:
        """The model has then seen this version of it, and so may revise it."""
        self._work.permissions.require(Capability.READ, scope=self._scope)
        shown = self._work.redactor.show(await self._fetch(draft_id))
        self._work.own.note_draft(draft_id, shown.source.id)
        return shown

    @property
    def _scope(self) -> str:
        """Google lets a login that may write drafts read them too."""
        return COMPOSE if self._work.permissions.has_scope(COMPOSE) else ""

    async def _fetch(self, draft_id: str) -> Message:
        draft = await self._work.mail.get_draft(draft_id)
        return replace(draft.message, root=parse_message(draft.raw))
