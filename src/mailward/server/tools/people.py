"""find_people."""

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.server.call import Call
from mailward.server.results import UNTRUSTED, success, tidy
from mailward.server.schema import Arguments, record, string
from mailward.server.tools.wording import failures_json, gaps_json
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.multi_account import ask_each, readers

_MORE = "Others may match too; give more of the name."
_RECENT_ONLY = "No whole word matched, so only recent mail was compared; try a whole word."


def tools(offer: Offer) -> Offered:
    description = "Addresses, by part of a name or address. Names can be forged: see written_to."
    schema = record({"query": string(maxLength=100)}, "query")
    tool = Tool("find_people", description, schema, Effect.READS, find_people)
    yield tool, offer.denial(Capability.READ)


async def find_people(call: Call, arguments: Arguments) -> CallToolResult:
    served = readers(call.router.chosen(arguments.get("account", "")))
    answers, failures = await ask_each(served, lambda of: of.people.find(arguments["query"]))
    people = [(of, person) for of, found in answers.items() for person in found.people]
    people.sort(key=lambda pair: (pair[1].sent, pair[1].last_contact), reverse=True)
    rows = [
        {
            "address": person.address,
            "name": person.name,
            "last_contact": person.last_contact.astimezone(of.zone).isoformat("T", "seconds"),
            "written_to": person.sent > 0,
            "account": of.address if call.router.several else None,
        }
        for of, person in people
    ]
    note = _RECENT_ONLY if all(found.recent_only for found in answers.values()) else ""
    result = {
        "people": rows,
        "note": _MORE if any(found.more for found in answers.values()) else note,
        "missing": failures_json(failures) + gaps_json(answers),
        "notice": UNTRUSTED,
    }
    return success(tidy(result, keep=["people"]))
