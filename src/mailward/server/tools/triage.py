"""triage_mail: its four views, put into words."""

from collections.abc import Sequence

from mcp.types import CallToolResult

from mailward import clock
from mailward.server.call import Call
from mailward.server.results import UNTRUSTED, Json, fitting, room_beside, success, tidy
from mailward.server.schema import Arguments
from mailward.server.tools.wording import failures_json, row_json
from mailward.services.account import AccountServices
from mailward.services.cursors import Cursors, stale_cursor
from mailward.services.merging import MergedWaits, ask_each, readers
from mailward.services.router import AccountRouter
from mailward.services.triage.new_mail import Arrived
from mailward.services.triage.senders import SenderCount, SenderStats
from mailward.services.triage.unanswered import Wait
from mailward.services.triage.views import DEFAULT_DAYS

VIEWS = ("needs_reply", "awaiting_reply", "new", "senders")


class TriageMail:
    def __init__(self) -> None:
        self._cursors: Cursors[MergedWaits] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        router = call.router
        served = readers(router.chosen(arguments.get("account", "")))
        if arguments["view"] == "new":
            result = await _new(router, served, arguments)
        elif arguments["view"] == "senders":
            result = await _senders(router, served, arguments)
        else:
            result = await self._waiting(router, served, arguments)
        return success(tidy(result | {"notice": UNTRUSTED}, keep=["threads", "senders", "labels"]))

    async def _waiting(
        self, router: AccountRouter, served: Sequence[AccountServices], given: Arguments
    ) -> Json:
        awaiting, limit = given["view"] == "awaiting_reply", given["limit"]
        if given.get("cursor"):
            start = self._cursors.redeem(given["cursor"])
            if start.awaiting != awaiting:
                raise stale_cursor()
        else:
            query, days = given.get("query", ""), given.get("days")
            start = MergedWaits(awaiting, query, days, dict.fromkeys(served))
        waits = await start.filled(limit)

        missing = [{"thread_id": router.public_id(of.address, one)} for of, one in waits.missing]
        missing += failures_json(waits.failures)
        rows = [_wait_json(router, services, wait) for services, wait in waits.held[:limit]]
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


def _wait_json(router: AccountRouter, services: AccountServices, wait: Wait) -> Json:
    days = max(0, (clock.today() - wait.since).days)
    return row_json(router, services, wait.row) | {"waiting_days": days}


async def _new(router: AccountRouter, served: Sequence[AccountServices], given: Arguments) -> Json:
    """The cursor has a bookmark for each account. One that is not heard from keeps its own."""
    named = map(router.split, given.get("cursor", "").split())
    bookmarks = {services or served[0]: bookmark for services, bookmark in named}

    async def arrivals(services: AccountServices) -> Arrived:
        query, days = given.get("query", ""), given.get("days")
        return await services.triage.new(query, days, given["limit"], bookmarks.get(services, ""))

    answers, failures = await ask_each(served, arrivals)
    missing = failures_json(failures)
    rows: list[Json] = []
    complete = not failures
    for services, arrived in answers.items():
        more = [row_json(router, services, row) for row, _ in arrived.rows]
        shown = min(given["limit"], fitting(rows + more, room_beside(missing))) - len(rows)
        page = arrived.first(shown)
        rows += more[:shown]
        bookmarks[services] = str(page.next)
        complete = complete and page.complete
    cursor = " ".join(
        router.public_id(services.address, mark) for services, mark in bookmarks.items()
    )
    return {"threads": rows, "complete": complete, "next_cursor": cursor, "missing": missing}


async def _senders(
    router: AccountRouter, served: Sequence[AccountServices], given: Arguments
) -> Json:
    async def census_of(services: AccountServices) -> tuple[SenderStats, bool]:
        return await services.triage.senders(
            given.get("query", ""), given.get("days"), given["limit"]
        )

    answers, failures = await ask_each(served, census_of)
    censuses = {services: census for services, (census, _) in answers.items()}
    counted_all = all(whole for _, whole in answers.values()) and not failures
    senders = [
        _sender_json(router, services, sender)
        for services, census in censuses.items()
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


def _sender_json(router: AccountRouter, services: AccountServices, sender: SenderCount) -> Json:
    return {
        "from": sender.sender,
        "count": sender.count,
        "bulk": sender.bulk or None,
        "account": services.address if router.several else None,
    }
