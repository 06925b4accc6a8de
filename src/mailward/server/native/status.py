"""mailbox_status."""

import asyncio

from mcp.types import CallToolResult

from mailward.desk.desk import Desk
from mailward.errors import AuthFailed, MailwardError
from mailward.guard.budgets import Family
from mailward.server.call import Call
from mailward.server.native.offer import Offer, Offered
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
        return success(
            {"accounts": [], "capabilities": [], "note": f"{error.message} {error.hint}"}
        )
    if len(desks) == 1:
        return success(tidy({"accounts": [_account(desks[0])], **await _details(desks[0])}))

    async def described(desk: Desk) -> Json:
        try:
            return _account(desk) | await _details(desk)
        except MailwardError as error:
            return _account(desk) | {
                "error": error.code,
                "message": error.message,
                "hint": error.hint,
            }

    anywhere = {each for desk in desks for each in desk.work.permissions.capabilities}
    accounts = await asyncio.gather(*map(described, desks))
    return success(tidy({"accounts": accounts, "capabilities": sorted(anywhere)}))


def _account(desk: Desk) -> Json:
    return {"address": desk.address, "only_label": desk.work.mail.label}


async def _details(desk: Desk) -> Json:
    work, permissions = desk.work, desk.work.permissions
    can = permissions.capabilities
    labels, aliases = await asyncio.gather(
        desk.labels.listed() if Capability.READ in can else asyncio.sleep(0, ()),
        work.directory.aliases(),
    )
    budgets = {
        family: work.budgets.left(family) for family, needs in _BUDGETS.items() if needs in can
    }
    return {
        "capabilities": [each for each in Capability if each in can],
        "unavailable": {
            each: permissions.obstacle(each) for each in sorted(permissions.allowed - can)
        },
        "labels": [label.name for label in labels if not label.name.startswith("CATEGORY_")],
        "aliases": [alias.address.email for alias in aliases],
        "budgets": budgets,
        "google_quota": dict(work.directory.quota(0)),
        "paused": work.store.paused or None,
        "dry_run": work.rules().dry_run or None,
    }
