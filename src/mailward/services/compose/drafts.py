"""Saves, revises and discards drafts, with the old bytes kept for undo."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote

from mailward.config import Capability
from mailward.errors import Conflict, Invalid, MailwardError, NotFound
from mailward.jobs.context import JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.kinds import DraftStep, JobKind, JobPayload, MessageStep
from mailward.jobs.records import Job, Step
from mailward.jobs.worker import Run
from mailward.mail.composing import ComposeRequest
from mailward.mail.mime.headers import addresses_in, subject_of
from mailward.mail.mime.parser import parse_headers
from mailward.plural import counted
from mailward.providers.protocol import DraftRef, Feature
from mailward.services.compose.composer import Composed, Composer, StoredDraft
from mailward.view.fence import draft_key

SAVE, DISCARD = "save_draft", "discard_draft"


@dataclass(frozen=True)
class Saved:
    composed: Composed
    ref: DraftRef | None = None
    error: MailwardError | None = None
    existed: bool = False  # the same draft was there already, so no second one was made


class Drafts:
    def __init__(self, work: JobContext, engine: Engine, letters: Composer) -> None:
        self._work = work
        self._engine = engine
        self._letters = letters

    def link(self, ref: DraftRef) -> str:
        if not self._work.mail.traits.web_link:
            return ""
        address, message = quote(self._work.address), quote(ref.message_id, safe="")
        return f"https://mail.google.com/mail/?authuser={address}#drafts?compose={message}"

    async def save(self, letters: Sequence[ComposeRequest]) -> tuple[Job, list[Saved]]:
        work = self._work
        work.permissions.require(Capability.DRAFT)
        if any(letter.draft_id for letter in letters) and not work.can(Feature.REPLACE_DRAFT):
            raise Invalid(
                "On this account drafts can be added, but not revised or discarded.",
                "Save a new draft without draft_id, and tell the owner which one is outdated.",
            )
        composed = await self._letters.compose_all(letters)
        for each in composed:
            if each.draft:
                self._require_unedited(each.draft)
        if len({each.key for each in composed}) < len(composed):
            raise Invalid("Two of the messages are identical.", "Give each once.")
        work.require_writes_allowed(drafts=[each.preview() for each in composed])
        existing = await self._duplicates(composed)
        work.budgets.check("drafts", len(composed) - len(existing))

        async def save_one(each: Composed) -> Saved:
            if ref := existing.get(each.key):
                return Saved(each, ref, existed=True)
            try:
                return Saved(each, await self._write(run, each))
            except MailwardError as error:
                return Saved(each, error=error)

        payload = JobPayload(title=f"Save {counted(len(composed), 'draft')}")
        async with self._engine.at_once(JobKind.EDIT, payload, Capability.DRAFT) as run:
            saved = await asyncio.gather(*map(save_one, composed))
        if saved[0].error and all(each.error for each in saved):
            raise saved[0].error
        return work.jobs.get(run.job.id), saved

    async def discard(self, draft_id: str) -> Job:
        work = self._work
        work.permissions.require(Capability.DRAFT, Feature.DELETE_DRAFT)
        draft = await self._letters.stored(draft_id)
        self._require_unedited(draft)
        headers = parse_headers(draft.raw)
        subject = subject_of(headers)
        step = DraftStep(
            act=DISCARD,
            recipients=[each.email for each in addresses_in(headers, "To", "Cc", "Bcc")],
            subject=work.mail.redactor.letter_subject(subject),
            draft_id=draft.ref.id,
            old_thread_id=_thread_if_reply(draft),
        )
        payload = JobPayload(title="Discard a draft")
        async with self._engine.at_once(JobKind.EDIT, payload, Capability.DRAFT) as run:
            with run.claim_new(step, ("drafts", 1), draft.raw) as claim:
                await claim.delete_draft(draft_id)
        return work.jobs.get(run.job.id)

    async def keep(self, raw: bytes, letter: MessageStep) -> str:
        """Save an unsent message as a draft, for the owner. Its own draft serves, if unchanged."""
        if letter.draft and (ref := await self._work.mail.find_draft(letter.draft.id)):
            current = await self._letters.stored(ref.id)
            if draft_key(current.raw, "") == draft_key(raw, ""):
                return ref.id
            if ref.message_id == letter.draft.message_id and self._work.can(Feature.REPLACE_DRAFT):
                return await self._keep_in_place(raw, letter, current)
        step = DraftStep(act=SAVE, recipients=letter.recipients, subject=letter.subject)
        async with self._engine.at_once(JobKind.INTERNAL, JobPayload(title="Keep a draft")) as run:
            with run.claim_new(step) as claim:
                return (await claim.save_draft(raw, letter.thread_id, masked=letter.masked)).id

    async def _keep_in_place(self, raw: bytes, letter: MessageStep, draft: StoredDraft) -> str:
        step = DraftStep(
            act=SAVE,
            recipients=letter.recipients,
            subject=letter.subject,
            key=draft_key(raw, letter.thread_id),
            thread_id=letter.thread_id,
            draft_id=draft.ref.id,
            old_thread_id=_thread_if_reply(draft),
        )
        async with self._engine.at_once(JobKind.EDIT, JobPayload(title="Revise a draft")) as run:
            with run.claim_new(step, old=draft.raw) as claim:
                ref = await claim.save_draft(raw, letter.thread_id, draft.ref.id, letter.masked)
                claim.done(draft_id=ref.id, message_id=ref.message_id)
        return ref.id

    async def revert(self, run: Run, job: Job, step: Step[DraftStep]) -> bool:
        """Put one draft back as it was, unless the owner has touched it since."""
        work, edit = self._work, step.payload
        work.permissions.require(Capability.DRAFT)
        if not edit.draft_id:
            return False
        old = work.jobs.content(job, step)
        try:
            current = await self._letters.stored(edit.draft_id)
        except NotFound:
            current = None
        possible = (
            edit.act == SAVE and _is_as_saved(current, edit) if current else edit.act == DISCARD
        )
        if not (possible and (old or work.can(Feature.DELETE_DRAFT))):
            return False
        with run.claim_new(replace(edit, act=SAVE if old else DISCARD, undone=False)) as claim:
            if old:
                masked = work.own.drew_on_masked_mail(edit.draft_id)
                await claim.save_draft(
                    old, edit.old_thread_id, edit.draft_id if current else "", masked
                )
            else:
                await claim.delete_draft(edit.draft_id)
        return True

    async def _write(self, run: Run, composed: Composed) -> DraftRef:
        draft = composed.draft
        step = DraftStep(
            act=SAVE,
            recipients=composed.recipients,
            subject=composed.shown.subject,
            key=composed.key,
            thread_id=composed.thread_id,
            draft_id=draft.ref.id if draft else "",
            old_thread_id=_thread_if_reply(draft) if draft else "",
        )
        with run.claim_new(step, ("drafts", 1), draft.raw if draft else None) as claim:
            ref = await claim.save_draft(
                composed.raw, step.thread_id, step.draft_id, composed.masked
            )
            claim.done(draft_id=ref.id, message_id=ref.message_id)
        self._letters.remember(ref, composed)
        return ref

    async def _duplicates(self, composed: Sequence[Composed]) -> dict[str, DraftRef]:
        """Return, by key, our drafts with the same content that are still there and unedited."""
        own = self._work.own
        keys = {
            one: each.key
            for each in composed
            if not each.draft
            for one in own.drafts_like(each.key)
        }
        if not (keys or own.old_drafts()):
            return {}
        seen, old = own.drafts(), own.old_drafts()
        refs = await self._work.mail.drafts_among({*keys, *old})
        own.prune(old, existing={ref.id for ref in refs})
        return {
            keys[ref.id]: ref for ref in refs if ref.id in keys and seen[ref.id] == ref.message_id
        }

    def _require_unedited(self, draft: StoredDraft) -> None:
        if self._work.own.drafts().get(draft.ref.id, draft.ref.message_id) != draft.ref.message_id:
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
