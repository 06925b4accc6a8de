"""Removing what a trial made, and saying what is left."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from mailward.admin.doctor.findings import Finding, Status
from mailward.admin.doctor.live.trial import NAME, LiveRun
from mailward.errors import MailwardError, NotFound
from mailward.jobs.kinds import JobKind
from mailward.jobs.records import Actor
from mailward.mail.types import INBOX, TRASH
from mailward.policy.capabilities import MODIFY
from mailward.providers.protocol import Feature, supported
from mailward.providers.writes import Deleter, Labeler


async def tidy(trial: LiveRun, report: Callable[[Finding], None]) -> None:
    """Reports even when it is itself interrupted."""
    made = trial.made
    anything = made.may_have_draft or made.draft or made.may_have_label or made.may_have_mail
    try:
        steps: tuple[Callable[[LiveRun], Awaitable[None]], ...] = (
            _draft,
            _mail,
            _label,
            _questions,
        )
        for step in steps:
            with suppress(MailwardError):
                await step(trial)
    finally:
        report(_what_is_left(trial, bool(anything)))


async def _draft(trial: LiveRun) -> None:
    made = trial.made
    if made.may_have_draft and made.draft and Feature.DELETE_DRAFT in trial.mailbox.features:
        with suppress(NotFound):
            await supported(trial.mailbox, Deleter).delete_draft(made.draft.id)
        made.may_have_draft = False


async def _mail(trial: LiveRun) -> None:
    made = trial.made
    if made.mail_id and not made.mail_in_trash and trial.has_scope(MODIFY):
        await supported(trial.mailbox, Labeler).relabel([made.mail_id], [TRASH], [INBOX])
        made.mail_in_trash = True


async def _label(trial: LiveRun) -> None:
    """By name, so that a duplicate goes too, and one whose answer was lost."""
    if trial.made.may_have_label and Feature.DELETE_FOREVER in trial.mailbox.features:
        for label in await trial.mailbox.labels():
            if label.name.lower() == trial.title.lower():
                await supported(trial.mailbox, Deleter).delete_label(label.id)
        trial.made.may_have_label = False


async def _questions(trial: LiveRun) -> None:
    """Showing the mail searches Sent, about which Google may have asked."""
    engine = trial.services.engine
    for job in engine.recent(JobKind.QUESTION):
        if job.undecided and job.grant.tool_set == trial.services.work.grant.tool_set:
            engine.cancel(job, Actor.TERMINAL)


def _what_is_left(trial: LiveRun, made_anything: bool) -> Finding:
    made, address = trial.made, trial.account.address
    things = (
        ("the test draft", made.may_have_draft, made.draft),
        ("the test label", made.may_have_label, made.label),
        ("the test mail", made.may_have_mail and not made.mail_in_trash, made.mail_id),
    )
    left = [name if certain else f"perhaps {name}" for name, there, certain in things if there]
    in_trash = " The test mail is in Trash." if made.mail_in_trash else ""
    if left:
        message = f"Left in the account: {', '.join(left)}.{in_trash}"
        cure = f"Delete what is left in Gmail. Each is named {NAME}, and ends in {trial.tag}."
        return Finding("clean-up", Status.WARNING, message, cure, address)
    if made.mail_in_trash:
        return Finding(
            "clean-up", Status.OK, f"{in_trash} Nothing else is left.".strip(), "", address
        )
    message = "Nothing is left." if made_anything else "Nothing was made."
    return Finding("clean-up", Status.OK, message, about=address)
