"""triage_mail: its four views, put into words."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest

from mcp.types import CallToolResult

from mailward import clock
from mailward.config import Capability, snapshot
from mailward.errors import MailwardError
from mailward.server.call import Call
from mailward.server.results import UNTRUSTED, Json, fitting, room_beside, success, tidy
from mailward.server.schema import Arguments, integer, record, string
from mailward.server.tools.wording import failures_json, gaps_json, row_json
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.account import AccountServices
from mailward.services.cursors import Cursors, stale_cursor
from mailward.services.multi_account import ask_each, readers
from mailward.services.router import AccountRouter
from mailward.services.triage.merged_waits import MergedWaits
from mailward.services.triage.new_mail import Arrived
from mailward.services.triage.senders import SenderCount, SenderStats
from mailward.services.triage.unanswered import Wait
from mailward.services.triage.views import DEFAULT_DAYS

_ROWS = {"needs_reply": 50, "awaiting_reply": 50, "new": 20, "senders": 20}
_POLL_SECONDS = 2


def tools(offer: Offer) -> Offered:
    description = (
        "What needs the owner. needs_reply: others wait for them. awaiting_reply: they wait for"
        " others. new: mail since the last next_cursor, or not yet processed; oldest first."
        " senders: who fills the mailbox."
    )
    arguments = {
        "view": string(enum=list(_ROWS)),
        "days": integer("How far back", minimum=1, maximum=36500),
        "query": string(),
        "limit": integer(minimum=1, maximum=100),
        "cursor": string(),
        "wait_seconds": integer("new: wait for mail", minimum=0, maximum=50),
    }
    tool = Tool("triage_mail", description, record(arguments, "view"), Effect.READS, TriageMail())
    yield tool, offer.denial(Capability.READ)


class TriageMail:
    def __init__(self) -> None:
        self._cursors: Cursors[MergedWaits] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        router, arguments = call.router, {"limit": _ROWS[arguments["view"]], **arguments}
        served = readers(router.chosen(arguments.get("account", "")))
        if arguments["view"] == "new":
            result = await _wait_for_new(router, served, arguments)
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
        missing += failures_json(waits.failures) + (gaps := gaps_json(served))
        errors = [*waits.missing.values(), *waits.failures.values()]
        rows = [_wait_json(router, services, wait) for services, wait in waits.held[:limit]]
        rows = rows[: fitting(rows, room_beside(missing))]
        rest = waits.after(len(rows))
        return {
            "threads": [row for row in rows if "bounce" not in row],
            "bounces": [row for row in rows if "bounce" in row],
            "days": waits.days or DEFAULT_DAYS,
            "complete": not (rest or waits.lost_some or gaps),
            "next_cursor": self._cursors.issue(rest) if rest else None,
            "retry_after": _retry_after(errors),
            "missing": missing,
        }


def _wait_json(router: AccountRouter, services: AccountServices, wait: Wait) -> Json:
    days = max(0, (clock.today() - wait.since).days)
    return row_json(router, services, wait.row) | {"waiting_days": days}


def _retry_after(errors: Iterable[MailwardError]) -> int | None:
    """Return the seconds until the first of these can be tried again."""
    return min((error.retry_after for error in errors if error.retry_after), default=None)


async def _wait_for_new(
    router: AccountRouter, served: Sequence[AccountServices], given: Arguments
) -> Json:
    """Return new mail as soon as there is any. Where lists are costly, look only once more."""
    seconds = given.get("wait_seconds", 0)
    end = clock.now() + seconds
    cheap = all(each.traits.lists_are_cheap for each in served)
    result = await _new(router, served, given)
    while result["complete"] and not result["threads"] and (left := end - clock.now()) > 0:
        await asyncio.sleep(min(left, _POLL_SECONDS if cheap else seconds))
        with snapshot():  # the owner may have narrowed the rules meanwhile
            for each in served:
                each.require_current_fence()
            result = await _new(router, served, {**given, "cursor": result["next_cursor"]})
    return result


async def _new(router: AccountRouter, served: Sequence[AccountServices], given: Arguments) -> Json:
    """Return new mail. The cursor has a part for each account, which stays if that fails."""
    named = map(router.split, given.get("cursor", "").split())
    cursors = {each: each.triage.first_cursor(given.get("days")) for each in served}
    cursors |= {services or served[0]: cursor for services, cursor in named}

    async def arrivals(services: AccountServices) -> Arrived:
        return await services.triage.new(given.get("query", ""), given["limit"], cursors[services])

    answers, failed = await ask_each(served, arrivals)
    failures = {of: one.problem for of, one in answers.items() if one.problem} | dict(failed)
    missing = failures_json(failures) + gaps_json(answers)
    rows = {of: [row_json(router, of, row) for row, _ in one.rows] for of, one in answers.items()}
    shares = _shares(rows, given["limit"], room_beside(missing))
    pages = {of: arrived.first(shares[of]) for of, arrived in answers.items()}
    cursors |= {of: str(page.next) for of, page in pages.items()}
    return {
        "threads": [row for of in rows for row in rows[of][: shares[of]]],
        "complete": not failures and all(page.complete for page in pages.values()),
        "next_cursor": " ".join(router.public_id(of.address, one) for of, one in cursors.items()),
        "retry_after": _retry_after(failures.values()),
        "missing": missing,
    }


def _shares(
    rows: Mapping[AccountServices, Sequence[Json]], limit: int, room: int
) -> Counter[AccountServices]:
    """Return how many rows each account gets. They take turns, so no backlog crowds out another."""
    turns = zip_longest(*([(of, row) for row in its] for of, its in rows.items()))
    dealt = [pair for turn in turns for pair in turn if pair][:limit]
    return Counter(of for of, _ in dealt[: fitting([row for _, row in dealt], room)])


async def _senders(
    router: AccountRouter, served: Sequence[AccountServices], given: Arguments
) -> Json:
    async def stats_of(services: AccountServices) -> tuple[SenderStats, bool]:
        return await services.triage.senders(
            given.get("query", ""), given.get("days"), given["limit"]
        )

    answers, failures = await ask_each(served, stats_of)
    all_stats = {services: stats for services, (stats, _) in answers.items()}
    counted_all = all(whole for _, whole in answers.values()) and not failures
    failures = {of: one.problem for of, one in all_stats.items() if one.problem} | dict(failures)
    deadlines = {services: services.mailing_lists.deadlines() for services in all_stats}
    senders = [
        _sender_json(router, services, sender, deadlines[services])
        for services, stats in all_stats.items()
        for sender in stats.senders
    ]
    senders.sort(key=lambda sender: sender["count"], reverse=True)
    senders = senders[: min(given["limit"], fitting(senders))]
    total = sum(stats.total for stats in all_stats.values())
    sampled = sum(len(stats.sample) for stats in all_stats.values())
    others = total - sum(sender["count"] for sender in senders)
    note = ""
    if not all(stats.exact for stats in all_stats.values()):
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
        "retry_after": _retry_after(failures.values()),
        "missing": failures_json(failures) + gaps_json(answers),
    }


def _sender_json(
    router: AccountRouter,
    services: AccountServices,
    sender: SenderCount,
    deadlines: Mapping[str, float],
) -> Json:
    message = sender.message
    deadline = deadlines.get(message.sender.key) if message.sender else None
    return {
        "from": sender.sender,
        "count": sender.count,
        "bulk": sender.bulk or None,
        "message_id": router.public_id(services.address, message.id),
        "unsubscribe": services.mailing_lists.way_of(message),
        "still_writing": True if deadline and message.received.timestamp() > deadline else None,
        "account": services.address if router.several else None,
    }
