"""search_mail."""

from collections import Counter

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.server.call import Call
from mailward.server.results import UNTRUSTED, Json, fitting, room_beside, success, tidy
from mailward.server.schema import Arguments, integer, record, string
from mailward.server.tools.wording import failures_json, gaps_json, message_row_json, row_json
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.cursors import Cursors, stale_cursor
from mailward.services.multi_account import MergedSearch, readers
from mailward.services.read.summaries import ThreadSummary
from mailward.services.router import AccountRouter

_LIMIT = integer(minimum=1, maximum=100, default=20)


def tools(offer: Offer) -> Offered:
    denial = offer.denial(Capability.READ)
    description = (
        "Find mail, newest first. A row is a thread and its newest message; with rows=messages,"
        " a matching message and the sentence that matched."
    )
    schema = record(
        {
            "query": string("Gmail search syntax"),
            "rows": string(enum=["threads", "messages"]),
            "limit": _LIMIT,
            "cursor": string(),
        }
    )
    yield Tool("search_mail", description, schema, Effect.READS, SearchMail()), denial


class SearchMail:
    def __init__(self) -> None:
        self._cursors: Cursors[MergedSearch] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        router, limit = call.router, arguments["limit"]
        search = await self._start(router, arguments).filled(limit)
        kind = "messages" if search.by_message else "threads"
        missing = _missing(router, search)
        rows = [
            row_json(router, services, row)
            if isinstance(row, ThreadSummary)
            else message_row_json(router, services, row)
            for services, row in search.held[:limit]
        ]
        rows = rows[: fitting(rows, room_beside(missing))]
        result: Json = {kind: rows}
        pages = search.pages.values()
        if rest := search.after(len(rows)):
            total, is_exact = search.total()
            result[f"total_{kind}" if is_exact else f"total_{kind}_at_least"] = total
            result["next_cursor"] = self._cursors.issue(rest)
            result["retry_after"] = search.retry_after or None
            if any(page.recent_unread for page in pages):
                result["note"] = (
                    "Some mail of the last hour is not searched yet; next_cursor goes on."
                )
            elif len(rows) < limit and any(page.stopped_early for page in pages):
                result["note"] = "This page stopped early; next_cursor goes on."
        offsets = (services.searcher.utc_offset(search.query) for services in search.pages)
        result |= {
            "missing": missing,
            "withheld_by_google": sum((Counter(page.omitted) for page in pages), Counter[str]()),
            "time_zone": next(offsets, None),
            "notice": UNTRUSTED if rows else None,
        }
        return success(tidy(result, keep=[kind, "labels"]))

    def _start(self, router: AccountRouter, arguments: Arguments) -> MergedSearch:
        served = readers(router.chosen(arguments.get("account", "")))
        query, by_message = arguments.get("query", ""), arguments.get("rows") == "messages"
        if not arguments.get("cursor"):
            return MergedSearch(query, by_message, dict.fromkeys(served))
        search = self._cursors.redeem(arguments["cursor"])
        if query not in ("", search.query) or (by_message and not search.by_message):
            raise stale_cursor()
        return search


def _missing(router: AccountRouter, search: MergedSearch) -> list[Json]:
    field = "message_id" if search.by_message else "thread_id"
    missing: list[Json] = []
    for services, page in search.pages.items():
        missing += [{field: router.public_id(services.address, one)} for one in page.missing]
    return missing + failures_json(search.failures) + gaps_json(search.pages)
