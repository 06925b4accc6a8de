"""`mailward log` and `mailward undo`."""

import json
from contextlib import closing
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from mailward.cli.context import as_owner
from mailward.cli.output import Json, interactive, local_time, print_json, print_table, say
from mailward.errors import NotFound
from mailward.home import Home
from mailward.plural import counted

if TYPE_CHECKING:
    from mailward.admin.owner import OwnerService
    from mailward.store.audit import Entry

commands = typer.Typer()
_TABLE_ROWS = 50
_DATE_FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M"]
_NAMED = 20


@commands.command()
def log(
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Only the newest N. Default: 50, or all as JSON."),
    ] = None,
    account: Annotated[str, typer.Option(metavar="ADDRESS", help="Only this account.")] = "",
    client: Annotated[str, typer.Option(metavar="NAME", help="Only this client.")] = "",
    since: Annotated[
        datetime | None,
        typer.Option(metavar="DATE", formats=_DATE_FORMATS, help="From this day, as 2026-01-31."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON lines.")] = False,
) -> None:
    """Show what the assistant saw and did and what you decided, for the last 30 days."""
    from mailward.auth.accounts import Accounts
    from mailward.store import Store
    from mailward.store.cipher import Cipher

    home = Home.locate()
    store = Store(home, Cipher(Accounts(home).data_key))
    with closing(store.database):
        entries = store.audit.latest(
            limit or (None if as_json or since else _TABLE_ROWS),
            account.strip().lower(),
            client=client.strip(),
            since=since.timestamp() if since else 0,
        )
    if as_json:
        for entry in entries:
            fields = asdict(entry)
            del fields["number"]
            time, details = local_time(fields.pop("at")), fields.pop("details")
            typer.echo(json.dumps({"time": time, **fields, **details}))
    elif entries:
        several = len({one.account for one in entries} - {""}) > 1
        columns = ["Time", *["Account"] * several, "Client", "Action", "Outcome", "ID", "Details"]
        print_table(columns, (_log_row(one, several) for one in entries))
    else:
        say("Nothing in the log matches." if account or client or since else "The log is empty.")


def _log_row(entry: "Entry", with_account: bool) -> list[str]:
    details = entry.details
    about = (
        f"“{details.query}”" if details.query else "",
        f"{counted(len(details.message_ids), 'message')} shown" if details.message_ids else "",
        ", ".join(details.files),
        ", ".join(entry.recipients),
        entry.subject,
        details.reason,
    )
    return [
        local_time(entry.at)[:19].replace("T", " "),
        *[entry.account] * with_account,
        entry.client,
        entry.action,
        entry.outcome,
        entry.item,
        " · ".join(filter(None, about)),
    ]


@commands.command()
def undo(
    job_id: Annotated[
        str | None, typer.Argument(metavar="ID", help="Default: the newest change.")
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="Only list what can be undone.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    as_json: Json = False,
) -> None:
    """Take back a change to mail, drafts, labels or filters."""

    async def work(owner: "OwnerService") -> None:
        if listing:
            _list_undoable(owner, as_json)
        else:
            await _undo(owner, job_id, yes, as_json)

    as_owner(work)


def _list_undoable(owner: "OwnerService", as_json: bool) -> None:
    rows = [
        (job.id, local_time(job.created), job.account, job.payload.title)
        for job in owner.undoable()
    ]
    if as_json:
        names = ("id", "time", "account", "title")
        print_json({"changes": [dict(zip(names, row, strict=True)) for row in rows]})
    elif rows:
        print_table(["ID", "Time", "Account", "Change"], rows)
    else:
        say("There is nothing to undo.")


async def _undo(owner: "OwnerService", job_id: str | None, yes: bool, as_json: bool) -> None:
    from mailward.cli.approve import decide_at_terminal, finish, tell_outcome
    from mailward.jobs.records import Actor

    job = owner.get(job_id) if job_id else next(iter(owner.undoable()), None)
    if job is None:
        raise NotFound("There is nothing to undo.", "Changes are kept for 30 days.")
    if not as_json:
        when = local_time(job.created)[:16].replace("T", " ")
        say(f"This takes back “{job.payload.title}”, of {when}, in {job.account}.")
        if interactive() and not yes:
            typer.confirm("Undo it?", abort=True)
    undone = await owner.undo(job, Actor.TERMINAL)
    state = "partial" if undone.incomplete else "done"
    if restoring := undone.restoring:
        if restoring.undecided and interactive() and not as_json:
            restoring = await decide_at_terminal(owner, restoring)
        restoring = await finish(owner, restoring)
        state = state if restoring.state == "done" else restoring.state
    changed = undone.restored(restoring)
    if as_json:
        skipped = {"skipped": undone.total - changed, "skipped_ids": undone.skipped}
        print_json({"id": job.id, "state": state, "changed": changed, **skipped})
    elif restoring and restoring.state != "done":
        tell_outcome(owner, restoring)
        say(f"Restored {changed} so far. `mailward undo {job.id}` goes on with it.")
    else:
        say(f"Undid “{job.payload.title}”: restored {changed} of {undone.total}.")
        for reason, ids in undone.skipped.items():
            more = f" and {len(ids) - _NAMED} more" if len(ids) > _NAMED else ""
            say(f"Skipped ({reason.replace('_', ' ')}): {', '.join(ids[:_NAMED])}{more}")
        if undone.note:
            say(undone.note)
    if state != "done":
        raise typer.Exit(1)
