"""unsubscribe."""

from dataclasses import asdict

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.errors import Invalid
from mailward.server.call import Call
from mailward.server.results import success, tidy
from mailward.server.schema import Arguments, record, string, strings
from mailward.server.tools.wording import job_status
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.compose.unsubscribe import MAX_LISTS, ListState
from mailward.services.router import has_mail

_NOTES = {
    "manual": "manual: the owner must open its link, which `mailward review` shows.",
    "failed": "failed: the list did not take it.",
    "none": "none: it offers no way to leave.",
    "spam": "spam: answering would show that the address is read.",
    "unconfirmed": "unconfirmed: it was asked, and gave no clear answer.",
}


def tools(offer: Offer) -> Offered:
    description = "Ask the owner to leave mailing lists. change_id alone gives the state."
    arguments = {"message_ids": strings("One per list", maxItems=MAX_LISTS), "change_id": string()}
    tool = Tool("unsubscribe", description, record(arguments), Effect.SENDS, unsubscribe)
    yield tool, offer.denial(Capability.UNSUBSCRIBE)


async def unsubscribe(call: Call, arguments: Arguments) -> CallToolResult:
    router, ids = call.router, arguments.get("message_ids")
    if bool(ids) == bool(arguments.get("change_id")):
        raise Invalid("Say which lists to leave.", "Give either message_ids or change_id.")
    left_out: list[ListState] = []
    if ids:
        services, own_ids = await router.locate_all(ids, has_mail, arguments.get("account", ""))
        job, left_out = await services.mailing_lists.request(own_ids)
    else:
        services, change_id = router.holder_of(arguments["change_id"], "change")
        job = await services.mailing_lists.resume(change_id)
    job = await call.await_outcome(services, job)
    lists = {each.message_id: each for each in (*left_out, *services.mailing_lists.states(job))}
    notes = [
        note for state, note in _NOTES.items() if state in {one.state for one in lists.values()}
    ]
    result = {
        "change_id": job.id,
        **job_status(services, job, "Call unsubscribe with change_id alone"),
        "lists": [
            asdict(each) | {"message_id": router.tagged(services.address, each.message_id[:100])}
            for each in lists.values()
        ],
        "note": " ".join([*notes, "You can offer a filter for these."]) if notes else "",
    }
    return success(tidy(result))
