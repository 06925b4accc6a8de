"""The owner's corrections to a message that waits. They pass the same rules as its text."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mailward.errors import Conflict, Invalid
from mailward.jobs.context import JobContext
from mailward.jobs.duplicates import require_no_duplicate
from mailward.jobs.engine import Engine, require_digest
from mailward.jobs.kinds import MessageStep, SendPayload
from mailward.jobs.records import Actor, Job, Step, StepState
from mailward.jobs.sending import EDITED
from mailward.jobs.staging import digest_of
from mailward.mail.addresses import parse_address_header
from mailward.mail.composing import ComposeRequest, compose
from mailward.mail.composing.body import own_words
from mailward.mail.composing.request import checked_text
from mailward.mail.mime.parser import parse_headers, parse_message
from mailward.mail.outgoing.bodies import contents_of
from mailward.mail.outgoing.inspection import inspect
from mailward.mail.types import SHAPES_HEADER
from mailward.policy.recipients import check_recipients
from mailward.services.compose.composer import added_recipients, send_key
from mailward.view.safe import SafeLetter

EDITABLE = ("to", "cc", "bcc", "subject", "body")


@dataclass(frozen=True)
class Fields:
    """What the owner can change, as a form holds it."""

    to: str
    cc: str
    bcc: str
    subject: str
    body: str  # without the signature and the quoted or forwarded message, which stay
    markdown: bool = False
    at_risk: Sequence[str] = ()  # the formatting that a changed body would lose


def fields_of(context: JobContext, job: Job, position: int) -> Fields:
    return _fields(_pending(context, job, position)[1])


def edit(
    context: JobContext, engine: Engine, job: Job, position: int, new: Fields, by: Actor
) -> None:
    """Replace a message's bytes. The send gets a new digest, and waits for a decision on that."""
    step, old_raw = _pending(context, job, position)
    raw, changed = _rewritten(old_raw, new)
    if not changed:
        return
    message, letter = inspect(raw), step.payload
    recipients = [each.email for each in message.recipients]
    if not recipients:
        raise Invalid("The message has no recipient.", "Put an address in To, Cc or Bcc.")
    check_recipients(recipients, context.rules().send)
    engine.writer.check_sendable(raw)
    shapes = parse_headers(raw).get(SHAPES_HEADER)
    subject = SafeLetter.of(message, context.mail.redactor, letter.masked, shapes).subject
    key = send_key(raw, message, letter.thread_id)
    step = replace(step, fingerprint=key)
    with context.transaction():
        current = context.jobs.get(job.id)
        require_digest(current, job.digest)
        require_no_duplicate(context.jobs, job, step)
        others = (one for one in context.jobs.steps(job, MessageStep) if one.position != position)
        if any(one.fingerprint == key for one in others):
            raise Conflict("That would make two of the messages identical.", "Leave one out.")
        digest = digest_of(job.digest, position, hashlib.sha256(raw).hexdigest())
        context.jobs.replace_content(job, step, raw, digest)
        step = context.jobs.update_step(
            job,
            step,
            recipients=recipients,
            subject=context.mail.redactor.letter_subject(subject)
            if "subject" in changed
            else letter.subject,
            carries_more=letter.carries_more or bool(added_recipients(message, letter.parent)),
            revises=bool(letter.draft),
            edited=tuple(name for name in EDITABLE if name in (*letter.edited, *changed)),
        )
        prepared = current.payload_as(SendPayload).prepared_digest or job.digest
        job = context.jobs.update(job, prepared_digest=prepared, reasons=[EDITED], problem=None)
        context.log(job, "edit", ", ".join(changed), step, by)


def _pending(context: JobContext, job: Job, position: int) -> tuple[Step[MessageStep], bytes]:
    step = context.jobs.step(job, MessageStep, position)
    raw = context.jobs.content(job, step)
    if not (raw and job.decidable and step.state is StepState.PENDING):
        raise Conflict("That message can no longer be changed.", "It was left as it is.")
    return step, raw


def _fields(raw: bytes) -> Fields:
    message = inspect(raw)
    to, cc, bcc = (", ".join(map(str, each)) for each in (message.to, message.cc, message.bcc))
    return Fields(to, cc, bcc, message.subject, *own_words(contents_of(parse_message(raw))))


def _rewritten(raw: bytes, new: Fields) -> tuple[bytes, list[str]]:
    """Return the new bytes, and the fields that differ. All others stay byte for byte."""
    old = _fields(raw)
    body = checked_text(new.body).rstrip()

    def addresses(before: str, after: str) -> list[str] | None:
        listed = re.sub(r'("[^"]*")|[;\r\n]', lambda found: found[1] or ",", after)
        return None if after.strip() == before else list(map(str, parse_address_header(listed)))

    request = ComposeRequest(
        to=addresses(old.to, new.to),
        cc=addresses(old.cc, new.cc),
        bcc=addresses(old.bcc, new.bcc),
        subject=None if new.subject == old.subject else new.subject,
        body=None if body == old.body.rstrip() else body,
        markdown=old.markdown,
        plain_only=not inspect(raw).html,
    )
    changed = [name for name in EDITABLE if getattr(request, name) is not None]
    return compose(request, (), base=raw).raw, changed
