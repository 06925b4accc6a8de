"""reveal_secret."""

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.errors import Conflict
from mailward.server.call import Call
from mailward.server.results import fitting, success, tidy
from mailward.server.schema import Arguments, record, string
from mailward.server.tools.wording import job_status
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.router import has_mail

_NO_SECRET = "Its text has no secret. read_attachment now gives its files unmasked."


def tools(offer: Offer) -> Offered:
    description = "Ask the owner for a message's masked code or link. Repeat to collect it, once."
    schema = record({"message_id": string()}, "message_id")
    tool = Tool("reveal_secret", description, schema, Effect.READS, reveal_secret)
    yield tool, offer.denial(Capability.READ) or ("" if offer.masks else "Nothing is masked here.")


async def reveal_secret(call: Call, arguments: Arguments) -> CallToolResult:
    services, message_id = await call.router.locate(
        arguments["message_id"], has_mail, arguments.get("account", "")
    )
    job = await call.await_outcome(services, await services.reveals.request(message_id))
    result = job_status(services, job, "Repeat this call") | {"reasons": None}
    if job.undecided:
        result["hint"] = f"{result['hint']} Then repeat this call."
    if (secrets := await services.reveals.collect(job)) is not None:
        result |= {"secrets": secrets[: fitting(secrets)], "note": "" if secrets else _NO_SECRET}
    elif job.state == "done":
        raise Conflict("Another call has collected this answer.", "Ask again if it is needed.")
    return success(tidy(result, keep=["secrets"]))
