"""Saving, revising and discarding drafts, with the old bytes kept for undo."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from mailward.config import Capability
from mailward.errors import Conflict, Invalid, MailwardError, NotFound
from mailward.jobs.journal import Journal
from mailward.jobs.records import Facts, Job, Step
from mailward.jobs.workspace import Workspace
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
    def __init__(self, work: Workspace, letters: Composer) -> None:
        self._work = work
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
        work.stop_if_dry_run(drafts=[each.preview() for each in composed])
        work.stop_if_paused()
        twins = await self._twins(composed)
        title = f"Save {counted(len(composed), 'draft')}"
        journal = Journal(work, title, "drafts", len(composed) - len(twins))

        async def save_one(each: Composed) -> Saved:
            if twin := twins.get(each.key):
                return Saved(each, twin, existed=True)
            try:
                return Saved(each, await self._write(journal, each))
            except MailwardError as error:
                return Saved(each, error=error)

        saved = await asyncio.gather(*map(save_one, composed))
        if all(each.error for each in saved):
            assert saved[0].error
            raise saved[0].error
        return journal.job, saved

    async def discard(self, draft_id: str) -> Job:
        work = self._work
        work.permissions.require(Capability.DRAFT, Feature.DELETE_DRAFT)
        draft = await self._letters.stored(draft_id)
        self._require_unedited(draft)
        work.stop_if_dry_run()
        work.stop_if_paused()
        journal = Journal(work, "Discard a draft", "drafts")
        headers = parse_headers(draft.raw)
        subject = subject_of(headers)
        facts = {
            "recipients": [each.email for each in addresses_in(headers, "To", "Cc", "Bcc")],
            "subject": work.redactor.letter_subject(subject),
            **_old(draft),
        }
        with journal.entry(DISCARD, facts, draft.raw):
            await work.mail.delete_draft(draft_id)
        return journal.job

    async def keep(self, raw: bytes, letter: Facts) -> str:
        """The owner chose a draft over sending. The draft it came from serves, if unchanged."""
        mail, source = self._work.mail, letter["draft"]
        if source and (ref := await mail.find_draft(source["id"])):
            current = await self._letters.stored(ref.id)
            if draft_key(current.raw, "") == draft_key(raw, ""):
                return ref.id
        return (await mail.save_draft(raw, letter["thread_id"], masked=letter["masked"])).id

    async def undo(self, job: Job, step: Step) -> bool:
        """Put one draft back as it was, unless the owner has touched it since."""
        work, facts = self._work, step.facts
        work.permissions.require(Capability.DRAFT)
        if not (draft_id := facts.get("draft_id")):
            return False
        old = work.jobs.content(job, step)
        masked = work.own.drew_on_masked_mail(draft_id)
        try:
            current = await self._letters.stored(draft_id)
        except NotFound:
            if facts["act"] == DISCARD and old:
                await work.mail.save_draft(old, facts["old_thread_id"], masked=masked)
            return bool(facts["act"] == DISCARD)
        if facts["act"] == DISCARD or not _is_as_saved(current, facts):
            return False
        if old:
            await work.mail.save_draft(old, facts["old_thread_id"], draft_id)
        elif work.can(Feature.DELETE_DRAFT):
            await work.mail.delete_draft(draft_id)
        return bool(old) or work.can(Feature.DELETE_DRAFT)

    async def _write(self, journal: Journal, composed: Composed) -> DraftRef:
        draft = composed.draft
        facts = {**composed.record, "key": composed.key, "thread_id": composed.thread_id}
        if draft:
            facts |= _old(draft)
        with journal.entry(SAVE, facts, draft.raw if draft else None) as learnt:
            ref = await self._work.mail.save_draft(
                composed.raw, composed.thread_id, draft.ref.id if draft else "", composed.masked
            )
            learnt.update(draft_id=ref.id, message_id=ref.message_id)
        self._letters.remember(ref, composed)
        return ref

    async def _twins(self, composed: Sequence[Composed]) -> dict[str, DraftRef]:
        """Drafts of ours that are still there, unedited, with the same content."""
        own = self._work.own
        keys = {
            one: each.key
            for each in composed
            if not each.draft
            for one in own.drafts_like(each.key)
        }
        if not keys:
            return {}
        seen = own.drafts()
        refs = await self._work.mail.drafts_among(keys)
        return {
            keys[ref.id]: ref for ref in refs if ref.id in keys and seen[ref.id] == ref.message_id
        }

    def _require_unedited(self, draft: StoredDraft) -> None:
        if self._work.own.drafts().get(draft.ref.id, draft.ref.message_id) != draft.ref.message_id:
            raise Conflict(
                "The owner has edited this draft since you last saw it. It was left as it is.",
                "Read it with read_mail, by its draft_id, and then decide again.",
            )


def _old(draft: StoredDraft) -> dict[str, object]:
    is_reply = bool(parse_headers(draft.raw).get("In-Reply-To"))
    return {"draft_id": draft.ref.id, "old_thread_id": draft.ref.thread_id if is_reply else ""}


def _is_as_saved(draft: StoredDraft, facts: Facts) -> bool:
    """By content too: undoing a later revision gives the same draft a new message id."""
    same_content: bool = draft_key(draft.raw, facts["thread_id"]) == facts["key"]
    return same_content or draft.ref.message_id == facts.get("message_id")
