"""search_mail and triage_mail."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from mcp.types import CallToolResult

from mailward.desk.cursors import Cursors, stale_cursor
from mailward.desk.desk import Desk
from mailward.desk.office import Office
from mailward.desk.replies import Queue
from mailward.desk.searching import MergedSearch
from mailward.desk.triage import DEFAULT_DAYS
from mailward.errors import MailwardError
from mailward.server.call import Call
from mailward.server.native.offer import Offer, Offered
from mailward.server.native.wording import row_json
from mailward.server.results import ROOM, UNTRUSTED, Json, fitting, success, tidy
from mailward.server.schema import Arguments, integer, record, string
from mailward.server.tools import Effect, Tool
from mailward.settings import Capability

_LIMIT = integer(minimum=1, maximum=100, default=20)


def tools(offer: Offer) -> Offered:
    obstacle = offer.obstacle(Capability.READ)
    yield (
        Tool(
            "search_mail",
            "Find threads, newest first: one row each, with its newest message.",
            record({"query": string("Gmail search syntax"), "limit": _LIMIT, "cursor": string()}),
            Effect.READS,
            Search(),
        ),
        obstacle,
    )
    yield (
        Tool(
            "triage_mail",
            "What needs the owner. needs_reply: others wait for them. awaiting_reply: they wait for"
            " others. new: mail since the last next_cursor, or not yet processed. senders: who"
            " fills the mailbox.",
            record(
                {
                    "view": string(enum=["needs_reply", "awaiting_reply", "new", "senders"]),
                    "days": integer("How far back", minimum=1, maximum=36500),
                    "query": string(),
                    "limit": _LIMIT,
                    "cursor": string(),
                },
                "view",
            ),
            Effect.READS,
            Triage(),
        ),
        obstacle,
    )


def _failed(address: str, error: MailwardError) -> Json:
    return {"account": address, "error": error.code, "message": error.message, "hint": error.hint}


class Search:
    def __init__(self) -> None:
        self._cursors: Cursors[MergedSearch] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        office, limit = call.office, arguments["limit"]
        desks = {desk.address: desk for desk in office.chosen(arguments.get("account", ""))}
        if cursor := arguments.get("cursor"):
            search = self._cursors.redeem(cursor)
            if arguments.get("query", search.query) != search.query:
                raise stale_cursor()
            desks = {desk.address: desk for desk in office.desks}
        else:
            readers = [desk.searching for desk in _readers(list(desks.values()))]
            search = MergedSearch(arguments.get("query", ""), dict.fromkeys(readers))
        search = await search.filled(limit)
        rows = [row_json(office, desks[address], row) for address, row in search.held[:limit]]
        shown = fitting(rows)
        rest = replace(search, held=search.held[shown:])
        result = {
            "threads": rows[:shown],
            "next_cursor": self._cursors.issue(rest) if rest.held or rest.positions else None,
            "missing": [
                *({"thread_id": office.public_id(*each)} for each in search.missing),
                *(_failed(*each) for each in search.failures.items()),
            ],
            "withheld_by_google": dict(search.omitted),
            "time_zone": search.utc_offset,
            "notice": UNTRUSTED if rows else None,
        }
        return success(tidy(result, keep=["threads", "labels"]))


def _readers(desks: Sequence[Desk]) -> Sequence[Desk]:
    able = [desk for desk in desks if Capability.READ in desk.work.permissions.capabilities]
    return able or desks


@dataclass(frozen=True)
class _Waiting:
    view: str
    queues: dict[Desk, Queue]
    rows: list[Json]  # found and not yet shown


class Triage:
    def __init__(self) -> None:
        self._cursors: Cursors[_Waiting] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        desks = _readers(call.office.chosen(arguments.get("account", "")))
        view = {"new": self._new, "senders": self._senders}.get(arguments["view"], self._waiting)
        failures: dict[str, MailwardError] = {}
        result = await view(call.office, desks, arguments, failures)
        if len(failures) == len(desks):
            raise next(iter(failures.values()))
        result["missing"] = [
            *result.get("missing", ()),
            *(_failed(*one) for one in failures.items()),
        ]
        result["complete"] = result["complete"] and not result["missing"]
        return success(tidy(result | {"notice": UNTRUSTED}, keep=["threads", "senders", "labels"]))

    async def _waiting(
        self,
        office: Office,
        desks: Sequence[Desk],
        given: Arguments,
        failures: dict[str, MailwardError],
    ) -> Json:
        state = _Waiting(given["view"], {}, [])
        if cursor := given.get("cursor"):
            state = self._cursors.redeem(cursor)
            if state.view != given["view"]:
                raise stale_cursor()
        rows, queues, listed_all = list(state.rows), {}, True
        bounces: list[Json] = []
        missing: list[Json] = []
        now, limit = datetime.now(UTC), given["limit"]
        for desk in state.queues if cursor else desks:
            try:
                queue = state.queues.get(desk) or await desk.triage.queue(
                    given["view"] == "awaiting_reply", given.get("query", ""), given.get("days")
                )
                waits = await desk.triage.waits(queue, limit)
            except MailwardError as error:
                failures[desk.address] = error
                continue
            for row, since in waits.rows:
                rows.append(
                    row_json(office, desk, row) | {"waiting_days": max(0, (now - since).days)}
                )
            bounces += [row_json(office, desk, row) for row in waits.bounces]
            missing += [{"thread_id": office.public_id(desk.address, one)} for one in waits.missing]
            listed_all &= queue.listed_all
            if waits.rest.candidates:
                queues[desk] = waits.rest
        rows.sort(key=lambda row: -row["waiting_days"])
        shown = fitting(rows[:limit], ROOM - sum(len(str(each)) for each in bounces))
        rest = _Waiting(given["view"], queues, rows[shown:])
        more = bool(rest.queues or rest.rows)
        return {
            "threads": rows[:shown],
            "bounces": bounces,
            "days": None if cursor else given.get("days", DEFAULT_DAYS),
            "complete": listed_all and not more,
            "next_cursor": self._cursors.issue(rest) if more else None,
            "missing": missing,
        }

    async def _new(
        self,
        office: Office,
        desks: Sequence[Desk],
        given: Arguments,
        failures: dict[str, MailwardError],
    ) -> Json:
        """The cursor is one bookmark for each account; one that fails keeps the bookmark it had."""
        marks = dict(map(office.split, given.get("cursor", "").split()))
        rows: list[Json] = []
        cursors, complete = [], True
        for desk in desks:
            mark = marks.get(desk) or marks.get(None, "")
            try:
                arrived = await desk.triage.new(
                    given.get("query", ""), given.get("days"), given["limit"], mark
                )
            except MailwardError as error:
                failures[desk.address] = error
            else:
                found = [row_json(office, desk, row) for row, _ in arrived.rows]
                shown = fitting(found, ROOM // len(desks))
                cut = shown < len(found)
                mark = str(arrived.rows[shown - 1][1] if cut else arrived.next)
                rows += found[:shown]
                complete &= arrived.complete and not cut
            cursors.append(office.public_id(desk.address, mark))
        return {
            "threads": rows,
            "complete": complete,
            "next_cursor": " ".join(filter(None, cursors)),
        }

    async def _senders(
        self,
        office: Office,
        desks: Sequence[Desk],
        given: Arguments,
        failures: dict[str, MailwardError],
    ) -> Json:
        senders: list[Json] = []
        total = sampled = others = 0
        counted_all = True
        for desk in desks:
            try:
                census, whole = await desk.triage.senders(
                    given.get("query", ""), given.get("days"), given["limit"]
                )
            except MailwardError as error:
                failures[desk.address] = error
                continue
            account = desk.address if office.several else None
            senders += [
                {
                    "from": one.sender,
                    "count": one.count,
                    "bulk": one.bulk or None,
                    "account": account,
                }
                for one in census.senders
            ]
            total, sampled = total + census.total, sampled + len(census.sample)
            others, counted_all = others + census.others, counted_all and whole
        return {
            "senders": sorted(senders, key=lambda sender: -sender["count"]),
            "count" if counted_all else "count_at_least": total,
            "sampled": sampled,
            "from_others": others,
            "complete": counted_all and others <= 0,
            "note": "Senders come from the sample; each one's count is exact."
            if sampled < total
            else "",
        }
