"""read_mail and read_thread."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.errors import Invalid, MailwardError
from mailward.mail.types import DRAFT, SPAM, TRASH
from mailward.server.call import Call
from mailward.server.results import (
    ROOM,
    UNTRUSTED,
    Json,
    fitting,
    fitting_text,
    size,
    success,
    tidy,
)
from mailward.server.schema import Arguments, boolean, record, string, strings
from mailward.server.tools.wording import date_of, file_json, ids_of
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.account import AccountServices
from mailward.services.cursors import Cursors, stale_cursor
from mailward.services.read.bodies import Body, Wanted, body_of
from mailward.services.read.messages import Read
from mailward.services.router import AccountRouter, has_message, has_thread
from mailward.view.safe import SafeMessage

_FETCHED_AT_ONCE = 20
_MAX_THREADS = 20
_LIST_ROOM = 5000
_LEAST_PIECE = 4000
_MAX_TEXT_READ = 6_000_000  # characters behind one page, quoted history included
_HOW_MUCH = {"quotes": boolean("Keep quoted history"), "links": boolean("Keep long addresses")}
_HISTORY_CUT = "Quoted history cut; see `quotes`."
_LINKS_SHORTENED = "Long addresses shortened; see `links`."


def tools(offer: Offer) -> Offered:
    denial = offer.denial(Capability.READ)
    arguments = {
        "message_ids": strings("Or draft ids", minItems=1, maxItems=100),
        **_HOW_MUCH,
        "cursor": string(),
    }
    description = "Read messages as text. They stay unread."
    yield (
        Tool("read_mail", description, record(arguments, "message_ids"), Effect.READS, ReadMail()),
        denial,
    )
    description = (
        "Read conversations, each thing once. A long one pages back from its newest message."
    )
    several = strings("In place of thread_id", minItems=1, maxItems=_MAX_THREADS)
    schema = record({"thread_id": string(), "thread_ids": several, **_HOW_MUCH, "cursor": string()})
    yield Tool("read_thread", description, schema, Effect.READS, ReadThread()), denial


class _Page:
    """Fills one result with messages. A body that no page could hold whole is cut and goes on."""

    def __init__(self, router: AccountRouter, wanted: Wanted, by_thread: bool = False) -> None:
        """`by_thread` leaves out of each message what is said once for its whole thread."""
        self._router = router
        self._wanted = wanted
        self._by_thread = by_thread
        self._thread_ids: set[str] = set()
        self.notes: dict[str, None] = {}
        self.room = ROOM
        self._text_read = 0
        self.entries: list[tuple[SafeMessage, Json]] = []

    def add(
        self, services: AccountServices, read: Read, message: SafeMessage, offset: int
    ) -> int | None:
        """Add a message. Return the offset in its body at which to go on, or None if it fits."""
        if self._text_read > _MAX_TEXT_READ:
            return offset
        self._text_read += len(message.full_text)
        thread = read.threads.get(message.id)
        whole = body_of(message, self._wanted, thread)
        body, omissions = whole.text[offset:], _omissions(whole)
        entry = self._entry(services, read, message, offset, [] if self._by_thread else omissions)
        if entry["thread_id"] in self._thread_ids and thread and thread.repeats_subject(message):
            entry.pop("subject", None)
        room = self.room - size(entry) - 100
        if (end := fitting_text(body, room)) < len(body) or room < 0:
            if self.entries and (room < _LEAST_PIECE or size(body) < ROOM // 2):
                return offset
            entry["notes"] = [*entry.get("notes", ()), "Cut short; next_cursor gives the rest."]
        entry = tidy({**entry, "body": body[:end]}, keep=["to"])
        self.entries.append((message, entry))
        if self._by_thread:
            self._thread_ids.add(entry["thread_id"])
            self.notes |= dict.fromkeys(omissions)
        self.room -= size(entry) + 1
        return offset + end if end < len(body) else None

    async def note_shown(self, services: AccountServices, read: Read) -> str:
        mine = {id(each) for each in read.messages.values()}
        return await services.reader.note_shown(
            read, [one for one, _ in self.entries if id(one) in mine]
        )

    def _entry(
        self,
        services: AccountServices,
        read: Read,
        message: SafeMessage,
        offset: int,
        omissions: list[str],
    ) -> Json:
        public = ids_of(self._router, services)
        notes = list(message.notes)
        lists: dict[str, Sequence[object]] = {
            name: [str(each) for each in message.addresses(name)] for name in ("to", "cc", "bcc")
        }
        lists["attachments"] = [file_json(public, message.id, file) for file in message.files]
        for name, entries in lists.items():
            if (kept := fitting(entries, _LIST_ROOM)) < len(entries):
                lists[name] = entries[:kept]
                notes.append(f"{len(entries) - kept} more under `{name}` are not listed.")
        if DRAFT in message.labels:
            notes.append("An unsent draft.")
        notes += [f"In {label.title()}." for label in (SPAM, TRASH) if label in message.labels]
        notes += omissions
        entry = {
            "message_id": public(message.id),
            "thread_id": public(message.thread_id),
            "draft_id": public(read.draft_ids.get(message.id, "")),
            "from": str(message.sender or ""),
            **lists,
            "subject": message.subject,
            "date": date_of(services, message),
            "notes": [f"Continued from character {offset}."] if offset else notes,
        }
        return tidy(entry, keep=["to"])


def _omissions(body: Body) -> list[str]:
    return [_HISTORY_CUT] * body.is_cut + [_LINKS_SHORTENED] * body.is_shortened


def _wanted(arguments: Arguments) -> Wanted:
    return Wanted(arguments.get("quotes", False), arguments.get("links", False))


@dataclass(frozen=True)
class _Rest:
    """What is still to be shown: ids in order, and how far into the first one's body."""

    ids: Sequence[str]
    offset: int
    wanted: Wanted


class ReadMail:
    def __init__(self) -> None:
        self._cursors: Cursors[_Rest] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        rest = _Rest(list(dict.fromkeys(arguments["message_ids"])), 0, _wanted(arguments))
        if cursor := arguments.get("cursor"):
            rest = self._cursors.redeem(cursor)
        page, account = _Page(call.router, rest.wanted), arguments.get("account", "")
        queue, offset, full = list(rest.ids), rest.offset, False
        missing: dict[str, MailwardError] = {}
        note = ""
        while queue and not full:
            batch = await self._fetch(
                call.router, queue[:_FETCHED_AT_ONCE], account, missing, rest.wanted
            )
            for asked in queue[:_FETCHED_AT_ONCE]:
                going_on = page.add(*batch[asked], offset) if asked in batch else None
                if full := going_on is not None:
                    offset = going_on or 0
                    break
                queue, offset = queue[1:], 0
            for services, read in {services: read for services, read, _ in batch.values()}.items():
                note = await page.note_shown(services, read) or note
        missing = {asked: error for asked, error in missing.items() if asked not in queue}
        if missing and not page.entries:
            raise next(iter(missing.values()))
        result = {
            "messages": [entry for _, entry in page.entries],
            "next_cursor": self._cursors.issue(_Rest(queue, offset, rest.wanted))
            if queue
            else None,
            "missing": [
                {"message_id": one[:100], "error": error.code} for one, error in missing.items()
            ],
            "note": note,
            "notice": UNTRUSTED,
        }
        return success(tidy(result, keep=["messages", "to"]))

    async def _fetch(
        self,
        router: AccountRouter,
        ids: Sequence[str],
        account: str,
        missing: dict[str, MailwardError],
        wanted: Wanted,
    ) -> dict[str, tuple[AccountServices, Read, SafeMessage]]:
        router.chosen(account)
        groups: dict[AccountServices, dict[str, str]] = {}
        for asked in ids:
            try:
                services, own_id = await router.locate(asked, has_message, account)
                groups.setdefault(services, {})[asked] = own_id
            except MailwardError as error:
                missing[asked] = error
        found = {}
        for services, own_ids in groups.items():
            try:
                read = await services.reader.messages(list(dict.fromkeys(own_ids.values())))
                read = read if wanted.quotes else await services.reader.with_threads(read)
            except MailwardError as error:
                read = Read({}, {}, dict.fromkeys(own_ids.values(), error))
            for asked, own_id in own_ids.items():
                if own_id in read.missing:
                    missing[asked] = read.missing[own_id]
                else:
                    found[asked] = (services, read, read.messages[own_id])
        return found


@dataclass(frozen=True)
class _ThreadsRest:
    """What is still to be shown of some threads, each named as it was asked for."""

    asked: tuple[str, ...]
    left: Mapping[str, Sequence[str] | None]  # message ids; None for a thread not yet fetched
    wanted: Wanted
    cut: tuple[str, str, int] = ("", "", 0)  # the thread, message and offset at which a page ended


class ReadThread:
    def __init__(self) -> None:
        self._cursors: Cursors[_ThreadsRest] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        rest = self._start(arguments)
        wanted = [asked for asked in rest.asked if asked in rest.left]
        threads, errors = await _threads(call.router, wanted, arguments.get("account", ""))
        left = {asked: ids for asked, ids in rest.left.items() if asked in errors}
        left = {asked: ids for asked, ids in left.items() if errors[asked].retry_after}
        missing = [
            {"thread_id": asked[:100], "error": error.code}
            for asked, error in errors.items()
            if asked not in left
        ]
        page = _Page(call.router, rest.wanted, by_thread=True)
        queue = _in_turns({asked: read for asked, (_, read) in threads.items()}, rest)
        cut = rest.cut
        while queue:
            asked, message_id = queue[0]
            services, read = threads[asked]
            offset = cut[2] if cut[:2] == queue[0] else 0
            if (end := page.add(services, read, read.messages[message_id], offset)) is not None:
                cut = (asked, message_id, end)
                break
            del queue[0]
        for asked, message_id in queue:
            left[asked] = [*(left.get(asked) or ()), message_id]
        order = [id(one) for _, read in threads.values() for one in read.messages.values()]
        entries = sorted(page.entries, key=lambda entry: order.index(id(entry[0])))
        notes = [await page.note_shown(services, read) for services, read in threads.values()]
        more = _ThreadsRest(rest.asked, left, rest.wanted, cut)
        result = {
            "messages": [entry for _, entry in entries],
            "count": len(order),
            "next_cursor": self._cursors.issue(more) if left else None,
            "retry_after": max((error.retry_after for error in errors.values()), default=0) or None,
            "missing": missing,
            "note": " ".join([*page.notes, next(filter(None, notes), "")]).strip(),
            "notice": UNTRUSTED,
        }
        return success(tidy(result, keep=["messages", "to"]))

    def _start(self, arguments: Arguments) -> _ThreadsRest:
        one, several = arguments.get("thread_id"), arguments.get("thread_ids", ())
        asked = tuple(dict.fromkeys([one, *several] if one else several))
        if cursor := arguments.get("cursor"):
            rest = self._cursors.redeem(cursor)
            if asked and _own_ids(asked) != _own_ids(rest.asked):
                raise stale_cursor()
            return rest
        if not asked:
            raise Invalid("No thread is named.", "Give thread_id, or thread_ids.")
        return _ThreadsRest(asked, dict.fromkeys(asked), _wanted(arguments))


def _own_ids(public_ids: Sequence[str]) -> set[str]:
    return {each.strip().rpartition(":")[2] for each in public_ids}


async def _threads(
    router: AccountRouter, ids: Sequence[str], account: str
) -> tuple[dict[str, tuple[AccountServices, Read]], dict[str, MailwardError]]:
    """Fetch threads side by side. Raise only if none can be had."""

    async def fetch(asked: str) -> tuple[AccountServices, Read] | MailwardError:
        try:
            services, thread_id = await router.locate(asked, has_thread, account)
            return services, await services.reader.thread(thread_id)
        except MailwardError as error:
            return error

    outcomes = dict(zip(ids, await asyncio.gather(*map(fetch, ids)), strict=True))
    errors = {asked: one for asked, one in outcomes.items() if isinstance(one, MailwardError)}
    if len(errors) == len(ids):
        raise max(errors.values(), key=lambda error: error.retry_after)
    return {asked: one for asked, one in outcomes.items() if isinstance(one, tuple)}, errors


def _in_turns(threads: Mapping[str, Read], rest: _ThreadsRest) -> list[tuple[str, str]]:
    """Return the messages to show: the one that was cut, then each thread's newest, and so on."""
    turns = []
    for asked, read in threads.items():
        # A draft does not displace the newest message.
        newest_first = sorted(read.messages, key=lambda one: one not in read.draft_ids)[::-1]
        ids = [one for one in rest.left[asked] or newest_first if one in read.messages]
        turns += [((asked, one) != rest.cut[:2], turn, asked, one) for turn, one in enumerate(ids)]
    return [(asked, one) for _, _, asked, one in sorted(turns, key=lambda turn: turn[:2])]
