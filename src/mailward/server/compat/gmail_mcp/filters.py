"""Filters, and the six templates for them."""

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.errors import Invalid
from mailward.features import Feature
from mailward.mail.types import IMPORTANT, INBOX, UNREAD, Criteria, Filter
from mailward.server.call import Call
from mailward.server.compat.gmail_mcp.arguments import identifier, identifiers
from mailward.server.compat.gmail_mcp.organize import relabelling
from mailward.server.compat.gmail_mcp.results import lines, require_done, text
from mailward.server.results import Json
from mailward.server.schema import Arguments, boolean, integer, record, string
from mailward.server.toolset import Effect, Offer, Offered, Tool

_CRITERIA = {
    "from": ("sender", string()),
    "to": ("to", string()),
    "subject": ("subject", string()),
    "query": ("query", string("A Gmail search")),
    "negatedQuery": ("negated_query", string()),
    "hasAttachment": ("has_attachment", boolean()),
    "excludeChats": ("exclude_chats", boolean()),
    "size": ("size", integer("In bytes", minimum=0)),
    "sizeComparison": ("size_comparison", string(enum=["unspecified", "smaller", "larger"])),
}
_TEMPLATE_NEEDS = {
    "fromSender": "senderEmail",
    "withSubject": "subjectText",
    "withAttachments": "",
    "largeEmails": "sizeInBytes",
    "containingText": "searchText",
    "mailingList": "listIdentifier",
}
_WAITS = " One that would hide mail waits for the owner."


def tools(offer: Offer) -> Offered:
    denial = offer.denial(Capability.FILTERS, unfenced=True)
    one = record({"filterId": identifier()}, "filterId")
    criteria = record({key: schema for key, (_, schema) in _CRITERIA.items()})
    action = {
        "addLabelIds": identifiers(),
        "removeLabelIds": identifiers(),
        "forward": string("Always refused"),
    }
    parameters = {
        "senderEmail": string("For fromSender"),
        "subjectText": string("For withSubject"),
        "searchText": string("For containingText"),
        "listIdentifier": string("For mailingList"),
        "sizeInBytes": integer("For largeEmails", minimum=1),
        "labelIds": identifiers("Labels to add"),
        "archive": boolean("For fromSender (false if left out) and mailingList (true)"),
        "markAsRead": boolean("For withSubject", default=False),
        "markImportant": boolean("For containingText", default=False),
    }
    template = {"template": string(enum=list(_TEMPLATE_NEEDS)), "parameters": record(parameters)}
    yield Tool("list_filters", "List the filters.", record({}), Effect.READS, every), denial
    yield Tool("get_filter", "Show one filter.", one, Effect.READS, get_filter), denial
    yield (
        Tool(
            "create_filter",
            f"Make a filter for mail that arrives from now on.{_WAITS}",
            record({"criteria": criteria, "action": record(action)}, "criteria", "action"),
            Effect.ADDS,
            create_filter,
        ),
        denial,
    )
    yield (
        Tool(
            "create_filter_from_template",
            f"Make a filter of a common kind.{_WAITS}",
            record(template, "template", "parameters"),
            Effect.ADDS,
            from_template,
        ),
        denial,
    )
    denial = denial or offer.denial(Capability.FILTERS, Feature.DELETE_FILTER)
    yield Tool("delete_filter", "Delete a filter.", one, Effect.CHANGES, delete_filter), denial


async def every(call: Call, arguments: Arguments) -> CallToolResult:
    rules = [_described(each.rule) for each in await call.services.filters.all()]
    return text("\n\n".join([f"Found {len(rules)} filters:", *rules]))


async def get_filter(call: Call, arguments: Arguments) -> CallToolResult:
    return text(_described(await call.services.filters.get(arguments["filterId"])))


async def delete_filter(call: Call, arguments: Arguments) -> CallToolResult:
    call.job, rule = await call.services.filters.delete(arguments["filterId"])
    return text(f"Filter {rule.id} deleted successfully.")


async def create_filter(call: Call, arguments: Arguments) -> CallToolResult:
    rule = await _create(call, arguments["criteria"], arguments["action"])
    return text(f"Filter created successfully:\n{_described(rule)}")


async def from_template(call: Call, arguments: Arguments) -> CallToolResult:
    template = arguments["template"]
    rule = await _create(call, *_expand(template, arguments["parameters"]))
    return text(f"Filter created successfully:\nTemplate: {template}\n{_described(rule)}")


def _expand(template: str, given: Arguments) -> tuple[Json, Json]:
    needed = _TEMPLATE_NEEDS[template]
    value = given.get(needed)
    if needed and not str(value or "").strip():
        raise Invalid(f"The template {template} needs `parameters.{needed}`.", "Give it.")
    add, remove = list(given.get("labelIds", ())), []
    criteria: Json = {"hasAttachment": True}
    match template:
        case "fromSender":
            criteria, remove = {"from": value}, [INBOX] if given.get("archive") else []
        case "withSubject":
            criteria, remove = {"subject": value}, [UNREAD] if given["markAsRead"] else []
        case "largeEmails":
            criteria = {"size": value, "sizeComparison": "larger"}
        case "containingText":  # Gmail has no way to escape a quotation mark
            criteria = {"query": '"{}"'.format(str(value).replace('"', " ").strip())}
            add += [IMPORTANT] if given["markImportant"] else []
        case "mailingList":
            criteria = {"query": f"list:{value} OR subject:[{value}]"}
            remove = [INBOX] if given.get("archive", True) else []
    return criteria, {"addLabelIds": add, "removeLabelIds": remove}


async def _create(call: Call, given: Arguments, action: Arguments) -> Filter:
    fields = {_CRITERIA[key][0]: value for key, value in given.items()}
    if fields.get("size_comparison") == "unspecified":
        del fields["size_comparison"]
    job = await call.services.filters.create(
        Criteria(**fields), relabelling(action), action.get("forward", "")
    )
    job = await call.await_outcome(call.services, job)
    require_done(call.services, job)
    return await call.services.filters.get(call.services.filters.created(job))


def _described(rule: Filter) -> str:
    def listed(fields: Json) -> str:
        pairs = ((key, "true" if value is True else value) for key, value in fields.items())
        return ", ".join(f"{key}: {value}" for key, value in pairs if value)

    criteria = {key: getattr(rule.criteria, field) for key, (field, _) in _CRITERIA.items()}
    actions = {
        "addLabelIds": ", ".join(rule.add),
        "removeLabelIds": ", ".join(rule.remove),
        "forward": rule.forward,
    }
    return lines({"ID": rule.id, "Criteria": listed(criteria), "Actions": listed(actions)})
