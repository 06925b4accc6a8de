"""What should stand out to the owner about messages that wait to be sent."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import starmap

from mailward.errors import MailwardError
from mailward.jobs.context import JobContext
from mailward.jobs.kinds import MessageStep, Parent
from mailward.jobs.records import Job, Step, StepState
from mailward.jobs.review import Answered, Flag, LetterReview, Review
from mailward.jobs.sending import rejected_recipients
from mailward.mail.mime.headers import addresses_in, sender_of, subject_of
from mailward.mail.outgoing.inspection import Outgoing, inspect
from mailward.mail.types import DRAFT, SENT
from mailward.policy.recipients import canonical
from mailward.providers.protocol import Detail, ThreadRef
from mailward.services.compose.answers import later_answers
from mailward.services.compose.composer import added_recipients, may_miss_reply_to
from mailward.services.compose.list_addresses import list_addresses
from mailward.services.compose.schedule import in_words
from mailward.view.fetching import require_all
from mailward.view.near_misses import NearMisses
from mailward.view.originals import original_of
from mailward.view.safe import SafeMessage

_LOOKUP_SECONDS = 10
_MAX_LOOKED_UP = 200
_MAX_NEWER = 5
_MAX_SHOWN_WITH_PARENT = 3


@dataclass
class _Found:
    """What was looked up in the mailbox, by position. It may be cut short by time or quota."""

    answers: dict[int, dict[str, str]]
    strangers: set[str] = field(default_factory=set)
    parents: dict[int, Answered | None] = field(default_factory=dict)
    elsewhere: set[int] = field(default_factory=set)
    aliases_unknown: bool = False


def _replies(steps: Sequence[Step[MessageStep]]) -> list[tuple[Step[MessageStep], Parent]]:
    return [(step, of) for step in steps if step.payload.thread_id and (of := step.payload.parent)]


def _since(parent: Parent) -> int:
    return max(int(parent.received) - 1, 0)


class SendReviewer:
    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._near_misses = NearMisses(context.mail, past_fence=True)

    async def review(self, job: Job) -> Review:
        jobs = self._context.jobs
        letters = [
            (step, inspect(raw))
            for step in jobs.steps(job, MessageStep)
            if (raw := jobs.content(job, step)) is not None
        ]
        steps = [step for step, _ in letters]
        everyone = {each.key for _, message in letters for each in message.recipients}
        found = _Found(answers={step.position: dict(step.payload.answers) for step in steps})
        reasons = []
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                if any(self._from_alias(message) for _, message in letters):
                    aliases = await self._context.mail.aliases()
                    found.aliases_unknown = any(alias.others_unknown for alias in aliases)
                await self._find_answers(steps, found)
                found.strangers = await self._strangers(everyone)
                if len(steps) <= _MAX_SHOWN_WITH_PARENT:
                    for step in steps:
                        found.parents[step.position] = await self.answered(step)
                await self._find_other_threads(steps, found)
        except (MailwardError, TimeoutError):
            reasons.append("First-time recipients and newer answers could not be checked.")
        meant: Mapping[str, str] = {}
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOOKUP_SECONDS):
                meant = await self._near_misses.of(found.strangers)
        rejected = rejected_recipients(self._context, job)
        reviews = tuple(
            LetterReview(
                step.position,
                job.state_of(step),
                message,
                (*self._typos(message, meant), *self._flags(job, step, message, found, rejected)),
                frozenset(found.strangers & {each.key for each in message.recipients}),
                found.parents.get(step.position),
                has_parent=bool(step.payload.parent),
                answers=tuple(found.answers[step.position]),
            )
            for step, message in letters
        )
        times = in_words(self._context.jobs, job, self._context.zone)
        return Review(job, job.payload.title, tuple(reasons), reviews, tuple(times))

    async def answered(self, step: Step[MessageStep]) -> Answered | None:
        """Return the mail that a letter answers. In a long batch it is fetched only when opened."""
        if not (parent := step.payload.parent):
            return None
        found = require_all(await self._context.mail.get_messages([parent.id], Detail.FULL))
        return self._unmasked(found[parent.id]) if found else None

    async def newer(self, step: Step[MessageStep]) -> list[Answered]:
        """Return the last few messages that others wrote after the one that a letter answers."""
        parent, mail = step.payload.parent, self._context.mail
        if not (parent and step.payload.thread_id):
            return []
        threads = await mail.get_threads([ThreadRef(step.payload.thread_id)], Detail.HEADERS)
        later = [
            each.id
            for thread in require_all(threads).values()
            for each in thread.messages
            if each.id != parent.id
            and each.received.timestamp() >= parent.received
            and not each.labels & {SENT, DRAFT}
        ]
        found = require_all(await mail.get_messages(later[-_MAX_NEWER:], Detail.FULL))
        return [self._unmasked(each) for each in found.values()]

    def _from_alias(self, message: Outgoing) -> bool:
        return message.sender.key not in ("", self._context.address)

    def _unmasked(self, message: SafeMessage) -> Answered:
        original = original_of(message)
        headers = original.message.headers
        return Answered(
            sender_of(headers),
            subject_of(headers),
            message.received.astimezone(self._context.zone),
            original.text,
            addresses_in(headers, "To"),
            addresses_in(headers, "Cc"),
            [file.name for file in message.files if not file.embedded],
        )

    async def _strangers(self, everyone: set[str]) -> set[str]:
        """Return those of the addresses that the owner has never written to."""
        mail, asked = self._context.mail, sorted(everyone)[:_MAX_LOOKED_UP]
        if mail.traits.lists_are_cheap or len(asked) <= _MAX_SHOWN_WITH_PARENT:
            known = await asyncio.gather(*map(mail.outside.has_written_to, asked))
            familiar = {address for address, written in zip(asked, known, strict=True) if written}
        else:
            familiar = await mail.outside.written_to_among(asked)
        familiar -= list_addresses(self._context)
        return everyone - familiar - {self._context.address}

    async def _find_answers(self, steps: Sequence[Step[MessageStep]], found: _Found) -> None:
        """Read the threads that have moved on. One list of ids rules out most of them."""
        mail, replies = self._context.mail, _replies(steps)
        if len(replies) > _MAX_SHOWN_WITH_PARENT:
            since = min(_since(parent) for _, parent in replies)
            lately = await mail.outside.mail_since(
                since, pages=10 if mail.traits.lists_are_cheap else 1
            )
            newest = {ref.thread_id: ref.id for ref in reversed(lately.items)}
            replies = [
                (step, parent)
                for step, parent in replies
                if newest.get(step.payload.thread_id, "" if lately.next_token else parent.id)
                != parent.id
            ]

        async def find(step: Step[MessageStep]) -> None:
            found.answers[step.position] |= await later_answers(mail, step.payload)

        await asyncio.gather(*(find(step) for step, _ in replies))

    async def _find_other_threads(self, steps: Sequence[Step[MessageStep]], found: _Found) -> None:
        """Find the replies whose recipients have since written in another thread."""
        mail, replies = self._context.mail, _replies(steps)

        async def find(step: Step[MessageStep], parent: Parent) -> None:
            if people := {each.lower() for each in step.payload.recipients} - {
                self._context.address
            }:
                theirs = (await mail.outside.mail_since(_since(parent) + 1, sorted(people))).items
                if any(ref.thread_id != step.payload.thread_id for ref in theirs):
                    found.elsewhere.add(step.position)

        if mail.traits.lists_are_cheap or len(replies) <= _MAX_SHOWN_WITH_PARENT:
            await asyncio.gather(*starmap(find, replies))

    def _typos(self, message: Outgoing, meant: Mapping[str, str]) -> Iterator[Flag]:
        for typed in (each.key for each in message.recipients if each.key in meant):
            text = f"Did you mean {meant[typed]}? You have never written to {typed}"
            yield Flag("near-miss", text, True, hidden_mail=self._context.mail.hides_mail)

    def _flags(
        self,
        job: Job,
        step: Step[MessageStep],
        message: Outgoing,
        found: _Found,
        rejected: set[str],
    ) -> Iterator[Flag]:
        parent = step.payload.parent
        keys = [each.key for each in message.recipients]
        if step.payload.masked:
            yield Flag("secret", "Draws on mail with a one-time code or sign-in link", True)
        if step.payload.unchecked:
            yield Flag("unchecked", "Carries a file that could not be checked for codes", True)
        if found.aliases_unknown and self._from_alias(message):
            unchecked = "unchecked: if it is not your alias, Gmail puts your own address there"
            yield Flag("sender", f"From {message.sender.email} is {unchecked}", True)
        if who := dict.fromkeys(found.answers[step.position].values()):
            yield Flag("answered", f"{', '.join(who)} has answered since", True)
        if step.position in found.elsewhere:
            yield Flag("elsewhere", "A recipient has since written to you in another thread", True)
        duplicates = self._context.jobs.duplicates(job.account, step.fingerprint)
        for ended, verb in ((StepState.DONE, "sent"), (StepState.REJECTED, "rejected")):
            if times := [at for _, _, state, at in duplicates if state is ended]:
                day = datetime.fromtimestamp(max(times), self._context.zone)
                yield Flag("repeat", f"You {verb} this same message on {day:%d %b at %H:%M}", True)
        if again := [key for key in keys if canonical(key) in rejected]:
            yield Flag("rejected", f"You have lately rejected mail to {', '.join(again)}", True)
        if parent and (diverted := set(keys) & set(parent.reply_to) - {parent.sender}):
            where = ", ".join(sorted(diverted))
            yield Flag("reply-to", f"Goes to the Reply-To {where}, not to {parent.sender}", True)
        if parent and may_miss_reply_to(message, parent):
            unknown = "Google does not give the Reply-To of mail with files"
            yield Flag("reply-to", f"Goes to {parent.sender}: {unknown}", True)
        if joining := added_recipients(message, parent):
            yield Flag("newcomer", f"Quoted history reaches {', '.join(joining)}, new to it", True)
        if new := [key for key in keys if key in found.strangers]:
            yield Flag("first-time", f"First-time recipient: {', '.join(new)}")
        if message.bcc:
            yield Flag("bcc", f"Bcc: {', '.join(each.email for each in message.bcc)}", True)
        if message.hidden_text:
            yield Flag("hidden", "Holds text that the recipient will not see", True)
        if message.remote_loads:
            yield Flag("remote", "Loads content from the web when opened", True)
        if message.forwards:
            yield Flag("forward", "Forwards another message")
        if message.files:
            yield Flag("files", f"Files: {', '.join(part.filename for part in message.files)}")
        if message.signed_by_provider:
            yield Flag("signature", "Google adds your Gmail signature, which is not shown here")
        if message.links:
            yield Flag("links", f"Links: {len(message.links)}")
