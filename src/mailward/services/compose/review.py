"""What should stand out to the owner about messages that wait to be sent."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from mailward.errors import MailwardError
from mailward.jobs.context import JobContext
from mailward.jobs.kinds import MessageStep
from mailward.jobs.records import Job, Step, StepState
from mailward.jobs.review import Answered, Flag, LetterReview, Review
from mailward.mail.mime.headers import addresses_in, is_auto_reply, sender_of, subject_of
from mailward.mail.outgoing.inspection import Outgoing, inspect
from mailward.mail.types import DRAFT, SENT
from mailward.providers.protocol import Detail, ThreadRef
from mailward.services.compose.composer import may_miss_reply_to, newcomers
from mailward.view.fence import require_all
from mailward.view.originals import original_of
from mailward.view.queries import Search
from mailward.view.safe import SafeMessage

_LOOKUP_SECONDS = 10
_MAX_LOOKED_UP = 200
_MAX_NEWER = 5
_MAX_SHOWN_WITH_PARENT = 3


class SendReviewer:
    def __init__(self, work: JobContext) -> None:
        self._work = work

    async def review(self, job: Job) -> Review:
        jobs = self._work.jobs
        letters = [
            (step, inspect(raw))
            for step in jobs.steps(job, MessageStep)
            if (raw := jobs.content(job, step)) is not None
        ]
        steps = [step for step, _ in letters]
        everyone = {each.key for _, message in letters for each in message.recipients}
        strangers: set[str] = set()
        answered: Mapping[int, str] = {}
        parents: Sequence[Answered | None] = [None] * len(steps)
        reasons = []
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                strangers, answered = await self._look_up(everyone, steps)
                if len(steps) <= _MAX_SHOWN_WITH_PARENT:
                    parents = await asyncio.gather(*map(self.answered, steps))
        except (MailwardError, TimeoutError):
            reasons.append("First-time recipients and newer answers could not be checked.")
        reviews = tuple(
            LetterReview(
                step.position,
                job.state_of(step),
                message,
                tuple(self._flags(job, step, message, strangers, answered)),
                frozenset(strangers & {each.key for each in message.recipients}),
                parent,
                has_parent=bool(step.payload.parent),
            )
            for (step, message), parent in zip(letters, parents, strict=True)
        )
        return Review(job, job.payload.title, tuple(reasons), reviews)

    async def answered(self, step: Step[MessageStep]) -> Answered | None:
        """The mail that a letter answers. In a long batch it is fetched only when opened."""
        if not (parent := step.payload.parent):
            return None
        found = require_all(await self._work.mail.get_messages([parent.id], Detail.FULL))
        return self._unmasked(found[parent.id]) if found else None

    async def newer(self, step: Step[MessageStep]) -> list[Answered]:
        """Return the last few messages that others wrote after the one that a letter answers."""
        parent, mail = step.payload.parent, self._work.mail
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

    def _unmasked(self, message: SafeMessage) -> Answered:
        original = original_of(message)
        headers = original.message.headers
        return Answered(
            sender_of(headers),
            subject_of(headers),
            message.received.astimezone(self._work.zone),
            original.text,
            addresses_in(headers, "To"),
            addresses_in(headers, "Cc"),
            [file.name for file in message.files if not file.embedded],
        )

    async def _look_up(
        self, everyone: set[str], steps: Sequence[Step[MessageStep]]
    ) -> tuple[set[str], Mapping[int, str]]:
        if not self._work.mail.traits.lists_are_cheap and len(everyone) > _MAX_SHOWN_WITH_PARENT:
            raise TimeoutError  # a search for each address would cost too much
        asked = sorted(everyone)[:_MAX_LOOKED_UP]
        known = await asyncio.gather(*map(self._work.mail.has_written_to, asked))
        familiar = {address for address, written in zip(asked, known, strict=True) if written}
        return everyone - familiar - {self._work.address}, await self._answered_since(steps)

    async def _answered_since(self, steps: Sequence[Step[MessageStep]]) -> Mapping[int, str]:
        """Who has written in each letter's thread after the message that it answers."""
        replies = [
            (step, of) for step in steps if step.payload.thread_id and (of := step.payload.parent)
        ]
        if not replies:
            return {}
        since = max(int(min(parent.received for _, parent in replies)) - 1, 0)
        lately = await self._work.guarded_search.messages(
            Search(f"after:{since} -in:drafts"), most=2000
        )
        parent_ids = {parent.id for _, parent in replies}
        newer: dict[str, str] = {}
        for ref in lately.refs:
            newer.setdefault(ref.thread_id, ref.id)
        moved = {
            thread_id
            for thread_id in (step.payload.thread_id for step, _ in replies)
            if (newer[thread_id] not in parent_ids if thread_id in newer else not lately.complete)
        }
        refs = [ThreadRef(thread_id) for thread_id in moved]
        threads = require_all(await self._work.mail.get_threads(refs, Detail.HEADERS))
        answered = {}
        for step, parent in replies:
            messages = (
                list(thread.messages) if (thread := threads.get(step.payload.thread_id)) else []
            )
            for message in messages:
                later = message.id != parent.id and message.received.timestamp() >= parent.received
                if later and not (message.labels & {SENT, DRAFT} or is_auto_reply(message.headers)):
                    answered[step.position] = str(sender_of(message.headers) or "Someone")
        return answered

    def _flags(
        self,
        job: Job,
        step: Step[MessageStep],
        message: Outgoing,
        strangers: set[str],
        answered: Mapping[int, str],
    ) -> Iterator[Flag]:
        parent = step.payload.parent
        keys = [each.key for each in message.recipients]
        if step.payload.masked:
            yield Flag("secret", "Draws on mail with a one-time code or sign-in link", True)
        if step.payload.unchecked:
            yield Flag("unchecked", "Carries a file that could not be checked for codes", True)
        if who := answered.get(step.position):
            yield Flag("answered", f"{who} has answered since", True)
        duplicates = self._work.jobs.duplicates(job.account, step.fingerprint)
        for ended, verb in ((StepState.DONE, "sent"), (StepState.REJECTED, "rejected")):
            if times := [at for _, _, state, at in duplicates if state is ended]:
                day = datetime.fromtimestamp(max(times), self._work.zone)
                yield Flag("repeat", f"You {verb} this same message on {day:%d %b at %H:%M}", True)
        if parent and (diverted := set(keys) & set(parent.reply_to) - {parent.sender}):
            where = ", ".join(sorted(diverted))
            yield Flag("reply-to", f"Goes to the Reply-To {where}, not to {parent.sender}", True)
        if parent and may_miss_reply_to(message, parent):
            unknown = "Google does not give the Reply-To of mail with files"
            yield Flag("reply-to", f"Goes to {parent.sender}: {unknown}", True)
        if joining := newcomers(message, parent):
            yield Flag("newcomer", f"Quoted history reaches {', '.join(joining)}, new to it", True)
        if new := [key for key in keys if key in strangers]:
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
