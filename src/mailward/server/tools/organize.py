"""organize_mail, undo_change, save_label and delete_forever."""

from collections.abc import Sequence

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.errors import Invalid, NotFound
from mailward.features import Feature
from mailward.jobs.kinds import ChangePayload, JobKind
from mailward.jobs.records import Job, Phase
from mailward.policy.times import iso_time
from mailward.server.call import Call
from mailward.server.results import UNTRUSTED, Json, success, tidy
from mailward.server.schema import Arguments, array, boolean, record, string, strings
from mailward.server.tools import filters
from mailward.server.tools.wording import GAPS, daemon_warning, date_of, job_status
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.account import AccountServices
from mailward.services.organize.colors import NAMED
from mailward.services.organize.selection import ACTIONS, MAX_IDS, Change
from mailward.services.router import AccountRouter, has_mail, has_thread, only_account
from mailward.services.triage.senders import SenderStats

_SAMPLES = 5
_LONGEST_ECHO, _MAX_ECHOES = 100, 100
_ID_LISTS = {"message_ids": has_mail, "thread_ids": has_thread}
_ASK_AFTER = "Call organize_mail with change_id alone"
_LEFT_ALONE = "Mail that Google withholds, or that is not certain to match, is left alone."
_UNCONFIRMED = (
    "Gmail accepted all of it. Its history has not shown yet whether the unconfirmed messages were"
    " already so. Undo covers them too."
)


def tools(offer: Offer) -> Offered:
    yield _organize_tool(offer), offer.denial(Capability.ORGANIZE)

    denial = offer.any_of(Capability.DRAFT, Capability.ORGANIZE, Capability.FILTERS)
    description = "Take a change back. What the owner has changed since is skipped."
    schema = record({"change_id": string(), "message_ids": strings("Only these")}, "change_id")
    yield Tool("undo_change", description, schema, Effect.CHANGES, undo_change), denial

    denial = offer.denial(Capability.ORGANIZE, Feature.EDIT_LABEL)
    description = "Make, rename or colour a label. A / nests it."
    label = {"name": string(), "new_name": string(), "color": string(", ".join(NAMED))}
    schema = record(label, "name")
    yield Tool("save_label", description, schema, Effect.STAGES, save_label), denial

    yield from filters.tools(offer)

    denial = offer.denial(Capability.DELETE)
    description = (
        "Ask the owner to delete messages, or a label, for good. Nothing undoes it: prefer trash."
    )
    what = {"message_ids": strings(), "label": string(), "change_id": string("Asks after one")}
    schema = record(what)
    yield Tool("delete_forever", description, schema, Effect.CHANGES, delete_forever), denial


def _organize_tool(offer: Offer) -> Tool:
    actions = list(ACTIONS)
    if offer.denial(Capability.ORGANIZE, Feature.TRASH):
        actions = [each for each in actions if each not in ("trash", "spam")]
    change = {
        "message_ids": strings(),
        "thread_ids": strings(),
        "query": string(),
        "actions": array(string(enum=actions)),
        "add_labels": strings(),
        "remove_labels": strings(),
        "spare": boolean("With query: leave starred and answered mail"),
    }
    description = (
        "Label, archive or mark mail, chosen by one of message_ids, thread_ids and query, with"
        " undo. Labels go by name, and are made when missing. `changes` does different things in"
        " one call. dry_run previews; change_id alone then applies exactly that, or asks after a"
        " change. Big changes wait for the owner."
    )
    schema = record(
        {
            **change,
            "changes": array(record(change)),
            "snooze_until": string("ISO 8601. Archives until then, or a reply"),
            "dry_run": boolean(),
            "change_id": string(),
        }
    )
    return Tool("organize_mail", description, schema, Effect.CHANGES, organize_mail)


async def organize_mail(call: Call, arguments: Arguments) -> CallToolResult:
    router, given = call.router, dict(arguments)
    account, dry_run = given.pop("account", ""), given.pop("dry_run", False)
    snooze_until = "" if "change_id" in given else given.pop("snooze_until", "")
    for alone in ("change_id", "changes"):
        if alone in given and len(given) > 1:
            raise Invalid(f"`{alone}` stands alone.", "Leave out the other arguments.")
    preview: Json = {}
    if "change_id" in given:
        services, change_id = router.holder_of(given["change_id"], "change")
        job = services.organizer.get(change_id)
    else:
        asked = given.get("changes", [given])
        services = await _account_of(router, asked, account)
        plan = await services.organizer.plan(
            [_read(router, each) for each in asked], dry_run, snooze_until
        )
        job = plan.job
        if plan.stats:
            preview = _preview(router, services, plan.stats)
        elif services.organizer.is_costly(job):
            preview = {"hint": f"Nothing has changed yet: see google_quota. {_ASK_AFTER} to start."}
    call.job = job
    if not (dry_run or preview):
        job = await call.await_outcome(services, services.request(job))
    return success(tidy(_change(router, services, job) | preview))


async def _account_of(
    router: AccountRouter, changes: Sequence[Arguments], account: str
) -> AccountServices:
    """Return the one account of a change: that which is named, or which its ids belong to."""
    served: set[AccountServices] = set()
    any_ids = False
    for key, probe in _ID_LISTS.items():
        if ids := [each for change in changes for each in change.get(key, ())]:
            served |= await router.holders(ids, probe, account)
            any_ids = True
    if any_ids and not served:
        raise NotFound(
            "No account was found to hold these ids.",
            "Use ids from a recent result, or give `account`.",
        )
    return only_account(served) or router.one(account)


def _read(router: AccountRouter, given: Arguments) -> Change:
    fields = dict(given)
    for key in _ID_LISTS.keys() & fields.keys():
        fields[key] = [router.split(each)[1] for each in fields[key]]
    return Change(**fields)


def _echoed(router: AccountRouter, services: AccountServices, ids: Sequence[str]) -> list[str]:
    return [router.tagged(services.address, each[:_LONGEST_ECHO]) for each in ids[:_MAX_ECHOES]]


def _missing(router: AccountRouter, services: AccountServices, job: Job) -> Json:
    ids = job.payload.not_found
    named = _echoed(router, services, ids)
    return {"missing": named, "more_missing": len(ids) - len(named) or None}


def _change(router: AccountRouter, services: AccountServices, job: Job) -> Json:
    change = job.payload_as(ChangePayload)
    result = {
        "change_id": job.id,
        **job_status(services, job, _ASK_AFTER),
        "changed": change.changed,
        "count": change.count,
        **_missing(router, services, job),
        "spared": dict(change.spared),
        "withheld_by_google": dict(change.omitted),
        "note": _LEFT_ALONE if services.asks and change.queries else None,
    }
    if change.queries and services.has_gaps:
        result["note"] = GAPS
    if change.unconfirmed:
        result |= {"unconfirmed": change.unconfirmed, "note": _UNCONFIRMED}
    if job.state == "done" and (unchanged := change.count - change.changed - change.unconfirmed):
        result["unchanged" if change.all_exist else "unchanged_or_missing"] = unchanged
    if change.snooze_until:
        result["snooze_until"] = iso_time(change.snooze_until, services.zone)
        if job.state == "done":
            result["hint"] = daemon_warning(services)
    if job.undecided:
        result["google_quota"] = dict(services.organizer.cost(job))
    return result


def _preview(router: AccountRouter, services: AccountServices, stats: SenderStats) -> Json:
    counted = "count" if stats.exact else "in_sample"
    step = max(1, len(stats.sample) // _SAMPLES)
    return {
        "dry_run": True,
        "top_senders": [{"from": each.sender, counted: each.count} for each in stats.senders],
        "sampled": len(stats.sample),
        "samples": [
            {
                "message_id": router.public_id(services.address, each.id),
                "from": str(each.sender or ""),
                "subject": each.subject,
                "date": date_of(services, each),
            }
            for each in stats.sample[::step][:_SAMPLES]
        ],
        "notice": UNTRUSTED,
    }


async def undo_change(call: Call, arguments: Arguments) -> CallToolResult:
    services, change_id = call.router.holder_of(arguments["change_id"], "change")
    only = [call.router.split(each)[1] for each in arguments.get("message_ids", ())]
    if "message_ids" in arguments and not 0 < len(only) <= MAX_IDS:
        raise Invalid(f"Give 1 to {MAX_IDS} message_ids.", "Leave them out to undo all of it.")
    undone = await services.undo(change_id, only)
    result: Json = {
        "changed": undone.changed,
        "skipped": undone.total - undone.changed,
        "state": "done",
        "skipped_ids": {
            reason: _echoed(call.router, services, ids) for reason, ids in undone.skipped.items()
        },
        "note": undone.note,
    }
    if undone.restoring:
        job = await call.await_outcome(services, undone.restoring)
        ended = job.phase is Phase.CLOSED
        again = "Call organize_mail with this change_id alone"
        result |= {
            "changed": undone.restored(job),
            "skipped": undone.total - (undone.restored(job) if ended else job.payload.count),
            "change_id": None if ended else job.id,
            **job_status(
                services, job, again if job.kind is JobKind.CHANGE else "Repeat this call"
            ),
        }
    if undone.incomplete and result["state"] == "done":
        result |= {"state": "partial", "retry_after": 60}
    return success(tidy(result))


async def save_label(call: Call, arguments: Arguments) -> CallToolResult:
    services = call.router.one(arguments.get("account", ""))
    call.job, label = await services.labels.save(
        arguments["name"], arguments.get("new_name", ""), arguments.get("color", "")
    )
    background = label.color[0] if label.color else None
    return success(tidy({"change_id": call.job.id, "name": label.name, "color": background}))


async def delete_forever(call: Call, arguments: Arguments) -> CallToolResult:
    router, account = call.router, arguments.get("account", "")
    given = [key for key in ("message_ids", "label", "change_id") if arguments.get(key)]
    if given == ["change_id"]:
        services, change_id = router.holder_of(arguments["change_id"], "change")
        job = services.deletion.resume(change_id)
    elif given == ["label"]:
        services = router.one(account)
        job = await services.deletion.label(arguments["label"])
    elif given == ["message_ids"]:
        services = await _account_of(router, [arguments], account)
        ids = [router.split(each)[1] for each in arguments["message_ids"]]
        job = await services.deletion.messages(ids)
    else:
        raise Invalid(
            "Say what to delete.", "Give exactly one of message_ids, label and change_id."
        )
    job = await call.await_outcome(services, job)
    result = {
        "change_id": job.id,
        **job_status(services, job, "Call delete_forever with change_id alone"),
        "changed": job.payload.changed,
        **_missing(router, services, job),
    }
    return success(tidy(result))
