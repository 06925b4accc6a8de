"""Listing single messages and drafts, for tool sets that do not think in threads."""

from collections.abc import Mapping
from dataclasses import replace

from mailward.config import Capability
from mailward.policy.capabilities import COMPOSE
from mailward.providers.protocol import Detail, DraftRef
from mailward.services.read.messages import Read, Reading
from mailward.view.account import AccountView
from mailward.view.safe import SafeMessage


class Listing:
    def __init__(self, work: AccountView, reading: Reading) -> None:
        self._work = work
        self._reading = reading

    async def messages(self, query: str, limit: int) -> tuple[Read, Mapping[str, int]]:
        """Return the newest matches, and how many the provider withheld, by reason."""
        work = self._work
        work.permissions.require(Capability.READ)
        matches = await work.guarded_search.messages(work.read_query(query), most=limit)
        read = await self._reading.messages([ref.id for ref in matches.refs], Detail.HEADERS)
        return read, matches.omitted

    async def drafts(self, query: str, spam_and_trash: bool) -> list[DraftRef]:
        """Return the drafts that match."""
        self._work.permissions.require(Capability.READ, scope=self._scope)
        search = self._work.read_query(query)
        search = replace(search, spam_and_trash=spam_and_trash or search.spam_and_trash)
        return await self._work.guarded_search.drafts(search)

    async def draft(self, draft_id: str) -> SafeMessage:
        """Return a draft, and note that the model has seen this version and so may revise it."""
        self._work.permissions.require(Capability.READ, scope=self._scope)
        shown = await self._work.mail.get_draft(draft_id)
        self._work.own.note_draft(draft_id, shown.id)
        return shown

    @property
    def _scope(self) -> str:
        """The scope that is needed: Google lets a login that may write drafts read them too."""
        return COMPOSE if self._work.permissions.has_scope(COMPOSE) else ""
