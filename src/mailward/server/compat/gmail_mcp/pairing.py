"""pair_recipient."""

from functools import partial

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.errors import Invalid
from mailward.server.call import Call
from mailward.server.compat.gmail_mcp.results import as_json, unfinished
from mailward.server.schema import Arguments, record, string
from mailward.server.toolset import Effect, Offer, Offered, Tool


def tools(offer: Offer, seconds: float) -> Offered:
    denial = offer.denial
    arguments = {
        "action": string(enum=["add", "remove", "list"]),
        "email": string("For add and remove", maxLength=512),
    }
    yield (
        Tool(
            "pair_recipient",
            "List or change the paired addresses, the only ones allowed while the owner has pairing"
            " on. Adding one always waits for the owner.",
            record(arguments, "action"),
            Effect.CHANGES,
            partial(pair_recipient, seconds),
        ),
        denial(Capability.DRAFT) and denial(Capability.SEND),
    )


async def pair_recipient(seconds: float, call: Call, arguments: Arguments) -> CallToolResult:
    action, email = arguments["action"], arguments.get("email")
    if action == "list":
        addresses = call.services.pairing.addresses()
        return as_json({"addresses": addresses, "count": len(addresses)})
    if not email:
        raise Invalid(f"`email` is required to {action} an address.", "Give it.")
    if action == "remove":
        address, removed = call.services.pairing.remove(email)
        return as_json({"removed": removed, "address": address})
    address, job = call.services.pairing.add(email, seconds)
    if job is None:
        return as_json({"added": False, "address": address, "note": "It is paired already."})
    if (job := await call.await_outcome(call.services, job)).state != "done":
        error = unfinished(call.services, job, "Not paired")
        error.hint += " The owner can also pair an address with `mailward pair add ADDRESS`."
        raise error
    return as_json({"added": True, "address": address})
