"""Showing an item whole at the terminal, and taking the owner's answer there."""

import asyncio
import shutil
from collections.abc import Collection

from rich.progress import Progress

from mailward.admin.outcomes import tally
from mailward.admin.owner import OwnerService
from mailward.admin.wording import for_owner
from mailward.cli.keyboard import choose, next_line
from mailward.cli.output import interactive, print_table, say
from mailward.errors import Conflict, Invalid, NotAllowed
from mailward.jobs.records import Actor, Job
from mailward.jobs.review import ANSWERS_GOOGLE, LetterReview, Review
from mailward.plural import counted

_HOLD_EVERY_SECONDS = 30
_MAX_UNPAGED = 3


async def decide_at_terminal(owner: OwnerService, job: Job, skip: Collection[int] = ()) -> Job:
    """Returns the item as it ended, or as it was if the owner did not say yes."""
    if not interactive():
        raise NotAllowed(
            "Approving takes a person at a real terminal.",
            "Run this in one, or use `mailward review`.",
        )
    owner.require_channel(job, Actor.TERMINAL)
    if not job.decidable and owner.can_try_again(job):
        job = owner.try_again(job, Actor.TERMINAL)
    owner.hold(job)
    if not job.decidable:
        raise Conflict(f"This is already {job.state}.", "`mailward outbox` shows what waits.")
    review = await owner.review(job)
    shown = {one.position for one in review.letters} | {one.position for one in review.entries}
    if strange := set(skip) - shown:
        raise Invalid(f"There is no message {min(strange) + 1} to skip.", "Nothing was done.")
    holding = asyncio.create_task(_hold(owner, job))
    try:
        if len(_unsent(review)) > _MAX_UNPAGED:
            await _show_batch(review, skip)
        else:
            show(review, skip, len(owner.mail_of(job)))
        if obstacle := owner.obstacle(job):
            say(f"This cannot go ahead as things stand. {obstacle}", "yellow")
        if owner.google_will_ask(job) and not review.question:
            say(ANSWERS_GOOGLE, "yellow")
        choice = await _ask(review)
    finally:
        holding.cancel()
    if choice is None:
        return owner.get(job.id)
    return await finish(
        owner, owner.approve(job, job.digest, Actor.TERMINAL, skip, choice, review.seen)
    )


def show(review: Review, skip: Collection[int] = (), total: int = 0) -> None:
    """Print all of a review. `total` is how many messages its table is drawn from."""
    _show_heading(review)
    if review.table:
        if total > (shown := len(review.table) - 1):
            say(f"A sample, {shown} of {total:,}. `mailward review` lists them all.", "yellow")
        print_table(review.table[0], review.table[1:])
    for entry in review.entries:
        left_out = ": left out" if entry.position in skip else ""
        say(f"\n{entry.position + 1}. {entry.title}{left_out}", "bold")
        if not left_out:
            _quote("\n".join((*entry.lines, entry.link)))
    for letter in _unsent(review):
        _show_letter(letter, letter.position in skip)
    _show_question(review)


async def _show_batch(review: Review, skip: Collection[int]) -> None:
    """Print a line for each message, then the messages a screen at a time."""
    _show_heading(review)
    rows = [
        (
            one.position + 1,
            ", ".join(each.email for each in one.message.recipients),
            one.message.subject,
            "left out" if one.position in skip else ", ".join(flag.kind for flag in one.flags),
        )
        for one in _unsent(review)
    ]
    print_table(["N", "To", "Subject", "Flags"], rows)
    letters = [one for one in _unsent(review) if one.position not in skip]
    room = 0
    for number, letter in enumerate(letters):
        height = len(letter.heading) + len(letter.flags) + letter.message.text.count("\n") + 4
        if height > room:
            left = counted(len(letters) - number, "message")
            print(f"\n{left} to read. Enter shows more, d goes on to decide:", end=" ", flush=True)
            if await next_line() not in ("\n", "\r\n"):
                break
            room = shutil.get_terminal_size().lines - 2
        room -= height
        _show_letter(letter)
    _show_question(review)


def _unsent(review: Review) -> list[LetterReview]:
    return [one for one in review.letters if one.state in ("prepared", "waiting", "scheduled")]


def _show_heading(review: Review) -> None:
    say(f"{review.title} ({review.job.account})", "bold")
    for line in (*map(for_owner, review.reasons), *review.details):
        _quote(line, margin="  ")


def _show_question(review: Review) -> None:
    if review.question:
        say("\nGoogle asks:", "bold")
        _quote(f"{review.question.title}\n{review.question.preview}")


async def finish(owner: OwnerService, job: Job) -> Job:
    """Wait for running work, with a bar where there is more than one step to it."""
    total = job.progress[1]
    with Progress(transient=True, disable=total < 2 or not interactive()) as bar:
        task = bar.add_task("Working", total=total)

        async def watch(now: Job) -> None:
            bar.update(task, completed=now.progress[0])

        return await owner.finish(job, watch)


def tell_outcome(owner: OwnerService, job: Job) -> None:
    outcomes = owner.outcomes(job)
    for one in outcomes:
        if len(outcomes) <= _MAX_UNPAGED or one.note:
            to = f" (to {', '.join(one.recipients)})" if one.recipients else ""
            say(f"{one.label}: {one.subject}{to} {one.note} {one.link}".rstrip())
    if len(outcomes) > 1:
        say(tally(job, outcomes), "bold")
    elif not outcomes:
        say(f"{job.state}: {job.payload.title}")
    if job.scheduled:
        say(" ".join(owner.times_in_words(job)))
    if warning := owner.daemon_warning(job):
        say(warning, "yellow")
    if problem := job.payload.problem:
        say(for_owner(f"{problem.message} {problem.hint}"), "red")


def _show_letter(letter: LetterReview, left_out: bool = False) -> None:
    say(f"\nMessage {letter.position + 1}{': left out' if left_out else ''}", "bold")
    if left_out:
        return
    message = letter.message
    _quote("\n".join(letter.heading), margin="  ")
    _quote(message.text)
    if letter.html_differs:
        say("  Its HTML version, which most readers see, reads differently:", "yellow")
        _quote(message.html_text)
    # Last, so that a long body cannot push them off the screen.
    _quote(f"Goes to: {', '.join(one.email for one in message.recipients)}", "bold", "  ")
    for flag in letter.flags:
        _quote(flag.text, "bold red" if flag.serious else "yellow", "  ! ")


def _quote(text: str, style: str = "", margin: str = "  │ ") -> None:
    """Every line gets the margin, so that no mail text can pass for a line of ours."""
    say("\n".join(margin + line for line in text.rstrip().split("\n")), style)


async def _ask(review: Review) -> str | None:
    """Google's choice, "" for a plain yes, or None."""
    if question := review.question:
        for number, (_, wording) in enumerate(question.choices, 1):
            say(f"  {number}. {wording}")
        chosen = await choose("Your answer (Enter decides later):", len(question.choices))
        return None if chosen is None else question.choices[chosen][0]
    print("\nSend? [y/N]" if review.letters else "\nGo ahead? [y/N]", end=" ", flush=True)
    return "" if (await next_line()).strip().lower() in ("y", "yes") else None


async def _hold(owner: OwnerService, job: Job) -> None:
    while True:
        owner.hold(job)
        await asyncio.sleep(_HOLD_EVERY_SECONDS)
