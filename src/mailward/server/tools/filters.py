"""list_filters, create_filter and delete_filter."""

from collections.abc import Sequence
from dataclasses import asdict

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.features import Feature
from mailward.mail.types import Criteria
from mailward.server.call import Call
from mailward.server.results import Json, fitting, success, tidy
from mailward.server.schema import Arguments, array, boolean, integer, record, string, strings
from mailward.server.tools.wording import job_status
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.account import AccountServices
from mailward.services.cursors import Cursors
from mailward.services.organize.filters import NamedFilter
from mailward.services.organize.selection import Change
from mailward.services.router import AccountRouter

_FORWARDS = "A filter forwards mail to another address. Tell the owner."


def tools(offer: Offer) -> Offered:
    denial = offer.denial(Capability.FILTERS, unfenced=True)
    description, schema = "The owner's Gmail filters.", record({"cursor": string()})
    yield Tool("list_filters", description, schema, Effect.READS, ListFilters()), denial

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
    yield Tool("create_filter", description, schema, Effect.STAGES, create_filter), denial

    denial = offer.denial(Capability.FILTERS, Feature.DELETE_FILTER, unfenced=True)
    description, schema = (
        "Delete a filter, with undo.",
        record({"filter_id": string()}, "filter_id"),
    )
    yield Tool("delete_filter", description, schema, Effect.CHANGES, delete_filter), denial


class ListFilters:
    def __init__(self) -> None:
        self._cursors: Cursors[Sequence[Json]] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        if cursor := arguments.get("cursor"):
            filters = self._cursors.redeem(cursor)
        else:
            services = call.router.one(arguments.get("account", ""))
            filters = [_row(call.router, services, each) for each in await services.filters.all()]
            filters.sort(key=lambda row: "forward" not in row)
        shown = fitting(filters)
        result = {
            "filters": filters[:shown],
            "warning": _FORWARDS if any("forward" in row for row in filters) else "",
            "next_cursor": self._cursors.issue(filters[shown:]) if filters[shown:] else None,
        }
        return success(tidy(result, keep=["filters"]))


def _row(router: AccountRouter, services: AccountServices, named: NamedFilter) -> Json:
    criteria = asdict(named.rule.criteria)
    criteria["from"] = criteria.pop("sender")
    row = {
        "filter_id": router.public_id(services.address, named.rule.id),
        **{name: value for name, value in criteria.items() if value},
        "add_labels": named.add,
        "remove_labels": named.remove,
        "forward": named.rule.forward,
    }
    return tidy(row)


async def create_filter(call: Call, arguments: Arguments) -> CallToolResult:
    services = call.router.one(arguments.get("account", ""))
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
    job = await services.filters.create(criteria, change, arguments.get("forward", ""))
    job = await call.await_outcome(services, job)
    result = {
        "change_id": job.id,
        "filter_id": call.router.public_id(services.address, services.filters.created(job)),
        **job_status(services, job, "Repeat this call"),
    }
    return success(tidy(result))


async def delete_filter(call: Call, arguments: Arguments) -> CallToolResult:
    account = arguments.get("account", "")
    services, filter_id = await call.router.locate(arguments["filter_id"], _has_filter, account)
    call.job, rule = await services.filters.delete(filter_id)
    note = "It forwarded mail, so undo will not bring it back." if rule.forward else ""
    return success(tidy({"change_id": call.job.id, "note": note}))


async def _has_filter(services: AccountServices, filter_id: str) -> object:
    return await services.filters.get(filter_id)
