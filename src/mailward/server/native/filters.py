"""list_filters, create_filter and delete_filter."""

from collections.abc import Sequence
from dataclasses import asdict

from mcp.types import CallToolResult

from mailward.desk.cursors import Cursors
from mailward.desk.desk import Desk
from mailward.desk.filters import NamedFilter
from mailward.desk.office import Office
from mailward.desk.selection import Change
from mailward.mail.types import Criteria
from mailward.mailbox.protocol import Feature
from mailward.server.call import Call
from mailward.server.native.offer import Offer, Offered
from mailward.server.native.wording import standing
from mailward.server.results import Json, fitting, success, tidy
from mailward.server.schema import Arguments, array, boolean, integer, record, string, strings
from mailward.server.tools import Effect, Tool
from mailward.settings import Capability

_FORWARDS = "A filter forwards mail to another address. Tell the owner."


def tools(offer: Offer) -> Offered:
    obstacle = offer.obstacle(Capability.FILTERS, unfenced=True)
    description, schema = "The owner's Gmail filters.", record({"cursor": string()})
    yield Tool("list_filters", description, schema, Effect.READS, ListFilters()), obstacle

    description = "Make a filter for future mail. One that hides mail waits for the owner."
    schema = record(
        {
            "from": string(),
            "to": string(),
            "subject": string(),
            "query": string(),
            "has_attachment": boolean(),
            "larger_than": integer("Bytes", minimum=1),
            "actions": array(string(enum=["archive", "read", "star", "trash"])),
            "add_labels": strings(),
            "remove_labels": strings(),
            "forward": string("Always refused"),
        }
    )
    yield Tool("create_filter", description, schema, Effect.STAGES, create_filter), obstacle

    obstacle = offer.obstacle(Capability.FILTERS, Feature.DELETE_FILTER, unfenced=True)
    description, schema = (
        "Delete a filter, with undo.",
        record({"filter_id": string()}, "filter_id"),
    )
    yield Tool("delete_filter", description, schema, Effect.CHANGES, delete_filter), obstacle


class ListFilters:
    def __init__(self) -> None:
        self._cursors: Cursors[Sequence[Json]] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        if cursor := arguments.get("cursor"):
            filters = self._cursors.redeem(cursor)
        else:
            desk = call.office.one(arguments.get("account", ""))
            filters = [_row(call.office, desk, each) for each in await desk.filters.all()]
            filters.sort(key=lambda row: "forward" not in row)
        shown = fitting(filters)
        result = {
            "filters": filters[:shown],
            "warning": _FORWARDS if any("forward" in row for row in filters) else "",
            "next_cursor": self._cursors.issue(filters[shown:]) if filters[shown:] else None,
        }
        return success(tidy(result, keep=["filters"]))


def _row(office: Office, desk: Desk, named: NamedFilter) -> Json:
    criteria = asdict(named.rule.criteria)
    criteria["from"] = criteria.pop("sender")
    row = {
        "filter_id": office.public_id(desk.address, named.rule.id),
        **{name: value for name, value in criteria.items() if value},
        "add_labels": named.add,
        "remove_labels": named.remove,
        "forward": named.rule.forward,
    }
    return tidy(row)


async def create_filter(call: Call, arguments: Arguments) -> CallToolResult:
    desk = call.office.one(arguments.get("account", ""))
    criteria = Criteria(
        sender=arguments.get("from", ""),
        to=arguments.get("to", ""),
        subject=arguments.get("subject", ""),
        query=arguments.get("query", ""),
        has_attachment=arguments.get("has_attachment", False),
        size=arguments.get("larger_than", 0),
        size_comparison="larger" if "larger_than" in arguments else "",
    )
    change = Change(
        actions=arguments.get("actions", ()),
        add_labels=arguments.get("add_labels", ()),
        remove_labels=arguments.get("remove_labels", ()),
    )
    item = await desk.filters.create(criteria, change, arguments.get("forward", ""))
    item = await call.see_through(desk, item)
    result = {
        "change_id": item.id,
        "filter_id": call.office.public_id(desk.address, desk.filters.created(item)),
        **standing(desk, item, "Repeat this call"),
    }
    return success(tidy(result))


async def delete_filter(call: Call, arguments: Arguments) -> CallToolResult:
    account = arguments.get("account", "")
    desk, filter_id = await call.office.locate(arguments["filter_id"], _has_filter, account)
    call.item, rule = await desk.filters.delete(filter_id)
    note = "It forwarded mail, so undo will not bring it back." if rule.forward else ""
    return success(tidy({"change_id": call.item.id, "note": note}))


async def _has_filter(desk: Desk, filter_id: str) -> object:
    return await desk.filters.get(filter_id)
