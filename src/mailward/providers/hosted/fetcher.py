"""Fetching messages, threads and drafts: as MIME where Google gives it, else as fields."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from mailward import clock
from mailward.errors import MailwardError, NotFound, not_found
from mailward.lru import Lru
from mailward.mail.mime.headers import message_ids_in
from mailward.mail.types import DRAFT, Message, Thread
from mailward.providers.hosted.calls import Caller, WouldAsk, each
from mailward.providers.hosted.errors import RawRefused
from mailward.providers.hosted.messages import (
    FORMAT_FOR,
    draft_as_message,
    has_files,
    id_behind,
    members_of,
    message_from,
    thread_of,
)
from mailward.providers.hosted.tools import GET_DRAFT, GET_MESSAGE, GET_THREAD, Json
from mailward.providers.protocol import Detail, DraftRef, Fetched, ThreadRef

T = TypeVar("T")

_REMEMBERED = 2000
_JUST_LISTED_SECONDS = 60


class Fetcher:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._threads: Lru[tuple[str, str], Thread] = Lru(_REMEMBERED)
        self._listed: Lru[str, tuple[float, str]] = Lru(_REMEMBERED)  # when, and which version
        # What follows never changes for a message, so it cannot go stale.
        self._with_files: Lru[str, bool] = Lru(_REMEMBERED)
        self._draft_ids: Lru[str, str] = Lru(_REMEMBERED)
        self._drafts_in: Lru[str, frozenset[str]] = Lru(_REMEMBERED)  # message ids, by thread id
        self._ids_by_header: Lru[tuple[str, str], str] = Lru(_REMEMBERED)

    def remember_thread(self, row: Json) -> Thread:
        """Keep a search row that holds its whole thread, so that it need not be fetched again."""
        messages = [message_from(data, Detail.HEADERS) for data in members_of(row)]
        thread = thread_of(row["id"], messages)
        self._threads.put((thread.id, thread.version), thread, len(messages))
        self._listed.put(thread.id, (clock.now(), thread.version))
        return thread

    def just_listed(self, thread_ids: Iterable[str]) -> list[ThreadRef]:
        since = clock.now() - _JUST_LISTED_SECONDS
        listed = {each: self._listed.get(each) or (0.0, "") for each in thread_ids}
        return [ThreadRef(one, it if at > since else "") for one, (at, it) in listed.items()]

    def remember_draft(self, draft: Json) -> DraftRef:
        """Note a draft's ids, since Google gives it only by its own id, not its message's."""
        ref = DraftRef(draft["id"], draft.get("messageId", ""), draft.get("threadId", ""))
        if ref.message_id:
            self._draft_ids.put(ref.message_id, ref.id)
            others = self._drafts_in.get(ref.thread_id) or frozenset()
            self._drafts_in.put(ref.thread_id, others | {ref.message_id})
        return ref

    async def messages(self, ids: Sequence[str], detail: Detail) -> Fetched[Message]:
        ids = list(dict.fromkeys(ids))
        return _fetched(ids, await each(ids, lambda it: self._message(it, detail)))

    async def threads(self, refs: Sequence[ThreadRef], detail: Detail) -> Fetched[Thread]:
        kept = {ref.id: self._threads.get((ref.id, ref.version)) for ref in refs}

        async def thread(thread_id: str) -> Thread | MailwardError:
            copy = kept[thread_id] if detail is not Detail.FULL else None
            return copy or await self._thread(thread_id, detail)

        return _fetched(list(kept), await each(list(kept), thread))

    async def draft(self, draft_id: str) -> Json | MailwardError:
        """Fetch a draft's fields. They lack `raw` exactly when it has files."""
        if not draft_id:
            return not_found("draft")
        arguments = {"draftId": draft_id, "messageFormat": "RAW"}
        data = await self._caller.attempt(GET_DRAFT, arguments)
        mime = {} if isinstance(data, MailwardError) else data
        if isinstance(data, RawRefused) or (mime and not {"raw", "messageId"} <= mime.keys()):
            arguments = {"draftId": draft_id, "messageFormat": "FULL_CONTENT"}
            data = await self._caller.attempt(GET_DRAFT, arguments)
        if isinstance(data, MailwardError):
            return data
        data = {"id": draft_id, "labelIds": [DRAFT]} | data | mime
        return data if DRAFT in data["labelIds"] else not_found("draft")

    async def id_of(self, message_id_header: str, thread_id: str) -> str:
        """Return Gmail's id for this thread's message with this Message-ID, or nothing."""
        key = (thread_id, message_id_header)
        if known := id_behind(message_id_header) or self._ids_by_header.get(key):
            return known
        if isinstance(thread := await self._thread(thread_id, Detail.FULL), MailwardError):
            raise thread
        return self._ids_by_header.get(key) or ""

    async def _message(self, message_id: str, detail: Detail) -> Message | MailwardError:
        if not message_id:
            return not_found("message")
        if draft_id := self._draft_ids.get(message_id):
            return await self._draft_message(draft_id, message_id, detail)
        mime: Json = {}
        if detail is not Detail.LABELS:
            outcome = await self._mime(message_id, asking=True)
            if not isinstance(outcome, MailwardError):
                mime = outcome
            elif not isinstance(outcome, RawRefused):
                return outcome
        # Google does not say which other fields come with the MIME, and the fence needs labels.
        dated = "internalDate" in mime or "date" in mime
        if not (dated and {"raw", "labelIds", "threadId"} <= mime.keys()):
            form = "MINIMAL" if "raw" in mime else FORMAT_FOR[detail]
            arguments = {"messageId": message_id, "messageFormat": form}
            fields = await self._caller.attempt(GET_MESSAGE, arguments)
            if isinstance(fields, MailwardError):
                return fields
            mime = fields | mime
        return self._noted(message_from({"id": message_id} | mime, detail))

    async def _draft_message(
        self, draft_id: str, message_id: str, detail: Detail
    ) -> Message | MailwardError:
        data = await self.draft(draft_id)
        if isinstance(data, MailwardError):
            return not_found("message") if isinstance(data, NotFound) else data
        if data.get("messageId") != message_id:
            return not_found("message")
        return message_from(draft_as_message(data), detail)

    async def _mime(self, message_id: str, asking: bool) -> Json | MailwardError:
        if self._with_files.get(message_id):
            return {}
        arguments = {"messageId": message_id, "messageFormat": "RAW"}
        outcome = await self._caller.attempt(GET_MESSAGE, arguments, asking)
        if isinstance(outcome, RawRefused):
            self._with_files.put(message_id, True)
        return outcome

    async def _thread(self, thread_id: str, detail: Detail) -> Thread | MailwardError:
        if not thread_id:
            return not_found("thread")
        arguments = {"threadId": thread_id, "messageFormat": FORMAT_FOR[detail]}
        data = await self._caller.attempt(GET_THREAD, arguments)
        if isinstance(data, MailwardError) and not isinstance(data, NotFound):
            return data
        if isinstance(data, NotFound) or not data.get("messages"):
            return await self._thread_of_drafts(thread_id, detail)
        members = members_of({"id": thread_id} | data)
        if detail is Detail.FULL:
            members = await self._with_mime(members)
        return thread_of(thread_id, [self._noted(message_from(it, detail)) for it in members])

    async def _thread_of_drafts(self, thread_id: str, detail: Detail) -> Thread | MailwardError:
        """Build a thread that holds only drafts, which to Google does not exist."""
        fetched = await self.messages(sorted(self._drafts_in.get(thread_id) or ()), detail)
        drafts = [it for it in fetched.found.values() if it.thread_id == thread_id]
        return thread_of(thread_id, drafts) if drafts else not_found("thread")

    async def _with_mime(self, members: list[Json]) -> list[Json]:
        """Add each message's MIME, for its headers and sound links, unless Google would ask."""
        google_asks = False

        async def improved(member: Json) -> Json:
            nonlocal google_asks
            if google_asks or has_files(member):
                return member
            outcome = await self._mime(member["id"], asking=False)
            google_asks |= isinstance(outcome, WouldAsk)
            return member if isinstance(outcome, MailwardError) else outcome | member

        return await each(members, improved)

    def _noted(self, message: Message) -> Message:
        for header in message_ids_in(message.headers.get("Message-ID"))[:1]:
            # A later message can claim the same Message-ID; a reply then answers neither blindly.
            key = (message.thread_id, header)
            rival = self._ids_by_header.get(key) not in (None, message.id)
            self._ids_by_header.put(key, "" if rival else message.id)
        return message


def _fetched(ids: Sequence[str], outcomes: Sequence[T | MailwardError]) -> Fetched[T]:
    found: dict[str, T] = {}
    missing: dict[str, MailwardError] = {}
    for item_id, outcome in zip(ids, outcomes, strict=True):
        if isinstance(outcome, MailwardError):
            missing[item_id] = outcome
        else:
            found[item_id] = outcome
    return Fetched(found, missing)
