"""`mailward cancel` and `reschedule`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mailward.cli.approvals import Id
from mailward.cli.context import with_app
from mailward.cli.output import interactive, say
from mailward.errors import Conflict, Invalid, NotAllowed

if TYPE_CHECKING:
    from mailward.app import App

commands = typer.Typer()


@commands.command()
def cancel(job_id: Id) -> None:
    """Withdraw what is scheduled or under way. What has left stays sent."""
    from mailward.admin import scheduled
    from mailward.admin.owner import OwnerService
    from mailward.jobs.records import Actor

    async def withdraw(app: "App") -> None:
        job = scheduled.cancel(app, OwnerService(app).get(job_id), Actor.TERMINAL)
        say(f"Cancelled what had not begun: {job.payload.title}. Its state is {job.state}.")

    with_app(withdraw)


@commands.command()
def reschedule(
    job_id: Id,
    when: Annotated[
        str | None, typer.Argument(metavar="TIME", help="As in 2027-03-15T09:00, in your zone.")
    ] = None,
    now: Annotated[bool, typer.Option("--now", help="Send it now.")] = False,
) -> None:
    """Move scheduled mail to another time, or send it now. It needs a real terminal."""
    from mailward.admin import scheduled
    from mailward.admin.owner import OwnerService
    from mailward.cli.approve import finish, tell_outcome
    from mailward.jobs.records import Actor

    if now == (when is not None):
        raise Invalid("Give either a time or --now.", "`mailward outbox` shows the present time.")
    if not interactive():
        raise NotAllowed(
            "Changing the time takes a person at a real terminal.",
            "Run this in one, or use `mailward review`.",
        )

    async def move(app: "App") -> None:
        owner = OwnerService(app)
        job = owner.get(job_id)
        if not job.scheduled:  # it has not been shown here, so this must not approve it
            raise Conflict(f"This is {job.state}, not scheduled.", "It was left as it is.")
        job = scheduled.reschedule(app, job, job.digest, when, Actor.TERMINAL)
        tell_outcome(owner, await finish(owner, job))
        if job.scheduled:
            say(scheduled.when_it_leaves(app, job))

    with_app(move)
