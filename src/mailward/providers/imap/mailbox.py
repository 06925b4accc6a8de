"""Reading a mailbox, saving drafts and labelling over IMAP."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from mailward import clock
from mailward.config import Settings
from mailward.errors import not_found
from mailward.features import Feature
from mailward.mail.types import DRAFT, Address, Alias, Label, Message, Thread
from mailward.providers.imap import changes, content
from mailward.providers.imap.changes import impossible
from mailward.providers.imap.connection import Connection
from mailward.providers.imap.errors import unfetchable
from mailward.providers.imap.folders import Folders
from mailward.providers.imap.gmail import GmailView
from mailward.providers.imap.listing import page_of
from mailward.providers.imap.login import ImapLogin, ServerFound
from mailward.providers.imap.records import bytes_of
from mailward.providers.imap.standard import StandardView
from mailward.providers.imap.view import Cache, View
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

if TYPE_CHECKING:
    from mailward.providers.imap.transport import Session

T = TypeVar("T")

_CHECK_TIMEOUT_SECONDS = 20
# Said of each query alone, it would tell which words stand in mail that has not been masked.
_GAP_REPORTED_SECONDS = 3600


def open_mailbox(login: ImapLogin, settings: Settings) -> "ImapMailbox":
    """Return the mailbox. It connects on first use."""
    return ImapMailbox(login, settings.label, settings.gmail.timeout_seconds)


async def check_login(login: ImapLogin, label: str | None) -> ServerFound:
    """Log in and open the folder that reading would start from, or raise what stands in the way."""

    def look(session: "Session", folders: Folders) -> ServerFound:
        view = _view(session, folders, Cache(), login.address, label)
        for folder in view.homes()[:1]:
            view.open(folder)
        drafts = folders.drafts(login.drafts_folder)
        return ServerFound(session.is_gmail, drafts.path if drafts else "")

    connection = Connection(login, _CHECK_TIMEOUT_SECONDS)
    try:
        return await connection.run(look)
    finally:
        await connection.close()


class ImapMailbox:
    """With a `label`, only that label's folder is read, but for `own_drafts`."""

    def __init__(self, login: ImapLogin, label: str | None, timeout: float) -> None:
        self._login = login
        self._label = label
        self._connection = Connection(login, timeout)
        self._cache = Cache()
        self._gap_until = 0.0

    @property
    def address(self) -> str:
        return self._login.address

    @property
    def features(self) -> frozenset[Feature]:
        everywhere = frozenset({Feature.ATTACHMENTS, Feature.CREATE_DRAFT})
        return everywhere | {Feature.RELABEL} if self._login.gmail else everywhere

    @property
    def traits(self) -> Traits:
        return Traits(
            has_quota=False,
            flat_list_cost=False,
            thread_versions=False,
            categories=False,
            substring_search=not self._login.gmail,
            web_link=bool(self._login.gmail),
            google_verdicts=bool(self._login.gmail),
        )

    async def labels(self) -> Sequence[Label]:
        return await self._connection.run(lambda _, folders: folders.labels())

    async def aliases(self) -> Sequence[Alias]:
        return [Alias(Address(self.address), default=True)]

    async def list_messages(self, query: Query, limit: int, token: str = "") -> Page[Ref]:
        page = await self._run(lambda view: page_of(view, query, limit, token, by_thread=False))
        return Page([Ref(row.id, row.thread_id) for row in page.items], page.next_token)

    async def list_threads(self, query: Query, limit: int, token: str = "") -> Page[ThreadRef]:
        page = await self._run(lambda view: page_of(view, query, limit, token, by_thread=True))
        return Page([ThreadRef(row.thread_id) for row in page.items], page.next_token)

    async def get_messages(self, ids: Sequence[str], detail: Detail) -> Fetched[Message]:
        def fetch(view: View) -> dict[str, Message]:
            return {
                message.id: message
                for records in view.by_id(ids, content.items_for(view, detail))
                for message in content.messages_of(view, records.values(), detail)
            }

        return await self._fetched(ids, fetch, "message")

    async def get_threads(self, refs: Sequence[ThreadRef], detail: Detail) -> Fetched[Thread]:
        ids = [ref.id for ref in refs]

        def fetch(view: View) -> dict[str, Thread]:
            members: dict[str, list[Message]] = defaultdict(list)
            for records in view.by_thread(ids, content.items_for(view, detail)):
                for message in content.messages_of(view, records, detail):
                    members[message.thread_id].append(message)
            return {key: Thread(key, _oldest_first(each)) for key, each in members.items()}

        return await self._fetched(ids, fetch, "thread")

    async def get_part(self, message_id: str, part_id: str) -> bytes:
        def fetch(view: View) -> bytes:
            for records in view.by_id([message_id], content.items_for(view, Detail.FULL)):
                for record in records.values():
                    if (data := content.part_of(view, record, part_id)) is None:
                        raise not_found("attachment")
                    return data
            raise not_found("message")

        return await self._run(fetch)

    async def get_raw(self, message_id: str) -> bytes:
        def fetch(view: View) -> bytes:
            for records in view.by_id([message_id], [b"BODY.PEEK[]"]):
                for record in records.values():
                    return bytes_of(record[b"BODY[]"])
            raise not_found("message")

        return await self._run(fetch)

    async def list_drafts(self, query: Query, limit: int, token: str = "") -> Page[DraftRef]:
        drafts = replace(query, label_ids=(*query.label_ids, DRAFT))
        page = await self.list_messages(drafts, limit, token)
        return Page([DraftRef(r.id, r.id, r.thread_id) for r in page.items], page.next_token)

    async def own_drafts(self, ids: Sequence[str]) -> list[DraftRef]:
        """Return these drafts, past the fence: off Gmail, those that Mailward saved lie outside."""

        def look(session: "Session", folders: Folders) -> list[DraftRef]:
            label = self._label if session.is_gmail else None
            view = _view(session, folders, self._cache, self.address, label)
            return [
                DraftRef(draft_id, draft_id, view.row(record).thread_id)
                for records in view.by_id(ids, (*view.LABEL_ITEMS, *view.ROW_ITEMS))
                for draft_id, record in records.items()
                if DRAFT in view.labels_of(record)
            ]

        return await self._connection.run(look)

    async def get_draft(self, draft_id: str) -> Draft:
        message = (await self.get_messages([draft_id], Detail.HEADERS)).found.get(draft_id)
        if not message or DRAFT not in message.labels:
            raise not_found("draft")
        ref = DraftRef(message.id, message.id, message.thread_id)
        return Draft(ref, message, await self.get_raw(draft_id))

    async def drafts_folder(self) -> str:
        """Return the path of the folder that takes new drafts, or nothing if there is none."""
        folder = await self._run(lambda view: view.folders.drafts(self._login.drafts_folder))
        return folder.path if folder else ""

    async def create_draft(self, raw: bytes, thread_id: str) -> DraftRef:
        """Save a draft. Its own headers decide its thread, not `thread_id`."""
        return await self._run(lambda view: changes.add_draft(view, raw, self._login.drafts_folder))

    async def relabel(self, ids: Sequence[str], add: Sequence[str], remove: Sequence[str]) -> None:
        if Feature.RELABEL not in self.features:
            raise impossible("change labels on this server")
        await self._run(lambda view: changes.relabel(view, ids, add, remove), repeatable=True)

    async def save_label(self, label: Label) -> Label:
        if Feature.RELABEL not in self.features:
            raise impossible("create labels on this server")
        if label.id or label.color:
            raise impossible("rename or colour a label")
        return await self._run(lambda view: changes.create_label(view, label.name))

    async def uids_of(self, ids: Sequence[str]) -> dict[str, int]:
        """Return each message's present UID in the fence's folder. Unknown ids are left out."""

        def look_up(view: View) -> dict[str, int]:
            found = view.by_id(ids, [b"FLAGS"])
            return {key: record[b"UID"] for records in found for key, record in records.items()}

        self._require_fence()
        return await self._run(look_up)

    async def ids_of(self, uids: Sequence[int]) -> dict[int, str]:
        """Return the id that each UID of the fence's folder has now. Unknown ones are left out."""

        def look_up(view: View) -> dict[int, str]:
            view.open(view.homes()[0])
            records = view.session.fetch((uid for uid in uids if 0 < uid < 2**32), view.ROW_ITEMS)
            return {uid: view.row(record).id for uid, record in records.items()}

        self._require_fence()
        return await self._run(look_up)

    def has_gaps(self) -> bool:
        return clock.now() < self._gap_until

    def quota(self, relabelling: int = 0) -> Mapping[str, int]:
        return {}

    async def close(self) -> None:
        await self._connection.close()

    def _require_fence(self) -> None:
        if not self._label:
            raise impossible("name mail by UID unless it is confined to one label")

    async def _fetched(
        self, ids: Sequence[str], fetch: Callable[[View], Mapping[str, T]], kind: str
    ) -> Fetched[T]:
        def in_order(view: View) -> Fetched[T]:
            skipped = view.session.skipped
            found = fetch(view)
            error = unfetchable() if view.session.skipped > skipped else not_found(kind)
            return Fetched(
                {key: found[key] for key in ids if key in found},
                {key: error for key in ids if key not in found},
            )

        return await self._run(in_order) if ids else Fetched({}, {})

    async def _run(self, job: Callable[[View], T], repeatable: bool = False) -> T:
        def in_view(session: "Session", folders: Folders) -> T:
            skipped = session.skipped
            result = job(_view(session, folders, self._cache, self.address, self._label))
            if session.skipped > skipped:
                self._gap_until = clock.now() + _GAP_REPORTED_SECONDS
            return result

        return await self._connection.run(in_view, repeatable)


def _view(
    session: "Session", folders: Folders, cache: Cache, address: str, label: str | None
) -> View:
    return (GmailView if session.is_gmail else StandardView)(
        session, folders, cache, address, label
    )


def _oldest_first(messages: Iterable[Message]) -> tuple[Message, ...]:
    return tuple(sorted(messages, key=lambda each: (each.received, len(each.id), each.id)))
