"""search_mail."""

from collections import Counter

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.server.call import Call
from mailward.server.results import UNTRUSTED, Json, fitting, room_beside, success, tidy
from mailward.server.schema import Arguments, integer, record, string
from mailward.server.tools.offer import Offer, Offered
from mailward.server.tools.wording import failures_json, row_json
from mailward.server.toolset import Effect, Tool
from mailward.services.cursors import Cursors, stale_cursor
from mailward.services.merging import MergedSearch, readers
from mailward.services.router import AccountRouter

_LIMIT = integer(minimum=1, maximum=100, default=20)


def tools(offer: Offer) -> Offered:
    denial = offer.denial(Capability.READ)
    description = "Find threads, newest first: one row each, with its newest message."
    schema = record({"query": string("Gmail search syntax"), "limit": _LIMIT, "cursor": string()})
    yield Tool("search_mail", description, schema, Effect.READS, SearchMail()), denial


class SearchMail:
    def __init__(self) -> None:
        self._cursors: Cursors[MergedSearch] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        router, limit = call.router, arguments["limit"]
        search = await self._start(router, arguments).filled(limit)
        missing = _missing(router, search)
        rows = [row_json(router, services, row) for services, row in search.held[:limit]]
        rows = rows[: fitting(rows, room_beside(missing))]
        result: Json = {"threads": rows}
        if rest := search.after(len(rows)):
            total, is_exact = search.total()
            result["total_threads" if is_exact else "total_threads_at_least"] = total
            result["next_cursor"] = self._cursors.issue(rest)
        pages = search.pages.values()
        result |= {
            "missing": missing,
            "withheld_by_google": sum((Counter(page.omitted) for page in pages), Counter[str]()),
            "time_zone": next((page.utc_offset for page in pages), None),
            "note": _note(search),
            "notice": UNTRUSTED if rows else None,
        }
        return success(tidy(result, keep=["threads", "labels"]))

    def _start(self, router: AccountRouter, arguments: Arguments) -> MergedSearch:
        served = readers(router.chosen(arguments.get("account", "")))
        if not arguments.get("cursor"):
            return MergedSearch(arguments.get("query", ""), dict.fromkeys(served))
        search = self._cursors.redeem(arguments["cursor"])
        if arguments.get("query") and arguments["query"] != search.query:
            raise stale_cursor()
        return search


def _missing(router: AccountRouter, search: MergedSearch) -> list[Json]:
    missing: list[Json] = []
    for services, page in search.pages.items():
        missing += [{"thread_id": router.public_id(services.address, one)} for one in page.missing]
    if unchecked := sum(page.unchecked for page in search.pages.values()):
        missing.append({"unfetched_threads": unchecked, "hint": "Search again in a minute."})
    return missing + failures_json(search.failures)


def _note(search: MergedSearch) -> str:
    pages = search.pages.values()
    if any(page.stopped_early for page in pages):
        return "This page stopped early; next_cursor goes on."
    if any(page.skips_code_mail for page in pages):
        return "Text never matches mail with a masked code; from: does."
    return ""
