"""organize_mail, undo_change, labels, filters and deletion."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from mcp.types import CallToolResult

from mailward.desk.colors import NAMED
from mailward.desk.cursors import Cursors
from mailward.desk.desk import Desk
from mailward.desk.filters import NamedFilter
from mailward.desk.office import Office, has_message, has_thread
from mailward.desk.organizing import Plan
from mailward.desk.selection import ACTIONS, Change
from mailward.errors import Invalid
from mailward.mail.types import Criteria
from mailward.mailbox.protocol import Feature
from mailward.server.call import Call
from mailward.server.native.offer import Offer, Offered
from mailward.server.native.wording import date_of, ids_of, standing
from mailward.server.results import UNTRUSTED, Json, fitting, success, tidy
from mailward.server.schema import (
    Arguments,
    Schema,
    array,
    boolean,
    integer,
    record,
    string,
    strings,
)
from mailward.server.tools import Effect, Tool
from mailward.settings import Capability
from mailward.store.records import Item, Phase

_SAMPLES = 5


def _doing(actions: Sequence[str]) -> dict[str, Schema]:
    return {
        "actions": array(string(enum=list(actions))),
        "add_labels": strings(),
        "remove_labels": strings(),
    }


def tools(offer: Offer) -> Offered:
    no_trash = offer.obstacle(Capability.ORGANIZE, Feature.TRASH)
    actions = [each for each in ACTIONS if not (no_trash and each in ("trash", "spam"))]
    change = {
        "message_ids": strings(),
        "thread_ids": strings(),
        "query": string(),
        **_doing(actions),
        "spare": boolean("With query: leave starred and answered mail"),
    }
    description = (
        "Label, archive or mark mail, chosen by one of message_ids, thread_ids and query, with"
        " undo. Labels go by name, and are made when missing. `changes` does different things in"
        " one call. dry_run previews; change_id alone then applies exactly that, or asks after a"
        " change. Big changes wait for the owner."
    )
    schema = record(
        {**change, "changes": array(record(change)), "dry_run": boolean(), "change_id": string()}
    )
    yield (
        Tool("organize_mail", description, schema, Effect.CHANGES, organize_mail),
        offer.obstacle(Capability.ORGANIZE),
    )
    description = "Take a change back. What the owner has changed since is skipped."
    yield (
        Tool(
            "undo_change",
            description,
            record({"change_id": string()}, "change_id"),
            Effect.CHANGES,
            undo_change,
        ),
        offer.any_of(Capability.DRAFT, Capability.ORGANIZE, Capability.FILTERS),
    )
    label = {"name": string(), "new_name": string(), "color": string(", ".join(NAMED))}
    description = "Make, rename or colour a label. A / nests it."
    yield (
        Tool("save_label", description, record(label, "name"), Effect.STAGES, save_label),
        offer.obstacle(Capability.ORGANIZE, Feature.EDIT_LABEL),
    )
    yield from _filter_tools(offer)
    description = (
        "Ask the owner to delete messages, or a label, for good. Nothing undoes it: prefer trash."
    )
    schema = record(
        {"message_ids": strings(), "label": string(), "change_id": string("Asks after one")}
    )
    yield (
        Tool("delete_forever", description, schema, Effect.CHANGES, delete_forever),
        offer.obstacle(Capability.DELETE),
    )


def _filter_tools(offer: Offer) -> Offered:
    obstacle = offer.obstacle(Capability.FILTERS, unfenced=True)
    schema = record({"cursor": string()})
    yield (
        Tool("list_filters", "The owner's Gmail filters.", schema, Effect.READS, ListFilters()),
        obstacle,
    )
    criteria = {name: string() for name in ("from", "to", "subject", "query")}
    schema = record(
        {
            **criteria,
            "has_attachment": boolean(),
            "larger_than": integer("Bytes", minimum=1),
            **_doing(["archive", "read", "star", "trash"]),
            "forward": string("Always refused"),
        }
    )
    description = "Make a filter for future mail. One that hides mail waits for the owner."
    yield Tool("create_filter", description, schema, Effect.STAGES, create_filter), obstacle
    schema = record({"filter_id": string()}, "filter_id")
    yield (
        Tool("delete_filter", "Delete a filter, with undo.", schema, Effect.CHANGES, delete_filter),
        offer.obstacle(Capability.FILTERS, Feature.DELETE_FILTER, unfenced=True),
    )


async def _read_changes(
    office: Office, given: Sequence[Arguments], account: str
) -> tuple[Desk, list[Change]]:
    desks: set[Desk] = set()
    changes = []
    for fields in given:
        change = Change(**fields)
        for key, probe in (("message_ids", has_message), ("thread_ids", has_thread)):
            if fields.get(key):
                located = await office.locate_all(fields[key], probe, account)
                desks |= set(located)
                change = replace(change, **{key: next(iter(located.values()))})  # type: ignore[arg-type]
        changes.append(change)
    if len(desks) > 1:
        raise Invalid("These ids belong to different accounts.", "Make one call for each account.")
    return next(iter(desks), None) or office.one(account), changes


async def organize_mail(call: Call, arguments: Arguments) -> CallToolResult:
    given = dict(arguments)
    account, dry_run = given.pop("account", ""), given.pop("dry_run", False)
    for alone in ("change_id", "changes"):
        if alone in given and len(given) > 1:
            raise Invalid(f"`{alone}` stands alone.", "Leave out the other arguments.")
    preview: Json = {}
    if "change_id" in given:
        desk, change_id = call.office.holder_of(given["change_id"], "change")
        item = desk.organizing.get(change_id)
    else:
        desk, changes = await _read_changes(call.office, given.get("changes", [given]), account)
        plan = await desk.organizing.plan(changes, preview=dry_run)
        item, preview = plan.item, _preview(call.office, desk, plan)
    call.item = item
    if not (dry_run or preview):
        item = await call.see_through(desk, desk.approvals.request(item))
    return success(tidy(_change(call.office, desk, item) | preview))


def _change(office: Office, desk: Desk, item: Item) -> Json:
    facts, public = item.facts, ids_of(office, desk)
    unchanged = facts["count"] - facts["changed"] if item.state == "done" else 0
    return {
        "change_id": item.id,
        **standing(desk, item, "Call organize_mail with change_id alone"),
        "changed": facts["changed"],
        "count": facts["count"],
        "unchanged" if facts.get("all_exist") else "unchanged_or_missing": unchanged or None,
        "missing": [public(each[:100]) for each in facts.get("not_found", ())],
        "spared": facts.get("spared"),
        "google_quota": dict(desk.work.directory.quota(facts["count"])) if item.undecided else None,
    }


def _preview(office: Office, desk: Desk, plan: Plan) -> Json:
    if not (census := plan.census):
        return {}
    counted = "count" if census.exact else "in_sample"
    step = max(1, len(census.sample) // _SAMPLES)
    return {
        "dry_run": True,
        "top_senders": [{"from": each.sender, counted: each.count} for each in census.senders],
        "sampled": len(census.sample),
        "samples": [
            {
                "message_id": office.public_id(desk.address, each.source.id),
                "from": str(each.sender or ""),
                "subject": each.subject,
                "date": date_of(desk, each),
            }
            for each in census.sample[::step][:_SAMPLES]
        ],
        "notice": UNTRUSTED,
    }


async def undo_change(call: Call, arguments: Arguments) -> CallToolResult:
    desk, change_id = call.office.holder_of(arguments["change_id"], "change")
    undone = await desk.undo.undo(change_id)
    changed, result = undone.changed, {"state": "done", "note": undone.note}
    if undone.restoring:
        item = await call.see_through(desk, undone.restoring)
        changed, result = item.facts["changed"], standing(desk, item, "Call undo_change again")
        if item.phase is not Phase.CLOSED:
            return success(
                tidy({"changed": changed, "skipped": undone.total - item.facts["count"], **result})
            )
    return success(tidy({"changed": changed, "skipped": undone.total - changed, **result}))


async def save_label(call: Call, arguments: Arguments) -> CallToolResult:
    desk = call.office.one(arguments.get("account", ""))
    call.item, label = await desk.labels.save(
        arguments["name"], arguments.get("new_name", ""), arguments.get("color", "")
    )
    return success(
        tidy(
            {"change_id": call.item.id, "name": label.name, "color": label.color and label.color[0]}
        )
    )


class ListFilters:
    def __init__(self) -> None:
        self._cursors: Cursors[Sequence[Json]] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        if cursor := arguments.get("cursor"):
            filters = self._cursors.redeem(cursor)
        else:
            desk = call.office.one(arguments.get("account", ""))
            filters = [self._row(call.office, desk, each) for each in await desk.filters.all()]
            filters.sort(key=lambda row: "forward" not in row)
        shown = fitting(filters)
        forwards = any("forward" in row for row in filters)
        result = {
            "filters": filters[:shown],
            "warning": "A filter forwards mail to another address. Tell the owner."
            if forwards
            else "",
            "next_cursor": self._cursors.issue(filters[shown:]) if filters[shown:] else None,
        }
        return success(tidy(result, keep=["filters"]))

    def _row(self, office: Office, desk: Desk, named: NamedFilter) -> Json:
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
    change = Change(**{name: arguments.get(name, ()) for name in _doing(())})
    item = await call.see_through(
        desk, await desk.filters.create(criteria, change, arguments.get("forward", ""))
    )
    result = {
        "change_id": item.id,
        "filter_id": call.office.public_id(desk.address, desk.filters.created(item)),
        **standing(desk, item, "Repeat this call"),
    }
    return success(tidy(result))


async def delete_filter(call: Call, arguments: Arguments) -> CallToolResult:
    desk, filter_id = await call.office.locate(
        arguments["filter_id"],
        lambda one, own_id: one.filters.get(own_id),
        arguments.get("account", ""),
    )
    call.item, rule = await desk.filters.delete(filter_id)
    note = "It forwarded mail, so undo will not bring it back." if rule.forward else ""
    return success(tidy({"change_id": call.item.id, "note": note}))


async def delete_forever(call: Call, arguments: Arguments) -> CallToolResult:
    office, account = call.office, arguments.get("account", "")
    if sum(bool(arguments.get(key)) for key in ("message_ids", "label", "change_id")) != 1:
        raise Invalid(
            "Say what to delete.", "Give exactly one of message_ids, label and change_id."
        )
    if arguments.get("change_id"):
        desk, change_id = office.holder_of(arguments["change_id"], "change")
        item = desk.deletion.resume(change_id)
    elif arguments.get("label"):
        desk = office.one(account)
        item = await desk.deletion.label(arguments["label"])
    else:
        desk, (change,) = await _read_changes(
            office, [{"message_ids": arguments["message_ids"]}], account
        )
        item = await desk.deletion.messages(change.message_ids or ())
    item = await call.see_through(desk, item)
    result = {
        "change_id": item.id,
        **standing(desk, item, "Call delete_forever with change_id alone"),
        "changed": item.facts["count"] if item.state == "done" else 0,
        "missing": [
            office.public_id(desk.address, one[:100]) for one in item.facts.get("not_found", ())
        ],
    }
    return success(tidy(result))
