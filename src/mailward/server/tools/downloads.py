"""download_mail."""

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.errors import Invalid
from mailward.server.call import Call
from mailward.server.results import Json, fitting, room_beside, success, tidy
from mailward.server.schema import Arguments, record, string, strings
from mailward.server.tools.wording import GAPS
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.account import AccountServices
from mailward.services.cursors import Cursors
from mailward.services.read.bulk_downloads import MAX_MESSAGES, Remaining
from mailward.services.read.downloads import FORMATS
from mailward.services.router import AccountRouter, has_message
from mailward.view.files import SKIPPED

_SELECTORS = ("message_id", "message_ids", "query")
_MAX_ECHOES = 50


def tools(offer: Offer) -> Offered:
    description = (
        "Save attachments (all, by default), or messages in a format, to the owner's folder."
        " With message_ids or query, files are named by date and sender, and indexed."
    )
    arguments = {
        "message_id": string(),
        "attachment_ids": strings("With message_id"),
        "message_ids": strings(maxItems=MAX_MESSAGES),
        "query": string(),
        "format": string(enum=list(FORMATS)),
        "cursor": string(),
    }
    tool = Tool("download_mail", description, record(arguments), Effect.ADDS, DownloadMail())
    yield tool, offer.denial(Capability.DOWNLOAD)


class DownloadMail:
    def __init__(self) -> None:
        self._cursors: Cursors[tuple[str, Remaining]] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        router = call.router
        given = [name for name in _SELECTORS if arguments.get(name)]
        if cursor := arguments.get("cursor"):
            address, start = self._cursors.redeem(cursor)
            services = router.one(address)
        elif given == ["message_id"]:
            return success(tidy(await _one_message(router, arguments), keep=["paths"]))
        elif len(given) == 1 and not arguments.get("attachment_ids"):
            services, start = await _chosen(router, arguments)
        else:
            raise Invalid(
                "Say what to save.",
                "Give one of message_id, message_ids and query; attachment_ids needs message_id.",
            )
        return success(tidy(await self._collect(call, services, start), keep=["paths"]))

    async def _collect(self, call: Call, services: AccountServices, start: Remaining) -> Json:
        got = await services.bulk_downloads.collect(start, call.context.session.report_progress)
        call.saved_from = [call.router.public_id(services.address, each) for each in got.sources]
        paths = [str(path) for path in got.paths]
        skipped = [
            {"message_id": call.router.public_id(services.address, of), "name": name, "why": why}
            for of, name, why in got.skipped
        ]
        missing = [each[:100] for each in got.missing[:_MAX_ECHOES]]
        shown = fitting(skipped, room_beside(paths, missing))
        notes = [
            got.problem.message if got.problem else "" if start.ids else "Nothing matches.",
            GAPS if services.has_gaps else "",
        ]
        return {
            "paths": paths,
            "index": got.index and str(got.index),
            "already_saved": got.already_saved or None,
            "logos_skipped": got.logos or None,
            "skipped": skipped[:shown],
            "more_skipped": len(skipped[shown:]) or None,
            "missing": missing,
            "more_missing": len(got.missing) - len(missing) or None,
            "next_cursor": got.rest and self._cursors.issue((services.address, got.rest)),
            "retry_after": (got.problem and got.problem.retry_after) or None,
            "note": " ".join(filter(None, notes)),
        }


async def _chosen(router: AccountRouter, given: Arguments) -> tuple[AccountServices, Remaining]:
    account, form = given.get("account", ""), given.get("format", "")
    if given.get("message_ids"):
        services, ids = await router.locate_all(given["message_ids"], has_message, account)
    else:
        services = router.one(account)
        ids = await services.bulk_downloads.matching(given["query"], form)
    return services, Remaining(list(dict.fromkeys(ids)), form)


async def _one_message(router: AccountRouter, arguments: Arguments) -> Json:
    services, message_id = await router.locate(
        arguments["message_id"], has_message, arguments.get("account", "")
    )
    wanted = [router.split(each) for each in arguments.get("attachment_ids", ())]
    if any(holder not in (None, services) for holder, _ in wanted):
        raise Invalid("An attachment belongs to another account.", "Save each message's own.")
    paths, skipped = await services.downloads.download(
        message_id, [each for _, each in wanted], arguments.get("format", "")
    )
    return {"paths": [*map(str, paths)], "skipped": skipped, "note": SKIPPED if skipped else ""}
