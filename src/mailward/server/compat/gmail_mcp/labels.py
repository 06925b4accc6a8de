"""Listing, making, changing and deleting labels."""

from contextlib import suppress

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.errors import Conflict, NotFound
from mailward.features import Feature
from mailward.jobs.kinds import JobKind
from mailward.mail.types import Label
from mailward.policy.capabilities import LABELS
from mailward.server.call import Call
from mailward.server.compat.gmail_mcp.arguments import choice, identifier, own_id, public_id
from mailward.server.compat.gmail_mcp.results import follow, lines, require_done, text
from mailward.server.schema import Arguments, record, string
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.account import AccountServices
from mailward.services.requests import Staged

_VISIBILITY = {
    "labelListVisibility": ("labelShow", "labelShowIfUnread", "labelHide"),
    "messageListVisibility": ("show", "hide"),
}


def tools(offer: Offer) -> Offered:
    denial = offer.denial
    no_changes = denial(Capability.ORGANIZE, scope=LABELS)
    shown = {key: choice(*values) for key, values in _VISIBILITY.items()}
    new = record({"name": string("A / nests it"), **shown}, "name")
    edits = {key: string(enum=list(values)) for key, values in _VISIBILITY.items()}
    yield (
        Tool(
            "list_email_labels",
            "List the labels with their ids.",
            record({}),
            Effect.READS,
            list_email_labels,
        ),
        denial(Capability.READ) and no_changes,
    )
    description = "Make a label. A name that is taken is an error."
    yield Tool("create_label", description, new, Effect.ADDS, create_label), no_changes
    description = "Find a label by its name, in any case, and make it if there is none."
    yield Tool("get_or_create_label", description, new, Effect.STAGES, get_or_create), no_changes
    yield (
        Tool(
            "update_label",
            "Rename a label, with those nested in it, or change where it shows.",
            record({"id": identifier(), "name": string(), **edits}, "id"),
            Effect.CHANGES,
            update_label,
        ),
        denial(Capability.ORGANIZE, Feature.EDIT_LABEL, scope=LABELS),
    )
    yield (
        Tool(
            "delete_label",
            "Ask the owner to delete a label for good. Its messages stay.",
            record({"id": identifier()}, "id"),
            Effect.CHANGES,
            delete_label,
        ),
        denial(Capability.DELETE, scope=LABELS, unfenced=True),
    )


async def list_email_labels(call: Call, arguments: Arguments) -> CallToolResult:
    labels = await call.services.labels.listed()
    system = [lines({"ID": public_id(one.id), "Name": one.name}) for one in labels if one.system]
    own = [lines({"ID": public_id(one.id), "Name": one.name}) for one in labels if not one.system]
    total = f"Found {len(labels)} labels ({len(system)} system, {len(own)} user):"
    return text("\n\n".join([total, "System Labels:", *system, "User Labels:", *own]))


async def create_label(call: Call, arguments: Arguments) -> CallToolResult:
    if label := await _existing(call.services, arguments["name"]):
        raise Conflict(
            f"A label named {label.name!r} exists already.",
            "Pick another name, or use get_or_create_label.",
        )
    return _report("Label created successfully", await _create(call, arguments))


async def get_or_create(call: Call, arguments: Arguments) -> CallToolResult:
    if label := await _existing(call.services, arguments["name"]):
        return _report("Successfully found existing label", label)
    return _report("Successfully created new label", await _create(call, arguments))


async def update_label(call: Call, arguments: Arguments) -> CallToolResult:
    old = await call.services.labels.by_id(own_id(arguments["id"]))
    in_label_list, in_message_list = (arguments.get(key, "") for key in _VISIBILITY)
    call.job, label = await call.services.labels.save(
        old.name, arguments.get("name", ""), "", in_label_list, in_message_list
    )
    return _report("Label updated successfully", label)


async def delete_label(call: Call, arguments: Arguments) -> CallToolResult:
    async def stage() -> Staged:
        label = await call.services.labels.by_id(own_id(arguments["id"]))
        return await call.services.deletion.label(label.name), {"name": label.name}

    job, memo = await follow(call, JobKind.DELETE, arguments, stage)
    require_done(call.services, job)
    return text(f'Label "{memo["name"]}" deleted successfully.')


async def _existing(services: AccountServices, name: str) -> Label | None:
    with suppress(NotFound):
        return await services.labels.named(name)
    return None


async def _create(call: Call, arguments: Arguments) -> Label:
    """Make a label. Default visibility is left unset, since not every provider can set one."""
    in_label_list, in_message_list = (
        "" if arguments[key] == usual else arguments[key]
        for key, (usual, *_) in _VISIBILITY.items()
    )
    call.job, label = await call.services.labels.save(
        arguments["name"], in_label_list=in_label_list, in_message_list=in_message_list
    )
    return label


def _report(outcome: str, label: Label) -> CallToolResult:
    fields = {
        "ID": public_id(label.id),
        "Name": label.name,
        "Type": "system" if label.system else "user",
    }
    return text(f"{outcome}:\n{lines(fields)}")
