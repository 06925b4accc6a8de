"""`mailward cancel` and `reschedule`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mailward.cli.approvals import Id
from mailward.cli.context import as_owner
from mailward.cli.output import interactive, say
from mailward.errors import Conflict, Invalid, NotAllowed

if TYPE_CHECKING:
    from mailward.admin.owner import OwnerService

commands = typer.Typer()


@commands.command()
def cancel(job_id: Id) -> None:
    """Withdraw what is scheduled or under way. What has left stays sent."""
    from mailward.admin.decisions import Decision, Verb
    from mailward.jobs.records import Actor

    async def withdraw(owner: "OwnerService") -> None:
        job = owner.get(job_id)
        if not job.traits.asks_owner:
            raise Invalid("That is not in the outbox.", "`mailward undo` takes a change back.")
        job = await owner.decide(job, Decision(Verb.CANCEL, job.digest), Actor.TERMINAL)
        say(f"Cancelled what had not begun: {job.payload.title}. Its state is {job.state}.")

    as_owner(withdraw)


@commands.command()
def reschedule(
    job_id: Id,
    when: Annotated[
        str | None, typer.Argument(metavar="TIME", help="As in 2027-03-15T09:00, in your zone.")
    ] = None,
    now: Annotated[bool, typer.Option("--now", help="Send it now.")] = False,
) -> None:
    """Move scheduled mail to another time, or send it now. It needs a real terminal."""
    from mailward.admin.decisions import Decision, Verb
    from mailward.cli.approve import finish, tell_outcome
    from mailward.jobs.records import Actor

    if now == (when is not None):
        raise Invalid("Give either a time or --now.", "`mailward outbox` shows the present time.")
    if not interactive():
        raise NotAllowed(
            "Changing the time takes a person at a real terminal.",
            "Run this in one, or use `mailward review`.",
        )

    async def move(owner: "OwnerService") -> None:
        job = owner.get(job_id)
        if not job.scheduled:  # it has not been shown here, so this must not approve it
            raise Conflict(f"This is {job.state}, not scheduled.", "It was left as it is.")
        decision = Decision(
            Verb.NOW if now else Verb.MOVE,
            job.digest,
            chosen=frozenset(step.position for step in owner.messages(job)),
            seen=frozenset(job.payload.seen),
            when=when or "",
        )
        tell_outcome(owner, await finish(owner, await owner.decide(job, decision, Actor.TERMINAL)))

    as_owner(move)
