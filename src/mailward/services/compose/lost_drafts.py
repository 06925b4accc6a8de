"""Learns, by reading the drafts, what a save or discard did when its answer was lost."""

import asyncio
import hashlib
from collections.abc import Collection
from dataclasses import dataclass

from mailward import clock
from mailward.errors import Conflict, NotFound
from mailward.jobs.context import JobContext
from mailward.jobs.duplicates import require_no_claimant
from mailward.jobs.kinds import DraftStep, JobKind
from mailward.jobs.records import Job, Step, StepState
from mailward.lru import Lru
from mailward.mail.mime.headers import addresses_in, subject_of
from mailward.mail.mime.parser import parse_message
from mailward.mail.outgoing.bodies import contents_of
from mailward.mail.outgoing.trailers import split_trailer
from mailward.providers.protocol import DraftRef
from mailward.store.database import DAY
from mailward.view.fence import draft_key
from mailward.view.originals import any_draft, newest_drafts

SAVE, DISCARD = "save_draft", "discard_draft"
_CLOCK_SKEW_SECONDS = 600
_KINDS = (JobKind.EDIT, JobKind.INTERNAL)
_MAY_HAVE_WRITTEN = (StepState.CLAIMED, StepState.UNKNOWN, StepState.DONE)


@dataclass(frozen=True)
class _Seen:
    received: float
    key: str  # without a thread
    wording: str


class LostDrafts:
    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._seen: Lru[DraftRef, _Seen] = Lru(1_000_000)  # a whole batch may be looked for
        self._looking = asyncio.Lock()

    def likeness(self, raw: bytes) -> str:
        """Return what tells this draft again, where the provider does not keep its bytes."""
        if not self._context.mail.traits.rewrites_drafts:
            return ""
        wording = _wording(raw)
        return _digest(wording, len(wording))

    async def look(self, job: Job, step: Step[DraftStep]) -> bool:
        """Record a step as done if the drafts show that it was, and return whether they do."""
        context, edit = self._context, step.payload
        if edit.act == DISCARD:
            if gone := await context.mail.find_draft(edit.draft_id) is None:
                context.record(job, step, StepState.DONE)
            return gone
        async with self._looking:
            if not (edit.key and (ref := await self._find(step))):
                return False
            with context.transaction():
                for own in (context.own, context.store.own_mail(job.account, job.grant.fence)):
                    own.note_draft(ref.id, ref.message_id, edit.key, edit.masked)
                ids = {"draft_id": ref.id, "message_id": ref.message_id}
                context.record(job, step, StepState.DONE, saved_thread_id=ref.thread_id, **ids)
            return True

    async def settle(self, keys: Collection[str] = (), draft_ids: Collection[str] = ()) -> None:
        """Look for earlier writes of this content or to these drafts, before writing again."""
        context = self._context
        for job in context.jobs.recent(_KINDS, 0, context.address):
            if job.grant.fence != context.grant.fence:
                continue
            for step in context.jobs.steps(job, DraftStep, StepState.CLAIMED, StepState.UNKNOWN):
                if step.payload.key in keys or step.payload.draft_id in draft_ids:
                    require_no_claimant(context.store.home, job, step)
                    if not await self.look(job, step):
                        context.record(job, step, StepState.FAILED)

    def require_unsaved(self, key: str, since: float) -> None:
        """Refuse, in the claim's transaction, what another call has saved since this one looked."""
        jobs = self._context.jobs
        for job in jobs.recent(_KINDS, clock.now() - since, self._context.address):
            for step in jobs.steps(job, DraftStep, *_MAY_HAVE_WRITTEN):
                if step.payload.key == key and not step.payload.old_message_id and step.at > since:
                    raise Conflict(
                        "Another call has just saved the same draft.", "Ask again for its id."
                    )

    async def _find(self, step: Step[DraftStep]) -> DraftRef | None:
        context, edit = self._context, step.payload
        # A revision keeps its id, unless the provider could only put a new draft in its place.
        if edit.draft_id and (ref := await context.mail.find_draft(edit.draft_id)):
            seen = None if ref.message_id == edit.old_message_id else await self._read(ref)
            return ref if seen and _is_saved_by(seen, edit) else None
        written = context.own.drafts().keys() - context.own.drafts_like("")
        leeway = 2 * DAY if edit.likeness else _CLOCK_SKEW_SECONDS  # it may give only a date
        for ref in await newest_drafts(context.mail):
            if ref.id not in written and (seen := await self._read(ref)):
                if seen.received < step.at - leeway:
                    break
                if _is_saved_by(seen, edit):
                    return ref
        return None

    async def _read(self, ref: DraftRef) -> _Seen | None:
        if not (seen := self._seen.get(ref)):
            try:
                draft = await any_draft(self._context.mail, ref.id)
            except NotFound:
                return None
            wording = _wording(draft.raw) if self._context.mail.traits.rewrites_drafts else ""
            seen = _Seen(draft.message.received.timestamp(), draft_key(draft.raw, ""), wording)
            self._seen.put(ref, seen, 1000 + len(wording))
        return seen


def _is_saved_by(seen: _Seen, edit: DraftStep) -> bool:
    if not edit.likeness:
        return edit.key == seen.key + edit.thread_id
    # The provider may have put a signature and a quotation after the text.
    return edit.likeness == _digest(seen.wording, int(edit.likeness.partition(":")[0]))


def _wording(raw: bytes) -> str:
    root = parse_message(raw)
    recipients = sorted(each.key for each in addresses_in(root.headers, "To", "Cc", "Bcc"))
    words = [subject_of(root.headers).split(), split_trailer(contents_of(root).text).own.split()]
    return "\n".join(" ".join(line) for line in (recipients, *words))


def _digest(text: str, length: int) -> str:
    return f"{length}:{hashlib.sha256(text[:length].encode(errors='replace')).hexdigest()}"
