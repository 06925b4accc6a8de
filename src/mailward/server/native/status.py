"""mailbox_status."""

import asyncio

from mcp.types import CallToolResult

from mailward.desk.desk import Desk
from mailward.errors import AuthFailed, MailwardError
from mailward.guard.budgets import Family
from mailward.server.call import Call
from mailward.server.native.offer import FENCED_OFF, Offer, Offered
from mailward.server.results import Json, success, tidy
from mailward.server.schema import Arguments, record
from mailward.server.tools import Effect, Tool
from mailward.settings import Capability

_BUDGETS: dict[Family, Capability] = {
    "send": Capability.SEND,
    "drafts": Capability.DRAFT,
    "modify": Capability.ORGANIZE,
    "labels": Capability.ORGANIZE,
    "filters": Capability.FILTERS,
    "delete": Capability.DELETE,
}


def tools(offer: Offer) -> Offered:
    description = "Accounts, what you may do, labels, aliases and budgets left."
    yield Tool("mailbox_status", description, record({}), Effect.READS, mailbox_status), ""


async def mailbox_status(call: Call, arguments: Arguments) -> CallToolResult:
    try:
        desks = call.office.chosen(arguments.get("account", ""))
    except AuthFailed as error:
        note = f"{error.message} {error.hint}"
        return success({"accounts": [], "capabilities": [], "note": note})
    if len(desks) == 1:
        return success(tidy({"accounts": [_account(desks[0])], **await _details(desks[0])}))
    accounts = await asyncio.gather(*map(_one_of_several, desks))
    anywhere = {each for desk in desks for each in _capabilities(desk)}
    capabilities = [each for each in Capability if each in anywhere]
    return success(tidy({"accounts": accounts, "capabilities": capabilities}))


async def _one_of_several(desk: Desk) -> Json:
    """One dead login does not hide the other accounts."""
    try:
        return _account(desk) | await _details(desk)
    except MailwardError as error:
        return _account(desk) | {"error": error.code, "message": error.message, "hint": error.hint}


def _account(desk: Desk) -> Json:
    return {"address": desk.address, "only_label": desk.work.mail.label}


def _capabilities(desk: Desk) -> frozenset[Capability]:
    can = desk.work.permissions.capabilities
    return can - {Capability.FILTERS} if desk.work.mail.label else can


async def _details(desk: Desk) -> Json:
    work, permissions, can = desk.work, desk.work.permissions, _capabilities(desk)
    labels, aliases = await asyncio.gather(_label_names(desk), work.directory.aliases())
    lacking = sorted(permissions.allowed - can)
    families = [family for family, needs in _BUDGETS.items() if needs in can]
    unfinished = desk.organizing.unfinished() if Capability.ORGANIZE in can else []
    return {
        "capabilities": [each for each in Capability if each in can],
        "unavailable": {each: permissions.obstacle(each) or FENCED_OFF for each in lacking},
        "labels": labels,
        "aliases": [alias.address.email for alias in aliases],
        "budgets": {family: work.budgets.left(family) for family in families},
        "unfinished_changes": [
            {"change_id": item.id, "state": item.state, "count": item.facts["count"]}
            for item in unfinished
        ],
        "google_quota": dict(work.directory.quota(0)),
        "paused": work.store.paused or None,
        "dry_run": work.rules().dry_run or None,
    }


async def _label_names(desk: Desk) -> list[str]:
    if Capability.READ not in desk.work.permissions.capabilities:
        return []
    names = [label.name for label in await desk.labels.listed()]
    return [name for name in names if not name.startswith("CATEGORY_")]
