"""mailbox_status."""

import asyncio
from collections.abc import Sequence

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.errors import AuthFailed, MailwardError
from mailward.jobs.kinds import JobKind
from mailward.policy.budgets import BudgetName
from mailward.server.call import Call
from mailward.server.results import ROOM, Json, fitting, size, success, tidy
from mailward.server.schema import Arguments, record, string
from mailward.server.tools.wording import resumes_at
from mailward.server.toolset import FENCED_OFF, Effect, Offer, Offered, Tool
from mailward.services.account import AccountServices
from mailward.services.cursors import Cursors

_MAX_UNFINISHED = 60
_BUDGETS: dict[BudgetName, Capability] = {
    "send": Capability.SEND,
    "drafts": Capability.DRAFT,
    "modify": Capability.ORGANIZE,
    "labels": Capability.ORGANIZE,
    "filters": Capability.FILTERS,
    "delete": Capability.DELETE,
}


def tools(offer: Offer) -> Offered:
    description = "Accounts, what you may do, labels, aliases and budgets left."
    schema = record({"cursor": string()})
    yield Tool("mailbox_status", description, schema, Effect.READS, MailboxStatus()), ""


class MailboxStatus:
    def __init__(self) -> None:
        self._more_labels: Cursors[Sequence[str]] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        if cursor := arguments.get("cursor"):
            return success(tidy(self._paged({"labels": self._more_labels.redeem(cursor)}, ROOM)))
        try:
            served = call.router.chosen(arguments.get("account", ""))
        except AuthFailed as error:
            note = f"{error.message} {error.hint}"
            return success({"accounts": [], "capabilities": [], "note": note})
        if len(served) == 1:
            details = self._paged(await _details(served[0]), ROOM)
            return success(tidy({"accounts": [_account(served[0])], **details}))
        found = await asyncio.gather(*map(_one_of_several, served))
        accounts = [self._paged(details, ROOM // len(served)) for details in found]
        anywhere = {each for services in served for each in _capabilities(services)}
        capabilities = [each for each in Capability if each in anywhere]
        return success(tidy({"accounts": accounts, "capabilities": capabilities}))

    def _paged(self, details: Json, room: int) -> Json:
        """Cut the labels to fit, and add a cursor for the rest. Gmail allows 10,000."""
        labels = details.get("labels", [])
        shown = fitting(labels, room - size(details | {"labels": []}))
        more = self._more_labels.issue(labels[shown:]) if labels[shown:] else None
        return details | {"labels": labels[:shown], "next_cursor": more}


async def _one_of_several(services: AccountServices) -> Json:
    """Return an account's details, or its error: one dead login must not hide the others."""
    try:
        return _account(services) | await _details(services)
    except MailwardError as error:
        return _account(services) | {
            "error": error.code,
            "message": error.message,
            "hint": error.hint,
        }


def _account(services: AccountServices) -> Json:
    return {"address": services.address, "only_label": services.fence}


def _capabilities(services: AccountServices) -> frozenset[Capability]:
    can = services.permissions.capabilities
    return can - {Capability.FILTERS} if services.fence else can


async def _details(services: AccountServices) -> Json:
    permissions, can = services.permissions, _capabilities(services)
    labels, aliases = await asyncio.gather(_label_names(services), services.aliases())
    lacking = sorted(permissions.allowed - can)
    families = [family for family, needs in _BUDGETS.items() if needs in can]
    unfinished = _unfinished(services)
    return {
        "capabilities": [each for each in Capability if each in can],
        "unavailable": {each: permissions.denial(each) or FENCED_OFF for each in lacking},
        "labels": labels,
        "aliases": [alias.address.email for alias in aliases],
        "budgets": {family: services.budget_left(family) for family in families},
        "unfinished_sends": [row for row in unfinished if "send_id" in row],
        "unfinished_changes": [row for row in unfinished if "change_id" in row],
        "google_quota": dict(services.quota()),
        "paused": services.paused or None,
        "dry_run": services.rules().dry_run or None,
    }


def _unfinished(services: AccountServices) -> list[Json]:
    """Return a row for each job that waits, runs or is unsettled."""
    rows = []
    for job in services.unfinished()[:_MAX_UNFINISHED]:
        row: Json = {"change_id": job.id, "count": job.payload.count or None}
        if job.kind is JobKind.SEND:
            ended, total = job.progress
            row = {"send_id": job.id, "count": total, "left": total - ended}
        elif job.kind is not JobKind.CHANGE:
            row["kind"] = job.kind
        rows.append(tidy(row | {"state": job.state, "resumes_at": resumes_at(job)}))
    return rows


async def _label_names(services: AccountServices) -> list[str]:
    if Capability.READ not in services.permissions.capabilities:
        return []
    names = [label.name for label in await services.labels.listed()]
    return [name for name in names if not name.startswith("CATEGORY_")]
