"""The five tools that send in one call. Each stages and confirms through the outbox."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from mcp.types import CallToolResult

from mailward import clock
from mailward.config import Capability
from mailward.errors import MailwardError, NotAllowed, Unavailable
from mailward.jobs.kinds import JobKind
from mailward.jobs.records import Job, StepState
from mailward.mail.composing import ComposeRequest
from mailward.policy.capabilities import COMPOSE
from mailward.server.call import Call
from mailward.server.compat.gmail_mcp import letters
from mailward.server.compat.gmail_mcp.arguments import identifier
from mailward.server.compat.gmail_mcp.drafts import DRAFT_ID, accept_draft_id
from mailward.server.compat.gmail_mcp.results import (
    follow,
    lines,
    text,
    unfinished,
    with_http_status,
)
from mailward.server.results import instant
from mailward.server.schema import Arguments, record, string
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.account import AccountServices
from mailward.services.requests import RECENT_SECONDS, Staged

Write = Callable[[AccountServices, Arguments], Awaitable[ComposeRequest]]

_APPROVAL = (
    " The owner may have to approve it first: then the answer is an error that says so, and"
    " repeating the same call tells how it stands without sending twice."
)
_EARLIER = "\nNote: this is the message asked for earlier. It left at {}; no new one was sent."


def tools(offer: Offer, require_imported: Callable[[], None]) -> Offered:
    sends, denial = Sends(require_imported), offer.denial
    no_sends = denial(Capability.SEND)
    no_replies = no_sends or denial(Capability.READ)
    answer = record({"messageId": identifier(), **letters.CONTENT}, "messageId", "body")
    forward = {
        "messageId": identifier(),
        **letters.RECIPIENTS,
        "body": string("A preface"),
        "attachments": letters.ATTACHMENTS,
    }
    yield (
        Tool(
            "send_email",
            f"Send a new message, or one in the thread given.{_APPROVAL}",
            record(letters.MESSAGE, *letters.REQUIRED),
            Effect.SENDS,
            sends.message,
        ),
        no_sends,
    )
    description = f"Answer a message's author, with all its other recipients in Cc.{_APPROVAL}"
    yield Tool("reply_all", description, answer, Effect.SENDS, sends.reply_to_all), no_replies
    description = f"Answer a message at its Reply-To address, or else its sender's.{_APPROVAL}"
    yield Tool("reply_to_email", description, answer, Effect.SENDS, sends.reply), no_replies
    yield (
        Tool(
            "forward_email",
            f"Forward a message's text, without its attachments, in a new thread.{_APPROVAL}",
            record(forward, "messageId", "to"),
            Effect.SENDS,
            sends.forward,
        ),
        no_replies,
    )
    yield (
        Tool(
            "send_draft",
            f"Send a draft as it is.{_APPROVAL}",
            record(DRAFT_ID, "id"),
            Effect.SENDS,
            sends.draft,
            accept_draft_id,
        ),
        denial(Capability.SEND, scope=COMPOSE),
    )


@dataclass(frozen=True)
class Sends:
    require_imported: Callable[[], None]  # raises while that product's lists are not taken over

    async def message(self, call: Call, arguments: Arguments) -> CallToolResult:
        sent = await self._send(call, arguments, letters.message)
        return text(f"Email sent successfully with ID: {sent['Message ID']}{sent['note']}")

    async def reply(self, call: Call, arguments: Arguments) -> CallToolResult:
        sent = await self._send(call, arguments, letters.reply)
        return _report("Reply", sent, "To", "Subject", "Thread ID")

    async def reply_to_all(self, call: Call, arguments: Arguments) -> CallToolResult:
        sent = await self._send(call, arguments, letters.reply_to_all)
        return _report("Reply to all", sent, "To", "CC", "Subject", "Thread ID")

    async def forward(self, call: Call, arguments: Arguments) -> CallToolResult:
        sent = await self._send(call, arguments, letters.forward)
        return _report("Forward", sent, "To", "CC", "BCC", "Subject")

    async def draft(self, call: Call, arguments: Arguments) -> CallToolResult:
        with with_http_status():
            sent = await self._send(call, arguments, _as_it_is)
        return _report(f"Draft {arguments['id']}", sent, "Message ID", "Thread ID")

    async def _send(self, call: Call, arguments: Arguments, write: Write) -> dict[str, str]:
        """Return the sent message's fields. Raise unless Gmail has taken it."""
        self.require_imported()

        async def stage() -> Staged:
            job, (composed,) = await call.services.outbox.prepare(
                [await write(call.services, arguments)]
            )
            preview = composed.preview()
            return job, {key: preview[key] for key in ("to", "cc", "bcc", "subject")}

        job, preview = await follow(call, JobKind.SEND, arguments, stage)
        if job.state != "sent":
            raise _not_sent(call.services, job)
        letter, closed = call.services.outbox.messages(job)[0].payload, job.closed or clock.now()
        earlier = _EARLIER.format(instant(closed)) if clock.now() - closed > RECENT_SECONDS else ""
        return {
            "Message ID": letter.sent.id if letter.sent else "unknown",
            "Thread ID": (letter.sent or letter).thread_id,
            "Subject": preview["subject"],
            **{name: ", ".join(preview[name.lower()]) for name in ("To", "CC", "BCC")},
            "note": earlier + letters.noted(letter.notes),
        }


async def _as_it_is(services: AccountServices, arguments: Arguments) -> ComposeRequest:
    return ComposeRequest(draft_id=arguments["id"])


def _report(what: str, sent: Mapping[str, str], *names: str) -> CallToolResult:
    fields = {name: sent[name] or "(none)" for name in names}
    return text(f"{what} sent successfully.\n{lines(fields)}{sent['note']}")


def _not_sent(services: AccountServices, job: Job) -> MailwardError:
    step = services.outbox.messages(job)[0]
    if step.state is StepState.UNKNOWN:
        return Unavailable(
            f"Gmail's answer to request {job.id} was lost, so the message may have left.",
            "Do not write it again. Repeating this very call only looks for it in Sent, and the"
            " owner can settle it with `mailward settle`.",
        )
    if step.state is StepState.KEPT:
        return NotAllowed("Not sent: the owner kept it as a draft instead.")
    if step.payload.problem:
        problem = step.payload.problem.as_error()
        problem.message = f"Not sent: {problem.message}"
        return problem
    return unfinished(services, job, "Not confirmed yet" if job.state == "sending" else "Not sent")
