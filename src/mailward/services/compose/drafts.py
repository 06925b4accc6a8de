"""Saves, revises and discards drafts, with the old bytes kept for undo."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import quote

from mailward import clock
from mailward.config import Capability
from mailward.errors import Conflict, Invalid, MailwardError, NotFound
from mailward.features import Feature
from mailward.jobs.context import JobContext
from mailward.jobs.duplicates import claimant_lock
from mailward.jobs.engine import Engine
from mailward.jobs.kinds import DraftStep, JobKind, JobPayload, MessageStep
from mailward.jobs.records import Job, Step, StepState
from mailward.jobs.worker import Run
from mailward.jobs.writer import Cost
from mailward.mail.composing import ComposeRequest
from mailward.mail.mime.headers import addresses_in, subject_of
from mailward.mail.mime.parser import parse_headers
from mailward.plural import counted
from mailward.providers.protocol import DraftRef
from mailward.services.compose.composer import Composed, Composer, StoredDraft
from mailward.services.compose.lost_drafts import DISCARD, SAVE, LostDrafts
from mailward.view.fence import draft_key

_ONE: Cost = ("drafts", 1)


@dataclass(frozen=True)
class Saved:
    composed: Composed
    ref: DraftRef | None = None
    error: MailwardError | None = None
    existed: bool = False  # the same draft was there already, so no second one was made


class Drafts:
    def __init__(self, context: JobContext, engine: Engine, letters: Composer) -> None:
        self._context = context
        self._engine = engine
        self._letters = letters
        self.lost = LostDrafts(context)

    def link(self, ref: DraftRef) -> str:
        if not self._context.mail.traits.web_link:
            return ""
        address, message = quote(self._context.address), quote(ref.message_id, safe="")
        return f"https://mail.google.com/mail/?authuser={address}#drafts?compose={message}"

    async def save(self, letters: Sequence[ComposeRequest]) -> tuple[Job, list[Saved]]:
        context = self._context
        context.permissions.require(Capability.DRAFT)
        if any(letter.draft_id for letter in letters) and not context.can(Feature.REPLACE_DRAFT):
            raise Invalid(
                "On this account drafts can be added, but not revised or discarded.",
                "Save a new draft without draft_id, and tell the owner which one is outdated.",
            )
        await self.lost.settle(draft_ids={each.draft_id for each in letters if each.draft_id})
        composed = await self._letters.compose_all(letters)
        for each in composed:
            if each.draft:
                self._require_unedited(each.draft)
        if len({each.key for each in composed}) < len(composed):
            raise Invalid("Two of the messages are identical.", "Give each once.")
        context.require_writes_allowed(drafts=[each.preview() for each in composed])
        looked = clock.now()
        existing = await self._existing({each.key for each in composed if not each.draft})
        context.budgets.check("drafts", len(composed) - len(existing))

        async def save_one(each: Composed) -> Saved:
            if ref := existing.get(each.key):
                return Saved(each, ref, existed=True)
            try:
                return Saved(each, await self._write(run, each, looked))
            except MailwardError as error:
                return Saved(each, error=error)

        payload = JobPayload(title=f"Save {counted(len(composed), 'draft')}")
        async with self._engine.at_once(JobKind.EDIT, payload, Capability.DRAFT) as run:
            saved = await asyncio.gather(*map(save_one, composed))
        if saved[0].error and all(each.error for each in saved):
            raise saved[0].error
        return context.jobs.get(run.job.id), saved

    async def discard(self, draft_id: str) -> Job:
        context = self._context
        context.permissions.require(Capability.DRAFT, Feature.DELETE_DRAFT)
        await self.lost.settle(draft_ids={draft_id})
        draft = await self._letters.stored(draft_id)
        self._require_unedited(draft)
        headers = parse_headers(draft.raw)
        subject = subject_of(headers)
        step = DraftStep(
            act=DISCARD,
            recipients=[each.email for each in addresses_in(headers, "To", "Cc", "Bcc")],
            subject=context.mail.redactor.letter_subject(subject),
            draft_id=draft.ref.id,
            old_thread_id=_thread_if_reply(draft),
        )
        payload = JobPayload(title="Discard a draft")
        async with self._engine.at_once(JobKind.EDIT, payload, Capability.DRAFT) as run:
            await self._delete(run, step, _ONE, draft.raw)
        return context.jobs.get(run.job.id)

    async def keep(self, job: Job, step: Step[MessageStep]) -> bool:
        """Save an unsent message as a draft, for the owner. Return False if it is one already.

        Its bytes stay stored until the draft is known to exist.
        """
        context = self._context
        with claimant_lock(context.store.home, job, step):  # so that two clicks cannot make two
            if (raw := context.jobs.content(job, step)) is None:
                return False
            draft_id = await self._keep(raw, step.payload)
            with context.transaction():
                context.jobs.update_step(job, step, StepState.KEPT, kept=True, draft_id=draft_id)
                context.jobs.drop_content(job, step)
        return True

    async def revert(self, run: Run, job: Job, step: Step[DraftStep]) -> bool:
        """Put one draft back as it was, unless the owner has touched it since."""
        context, edit = self._context, step.payload
        context.permissions.require(Capability.DRAFT)
        old = context.jobs.content(job, step)
        try:
            current = await self._letters.stored(edit.draft_id) if edit.draft_id else None
        except NotFound:
            current = None
        possible = (
            edit.act == SAVE and _is_as_saved(current, edit) if current else edit.act == DISCARD
        )
        if not (possible and (old or context.can(Feature.DELETE_DRAFT))):
            return False
        back = DraftStep(
            recipients=edit.recipients,
            subject=edit.subject,
            reverts=step.position,
            thread_id=edit.old_thread_id,
            masked=context.own.drew_on_masked_mail(edit.draft_id),
        )
        if not old:
            await self._delete(run, replace(back, act=DISCARD, draft_id=edit.draft_id))
        elif current or not await self._existing({draft_key(old, back.thread_id)}):
            await self._put(run, back, old, current)
        return True

    async def _keep(self, raw: bytes, letter: MessageStep) -> str:
        """Return the id of a draft with this content. The one that it was made from may serve."""
        context, key, replaced = self._context, draft_key(raw, letter.thread_id), None
        if ref := (await self._existing({key})).get(key):
            return ref.id
        if letter.draft and (ref := await context.mail.find_draft(letter.draft.id)):
            current = await self._letters.stored(ref.id)
            if draft_key(current.raw, "") == draft_key(raw, ""):
                return ref.id
            if ref.message_id == letter.draft.message_id and context.can(Feature.REPLACE_DRAFT):
                replaced = current
        step = DraftStep(
            recipients=letter.recipients,
            subject=letter.subject,
            thread_id=letter.thread_id,
            masked=letter.masked,
        )
        kind, verb = (JobKind.EDIT, "Revise") if replaced else (JobKind.INTERNAL, "Keep")
        async with self._engine.at_once(kind, JobPayload(title=f"{verb} a draft")) as run:
            return (await self._put(run, step, raw, replaced)).id

    async def _write(self, run: Run, composed: Composed, looked: float) -> DraftRef:
        step = DraftStep(
            recipients=composed.recipients,
            subject=composed.shown.subject,
            thread_id=composed.thread_id,
            masked=composed.masked,
        )
        ref = await self._put(run, step, composed.raw, composed.draft, _ONE, looked)
        self._letters.remember(ref, composed)
        return ref

    async def _put(
        self,
        run: Run,
        step: DraftStep,
        raw: bytes,
        old: StoredDraft | None,
        cost: Cost | None = None,
        looked: float = 0,
    ) -> DraftRef:
        """Save a draft, in place of `old` if that is given. `looked`: when it was found missing."""
        key, likeness = draft_key(raw, step.thread_id), self.lost.likeness(raw)
        step = replace(step, act=SAVE, key=key, likeness=likeness)
        if old:
            step = replace(
                step,
                draft_id=old.ref.id,
                old_message_id=old.ref.message_id,
                old_thread_id=_thread_if_reply(old),
            )
        check = partial(self.lost.require_unsaved, key, looked) if looked and not old else None
        with run.claim_new(step, cost, old.raw if old else None, check) as claim:
            async with claim.or_look(self.lost.look):
                ref = await claim.save_draft(raw, step.thread_id, step.draft_id, step.masked)
                claim.done(draft_id=ref.id, message_id=ref.message_id)
                return ref
        found = self._context.jobs.step(run.job, DraftStep, claim.step.position).payload
        return DraftRef(found.draft_id, found.message_id, found.saved_thread_id)

    async def _delete(
        self, run: Run, step: DraftStep, cost: Cost | None = None, old: bytes | None = None
    ) -> None:
        with run.claim_new(step, cost, old) as claim:
            async with claim.or_look(self.lost.look):
                await claim.delete_draft(step.draft_id)

    async def _existing(self, wanted: Collection[str]) -> dict[str, DraftRef]:
        """Return, by key, our drafts with that content that are still there and unedited."""
        await self.lost.settle(wanted)
        own = self._context.own
        keys = {one: key for key in wanted for one in own.drafts_like(key)}
        if not (keys or own.old_drafts()):
            return {}
        seen, old = own.drafts(), own.old_drafts()
        refs = await self._context.mail.drafts_among({*keys, *old})
        own.prune(old, existing={ref.id for ref in refs})
        return {
            keys[ref.id]: ref for ref in refs if ref.id in keys and seen[ref.id] == ref.message_id
        }

    def _require_unedited(self, draft: StoredDraft) -> None:
        if (
            self._context.own.drafts().get(draft.ref.id, draft.ref.message_id)
            != draft.ref.message_id
        ):
            raise Conflict(
                "The owner has edited this draft since you last saw it. It was left as it is.",
                "Read it with read_mail, by its draft_id, and then decide again.",
            )


def _thread_if_reply(draft: StoredDraft) -> str:
    return draft.ref.thread_id if parse_headers(draft.raw).get("In-Reply-To") else ""


def _is_as_saved(draft: StoredDraft, edit: DraftStep) -> bool:
    """Compare by content too: undoing a later revision gives the draft a new message id."""
    return (
        draft_key(draft.raw, edit.thread_id) == edit.key or draft.ref.message_id == edit.message_id
    )
