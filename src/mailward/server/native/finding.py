"""search_mail, and the listing of it and triage_mail."""

from collections import Counter

from mcp.types import CallToolResult

from mailward.desk.cursors import Cursors, stale_cursor
from mailward.desk.merging import MergedSearch, readers
from mailward.desk.office import Office
from mailward.server.call import Call
from mailward.server.native.offer import Offer, Offered
from mailward.server.native.triage import VIEWS, TriageMail
from mailward.server.native.wording import failures_json, row_json
from mailward.server.results import UNTRUSTED, Json, fitting, room_beside, success, tidy
from mailward.server.schema import Arguments, integer, record, string
from mailward.server.tools import Effect, Tool
from mailward.settings import Capability

_LIMIT = integer(minimum=1, maximum=100, default=20)


def tools(offer: Offer) -> Offered:
    obstacle = offer.obstacle(Capability.READ)
    description = "Find threads, newest first: one row each, with its newest message."
    schema = record({"query": string("Gmail search syntax"), "limit": _LIMIT, "cursor": string()})
    yield Tool("search_mail", description, schema, Effect.READS, SearchMail()), obstacle

    description = (
        "What needs the owner. needs_reply: others wait for them. awaiting_reply: they wait for"
        " others. new: mail since the last next_cursor, or not yet processed; oldest first."
        " senders: who fills the mailbox."
    )
    arguments = {
        "view": string(enum=list(VIEWS)),
        "days": integer("How far back", minimum=1, maximum=36500),
        "query": string(),
        "limit": _LIMIT,
        "cursor": string(),
    }
    schema = record(arguments, "view")
    yield Tool("triage_mail", description, schema, Effect.READS, TriageMail()), obstacle


class SearchMail:
    def __init__(self) -> None:
        self._cursors: Cursors[MergedSearch] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        office, limit = call.office, arguments["limit"]
        search = await self._start(office, arguments).filled(limit)
        missing = _missing(office, search)
        rows = [row_json(office, desk, row) for desk, row in search.held[:limit]]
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

    def _start(self, office: Office, arguments: Arguments) -> MergedSearch:
        desks = readers(office.chosen(arguments.get("account", "")))
        if not arguments.get("cursor"):
            return MergedSearch(arguments.get("query", ""), dict.fromkeys(desks))
        search = self._cursors.redeem(arguments["cursor"])
        if arguments.get("query") and arguments["query"] != search.query:
            raise stale_cursor()
        return search


def _missing(office: Office, search: MergedSearch) -> list[Json]:
    missing: list[Json] = []
    for desk, page in search.pages.items():
        missing += [{"thread_id": office.public_id(desk.address, one)} for one in page.missing]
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
