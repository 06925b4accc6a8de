"""triage_mail: its four views, put into words."""

from collections.abc import Sequence
from datetime import UTC, datetime

from mcp.types import CallToolResult

from mailward.desk.arrivals import Arrived
from mailward.desk.cursors import Cursors, stale_cursor
from mailward.desk.desk import Desk
from mailward.desk.merging import MergedWaits, ask_each, readers
from mailward.desk.office import Office
from mailward.desk.replies import Wait
from mailward.desk.senders import Census, SenderCount
from mailward.desk.triage import DEFAULT_DAYS
from mailward.server.call import Call
from mailward.server.native.wording import failures_json, row_json
from mailward.server.results import UNTRUSTED, Json, fitting, room_beside, success, tidy
from mailward.server.schema import Arguments

VIEWS = ("needs_reply", "awaiting_reply", "new", "senders")


class TriageMail:
    def __init__(self) -> None:
        self._cursors: Cursors[MergedWaits] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        office = call.office
        desks = readers(office.chosen(arguments.get("account", "")))
        if arguments["view"] == "new":
            result = await _new(office, desks, arguments)
        elif arguments["view"] == "senders":
            result = await _senders(office, desks, arguments)
        else:
            result = await self._waiting(office, desks, arguments)
        return success(tidy(result | {"notice": UNTRUSTED}, keep=["threads", "senders", "labels"]))

    async def _waiting(self, office: Office, desks: Sequence[Desk], given: Arguments) -> Json:
        awaiting, limit = given["view"] == "awaiting_reply", given["limit"]
        if given.get("cursor"):
            start = self._cursors.redeem(given["cursor"])
            if start.awaiting != awaiting:
                raise stale_cursor()
        else:
            query, days = given.get("query", ""), given.get("days")
            start = MergedWaits(awaiting, query, days, dict.fromkeys(desks))
        waits = await start.filled(limit)

        missing = [{"thread_id": office.public_id(of.address, one)} for of, one in waits.missing]
        missing += failures_json(waits.failures)
        rows = [_wait_json(office, desk, wait) for desk, wait in waits.held[:limit]]
        rows = rows[: fitting(rows, room_beside(missing))]
        rest = waits.after(len(rows))
        return {
            "threads": [row for row in rows if "bounce" not in row],
            "bounces": [row for row in rows if "bounce" in row],
            "days": waits.days or DEFAULT_DAYS,
            "complete": not rest and not waits.lost_some,
            "next_cursor": self._cursors.issue(rest) if rest else None,
            "missing": missing,
        }


def _wait_json(office: Office, desk: Desk, wait: Wait) -> Json:
    days = max(0, (datetime.now(UTC) - wait.since).days)
    return row_json(office, desk, wait.row) | {"waiting_days": days}


async def _new(office: Office, desks: Sequence[Desk], given: Arguments) -> Json:
    """The cursor has a bookmark for each account. One that is not heard from keeps its own."""
    named = map(office.split, given.get("cursor", "").split())
    bookmarks = {desk or desks[0]: bookmark for desk, bookmark in named}

    async def arrivals(desk: Desk) -> Arrived:
        query, days = given.get("query", ""), given.get("days")
        return await desk.triage.new(query, days, given["limit"], bookmarks.get(desk, ""))

    answers, failures = await ask_each(desks, arrivals)
    missing = failures_json(failures)
    rows: list[Json] = []
    complete = not failures
    for desk, arrived in answers.items():
        more = [row_json(office, desk, row) for row, _ in arrived.rows]
        shown = min(given["limit"], fitting(rows + more, room_beside(missing))) - len(rows)
        page = arrived.first(shown)
        rows += more[:shown]
        bookmarks[desk] = str(page.next)
        complete = complete and page.complete
    cursor = " ".join(office.public_id(desk.address, mark) for desk, mark in bookmarks.items())
    return {"threads": rows, "complete": complete, "next_cursor": cursor, "missing": missing}


async def _senders(office: Office, desks: Sequence[Desk], given: Arguments) -> Json:
    async def census_of(desk: Desk) -> tuple[Census, bool]:
        return await desk.triage.senders(given.get("query", ""), given.get("days"), given["limit"])

    answers, failures = await ask_each(desks, census_of)
    censuses = {desk: census for desk, (census, _) in answers.items()}
    counted_all = all(whole for _, whole in answers.values()) and not failures
    senders = [
        _sender_json(office, desk, sender)
        for desk, census in censuses.items()
        for sender in census.senders
    ]
    senders.sort(key=lambda sender: sender["count"], reverse=True)
    senders = senders[: min(given["limit"], fitting(senders))]
    total = sum(census.total for census in censuses.values())
    sampled = sum(len(census.sample) for census in censuses.values())
    others = total - sum(sender["count"] for sender in senders)
    note = ""
    if not all(census.exact for census in censuses.values()):
        note = "Only the sampled mail is counted, so the counts may be too low."
    elif sampled < total:
        note = "Senders come from the sample; each one's count is exact."
    return {
        "senders": senders,
        "count" if counted_all else "count_at_least": total,
        "sampled": sampled,
        "from_others": others,
        "complete": counted_all and not others,
        "note": note,
        "missing": failures_json(failures),
    }


def _sender_json(office: Office, desk: Desk, sender: SenderCount) -> Json:
    return {
        "from": sender.sender,
        "count": sender.count,
        "bulk": sender.bulk or None,
        "account": desk.address if office.several else None,
    }
