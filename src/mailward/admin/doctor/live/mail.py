"""Beliefs about sending, tried on one mail from the owner to the owner."""

from contextlib import suppress

from mailward.admin.doctor.live.trial import (
    TEXT,
    LiveRun,
    Probe,
    Skipped,
    expect,
    needing,
    words_of,
)
from mailward.errors import Conflict, Unavailable
from mailward.jobs.records import Actor, Job, Phase, StepState
from mailward.mail.composing import ComposeRequest
from mailward.mail.mime.headers import addresses_in, subject_of
from mailward.mail.mime.parser import parse_headers
from mailward.mail.types import SEND_MARK, SENT
from mailward.policy.capabilities import SEND
from mailward.providers.protocol import (
    Detail,
    Feature,
    History,
    Query,
    supported,
)

_LINK = "https://example.com/?page=41"  # decoded twice, "=41" would become "A"


async def _sent(trial: LiveRun) -> None:
    made, services = trial.made, trial.services
    services.engine.require_channel(Actor.TERMINAL)
    if Feature.HISTORY in trial.mailbox.features:
        made.sync_token = await supported(trial.mailbox, History).sync_token()
    body = f"{TEXT}\n\n{_LINK}"
    letter = ComposeRequest(
        to=[trial.account.address], subject=trial.title, body=body, signature=False
    )
    job, _ = await services.outbox.prepare([letter])
    try:
        made.staged = services.work.jobs.content(job, services.outbox.messages(job)[0]) or b""
        services.outbox.reserve(job, Actor.TERMINAL)
        # Never `confirm`: a trusted recipient or `unattended` must not stand in for the person.
        job = services.engine.ask(job, ["`mailward doctor --live` asks to send this."])
        job = await trial.decide(job)
    finally:
        _withdraw_and_note(trial, job)
    services.engine.raise_problem(job)
    if made.may_have_mail and not made.mail_id:
        raise Unavailable(
            "The answer to the send was lost, so it is not known whether it left.",
            f"Look in Sent, then run `mailward settle {job.id} --sent` or `--not-sent`.",
        )
    if problem := services.outbox.messages(job)[0].payload.problem:
        raise Unavailable(problem.message, problem.hint)
    if not made.mail_id:
        raise Skipped("You did not approve the mail.")
    expect(SENT in (await trial.message(made.mail_id, Detail.LABELS)).labels, "It is not in Sent.")


def _withdraw_and_note(trial: LiveRun, job: Job) -> None:
    """Whatever happened, nothing of the trial stays in the outbox for someone to approve later."""
    outbox = trial.services.outbox
    if outbox.get(job.id).phase is not Phase.CLOSED:
        with suppress(Conflict):
            trial.services.engine.cancel(job, Actor.TERMINAL)
    (step,) = outbox.messages(job)
    trial.made.may_have_mail = step.state in (StepState.CLAIMED, StepState.UNKNOWN, StepState.DONE)
    trial.made.mail_id = step.payload.sent.id if step.payload.sent else ""


async def _as_approved(trial: LiveRun) -> None:
    copy = await trial.message(needing(trial.made.mail_id, "mail"), Detail.FULL)
    approved = parse_headers(trial.made.staged)
    for name in ("From", "To", "Cc", "Bcc"):
        shown, sent = ([it.key for it in addresses_in(of, name)] for of in (approved, copy.headers))
        expect(shown == sent, f"{name} was changed.")
    expect(subject_of(copy.headers) == trial.title, "The subject was changed.")
    expect(TEXT in words_of(copy), "The text was changed.")


async def _link_kept(trial: LiveRun) -> None:
    copy = await trial.message(needing(trial.made.mail_id, "mail"), Detail.FULL)
    expect(_LINK in words_of(copy).split(), "Google rewrote it.")


async def _marked(trial: LiveRun) -> None:
    mail = needing(trial.made.mail_id, "mail")
    copy = await trial.message(mail, Detail.HEADERS)
    mark = parse_headers(trial.made.staged).get(SEND_MARK)
    expect(copy.headers.get(SEND_MARK).strip() == mark.strip(), "The header was dropped.")
    await _require_in_sent(trial, "")


async def _findable(trial: LiveRun) -> None:
    copy = await trial.message(needing(trial.made.mail_id, "mail"), Detail.LABELS)
    since = int(copy.received.timestamp()) - 120
    await _require_in_sent(trial, f'after:{since} to:"{trial.account.address}"')


async def _require_in_sent(trial: LiveRun, text: str) -> None:
    async def listed() -> bool:
        page = await trial.mailbox.list_messages(Query(text, (SENT,), True), 10)
        return trial.made.mail_id in [each.id for each in page.items]

    expect(await trial.soon(listed), "Sent did not list it in time.")


async def _in_history(trial: LiveRun) -> None:
    mail = needing(trial.made.mail_id, "mail")

    async def recorded() -> bool:
        history = await supported(trial.mailbox, History).changes_since(trial.made.sync_token)
        return bool(history and any(it.arrived and it.ref.id == mail for it in history.events))

    expect(await trial.soon(recorded), "The history lacked it.")


_LOST_SEND = "A send whose answer is lost stays unknown until you settle it."
BELIEFS = (
    Probe(
        "mail-sent",
        "An approved mail leaves, and is filed in Sent.",
        _LOST_SEND,
        _sent,
        SEND,
        Feature.SEND,
    ),
    Probe(
        "mail-intact",
        "It leaves with the sender, recipient, subject and text that you approved.",
        "What you approve may not be quite what leaves.",
        _as_approved,
        feature=Feature.SEND,
    ),
    Probe("mail-link", "A link in it stays as it was written.", "", _link_kept, ways=("hosted",)),
    Probe(
        "mail-marked",
        f"Its copy in Sent keeps the {SEND_MARK} header.",
        _LOST_SEND,
        _marked,
        ways=("api",),
    ),
    Probe(
        "mail-found",
        "Its copy in Sent is found by recipient and time.",
        "No probable match is shown for a send whose answer is lost.",
        _findable,
        ways=("hosted",),
    ),
    Probe(
        "history",
        "New mail shows in the mailbox's history.",
        "Checking for new mail may miss some.",
        _in_history,
        feature=Feature.HISTORY,
    ),
)
