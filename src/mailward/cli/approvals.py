"""`mailward review`, `outbox`, `approve`, `reject` and `settle`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from mailward.cli.context import as_owner, with_app
from mailward.cli.output import Json, interactive, local_time, print_json, print_table, say
from mailward.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from mailward.admin.owner import OwnerService
    from mailward.app import App
    from mailward.jobs.records import Job

commands = typer.Typer()
Id = Annotated[str, typer.Argument(metavar="ID", help="As `mailward outbox` shows it.")]


@commands.command()
def review(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="Listen here, as for an SSH tunnel; 0 is any.")
    ] = 0,
) -> None:
    """Open the console: decide on what waits, see activity, and set rules."""
    from mailward.cli.clients.installed import installed_clients
    from mailward.web.connect import ConnectPage
    from mailward.web.console import add_owner_pages
    from mailward.web.loopback import open_browser
    from mailward.web.review import ReviewSite

    async def serve_page(app: "App") -> None:
        from mailward.admin.owner import OwnerService

        owner = OwnerService(app)
        if not owner.items() and not interactive():
            say("Nothing is waiting for you.")
            return
        waiting = owner.waiting()
        first = waiting[0] if len(waiting) == 1 else None
        site = ReviewSite(owner, port)
        signing_in = None
        if interactive():
            add_owner_pages(site.site, app, installed_clients)
            signing_in = ConnectPage(site.site, app.home)
        try:
            opened = open_browser(await site.link(first))
            if interactive():  # anywhere else, a model may be reading
                say(f"{'If no browser opens, go' if opened else 'Go'} to this one-time link:")
                say(await site.link(first), "bold")
            elif not opened:
                raise Unavailable(
                    "No browser could be opened, and the link is shown on a real terminal only.",
                    "Run this in one, or set BROWSER.",
                )
            say("The page stays open until you press Ctrl-C here.")
            await site.until_left()
        finally:
            if signing_in:
                await signing_in.close()
            await site.close()

    with_app(serve_page)


@commands.command()
def outbox(as_json: Json = False) -> None:
    """List what waits for you, and what has ended in the last day."""

    async def show(owner: "OwnerService") -> None:
        jobs = [await owner.look_in_sent(job) for job in owner.items()]
        if as_json:
            print_json({"items": [_row(owner, job) for job in jobs]})
        elif jobs:
            rows = [_cells(owner, job) for job in jobs]
            print_table(["ID", "State", "Account", "What", "Expires"], rows)
        else:
            say("The outbox is empty.")

    as_owner(show)


def _row(owner: "OwnerService", job: "Job") -> dict[str, Any]:
    from mailward.services.compose.schedule import next_time

    outcomes = owner.outcomes(job)
    return {
        "id": job.id,
        "kind": job.kind,
        "state": job.state,
        "account": job.account,
        "title": job.payload.title,
        "recipients": list(dict.fromkeys(each for one in outcomes for each in one.recipients)),
        "subjects": list(dict.fromkeys(one.subject for one in outcomes)),
        "messages": [{"state": one.state, "note": one.note} for one in outcomes],
        "created": local_time(job.created),
        "expires": local_time(job.expires) if job.decidable and not job.scheduled else None,
        "send_at": local_time(at) if (at := next_time(job)) else None,
    }


def _cells(owner: "OwnerService", job: "Job") -> list[str]:
    from mailward.admin.outcomes import is_later
    from mailward.admin.wording import when
    from mailward.services.compose.schedule import next_time

    what, outcomes, zone = job.payload.title, owner.outcomes(job), owner.zone(job)
    if len(outcomes) == 1 and job.kind == "send":
        what = f"To {', '.join(outcomes[0].recipients)}: {outcomes[0].subject}"
    if at := job.run_at if is_later(job) else next_time(job):
        what += f" (due {when(at, zone)}) {owner.obstacle(job)}".rstrip()
    expires = when(job.expires, zone) if job.undecided else ""
    return [job.id, owner.label_of(job), job.account, what, expires]


@commands.command()
def approve(
    job_id: Id,
    skip: Annotated[
        list[int] | None,
        typer.Option(metavar="N", min=1, help="Leave out this message or list; repeatable."),
    ] = None,
) -> None:
    """Show an item whole and ask you, on a real terminal."""
    from mailward.cli.approve import decide_at_terminal, tell_outcome

    async def decide(owner: "OwnerService") -> "Job":
        positions = [number - 1 for number in skip or ()]
        job = await decide_at_terminal(owner, owner.get(job_id), positions)
        tell_outcome(owner, job)
        if job.undecided:
            begun = job.progress[0] > 0
            lead = (
                f"The rest waits. {' '.join(job.payload.reasons)}" if begun else "Nothing was done."
            )
            say(f"{lead} `mailward reject {job.id}` ends it.")
        return job

    job = as_owner(decide)
    if (job.decidable and not job.scheduled) or job.counts.keys() & {"failed", "unknown"}:
        raise typer.Exit(1)


@commands.command()
def reject(
    job_id: Id,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Tell the assistant why.")] = "",
) -> None:
    """Refuse an item that waits."""
    from mailward.jobs.records import Actor

    async def refuse(owner: "OwnerService") -> None:
        job = owner.reject(owner.get(job_id), Actor.TERMINAL, note)
        say(f"Rejected: {job.payload.title}.")

    as_owner(refuse)


@commands.command()
def settle(
    job_id: Id,
    sent: Annotated[bool, typer.Option("--sent", help="You found it in Sent.")] = False,
    not_sent: Annotated[
        bool, typer.Option("--not-sent", help="It is not there, so it may be prepared again.")
    ] = False,
    message: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only this message of a batch.")
    ] = None,
) -> None:
    """Say whether a message in the state `unknown` left. It sends nothing."""
    from mailward.jobs.records import Actor

    if sent == not_sent:
        raise Invalid("Give either --sent or --not-sent.", "Look in Gmail's Sent folder first.")

    async def decide(owner: "OwnerService") -> None:
        steps = owner.settle(owner.get(job_id), sent, Actor.TERMINAL, message and message - 1)
        for step in steps:
            say(f"Settled as {'sent' if sent else 'not sent'}: {step.payload.subject}")

    as_owner(decide)
