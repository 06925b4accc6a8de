"""From a letter, as the model gives it, to the exact bytes: the one way that mail is written."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mailward.config import Capability
from mailward.errors import Invalid, LimitReached, MailwardError, NotAllowed, not_found
from mailward.home import Home
from mailward.jobs.kinds import Parent
from mailward.jobs.workspace import Workspace
from mailward.lru import Lru
from mailward.mail.composing import MAX_MESSAGE_BYTES, ComposeRequest, Original, compose
from mailward.mail.composing.alternatives import spell_links
from mailward.mail.mime.headers import addresses_in, message_ids_in
from mailward.mail.mime.parser import parse_headers
from mailward.mail.outgoing.inspection import Outgoing, inspect
from mailward.mail.types import DRAFT, Alias, File
from mailward.policy.folders import read_attachable
from mailward.policy.recipients import check_recipients
from mailward.providers.protocol import Detail, DraftRef, Feature, ThreadRef
from mailward.services.read.attachments import Attachments
from mailward.view.fence import draft_key
from mailward.view.file_check import Verdict
from mailward.view.files import Attachment
from mailward.view.masking import MASK
from mailward.view.originals import original_draft, original_file, original_of
from mailward.view.safe import SafeLetter, SafeMessage

MAX_LETTERS = 50
MAX_BATCH_BYTES = 3 * MAX_MESSAGE_BYTES
_REMEMBERED_BYTES = 8_000_000


def parent_of(shown: SafeMessage) -> Parent:
    message = original_of(shown).message

    def keys(*names: str) -> tuple[str, ...]:
        return tuple(address.key for address in addresses_in(message.headers, *names))

    sender, everyone = next(iter(keys("From")), ""), keys("From", "To", "Cc")
    return Parent(message.id, message.received.timestamp(), sender, keys("Reply-To"), everyone)


@dataclass(frozen=True)
class StoredDraft:
    ref: DraftRef
    raw: bytes
    parent: Parent | None = None


@dataclass(frozen=True)
class Composed:
    raw: bytes
    thread_id: str
    message: Outgoing  # read back from `raw`: every rule is judged on this
    shown: SafeLetter
    masked: bool  # it quotes, forwards or attaches mail that holds a masked secret
    parent: Parent | None
    draft: StoredDraft | None  # the one that it started from

    @property
    def key(self) -> str:
        return draft_key(self.raw, self.thread_id)

    @property
    def send_key(self) -> str:
        """Gmail gives the draft of a forward a thread of its own. It is the same message still."""
        return draft_key(self.raw, "" if self.message.in_reply_to else self.thread_id)

    @property
    def recipients(self) -> list[str]:
        return [address.email for address in self.message.recipients]

    def preview(self) -> dict[str, object]:
        """What the server worked out, shown back to the model."""
        message, shown = self.message, self.shown
        fields = {"to": message.to, "cc": message.cc, "bcc": message.bcc}
        files = [
            {"name": name, "size": part.size}
            for name, part in zip(shown.file_names, message.files, strict=True)
        ]
        added = newcomers(message, self.parent)
        return {
            "from": str(shown.sender),
            **{name: [str(shown.recipients[one]) for one in each] for name, each in fields.items()},
            "subject": shown.subject,
            "attachments": files,
            "quotes_history_to": [
                shown.recipients[one].email for one in message.recipients if one.email in added
            ],
        }


def newcomers(message: Outgoing, parent: Parent | None) -> list[str]:
    """Recipients who would be reading the quoted history for the first time."""
    if not (parent and message.quotes) or message.forwards:
        return []
    return [each.email for each in message.recipients if each.key not in parent.participants]


class Composer:
    def __init__(self, work: Workspace, attachments: Attachments, home: Home) -> None:
        self._work = work
        self._attachments = attachments
        self._home = home
        self._written: Lru[str, StoredDraft] = Lru(_REMEMBERED_BYTES)

    async def compose_all(self, letters: Sequence[ComposeRequest]) -> list[Composed]:
        """All of them or none: a fault in one is reported before anything is saved or staged."""
        if not 0 < len(letters) <= MAX_LETTERS:
            raise Invalid(f"Give 1 to {MAX_LETTERS} messages.", "Split a longer list.")
        drafts = [letter.draft_id for letter in letters if letter.draft_id]
        if len(set(drafts)) < len(drafts):
            raise Invalid("The same draft_id is given twice.", "Name each draft once.")
        aliases = await self._work.directory.aliases()
        composed: list[Composed] = []
        # Side by side for speed, unless files could make fifty at once too large to hold.
        step = (
            1 if any(one.attach_paths or one.attach_ids or one.forward for one in letters) else 10
        )
        for start in range(0, len(letters), step):
            work = (self._compose(letter, aliases) for letter in letters[start : start + step])
            for outcome in await asyncio.gather(*work, return_exceptions=True):
                if isinstance(outcome, MailwardError) and len(letters) > 1:
                    outcome.message = f"Message {len(composed) + 1}: {outcome.message}"
                if isinstance(outcome, BaseException):
                    raise outcome
                composed.append(outcome)
            if sum(len(each.raw) for each in composed) > MAX_BATCH_BYTES:
                raise LimitReached(
                    f"Together these pass {MAX_BATCH_BYTES >> 20} MB.", "Give fewer at a time."
                )
        return composed

    async def stored(self, draft_id: str) -> StoredDraft:
        if known := self._written.get(draft_id):
            if await self._work.mail.find_draft(draft_id) == known.ref:
                return known
            self._written.discard(draft_id)
        draft = await original_draft(self._work.mail, draft_id)
        return StoredDraft(draft.ref, draft.raw)

    def remember(self, ref: DraftRef, composed: Composed) -> None:
        """Spares reading fifty drafts back, at 60 units each, when they are sent a moment later."""
        if not self._work.mail.traits.rewrites_drafts:
            draft = StoredDraft(ref, composed.raw, composed.parent)
            self._written.put(ref.id, draft, len(composed.raw))

    async def _compose(self, letter: ComposeRequest, aliases: Sequence[Alias]) -> Composed:
        work = self._work
        self._check(letter)
        draft = await self.stored(letter.draft_id) if letter.draft_id else None
        original = await self._original(letter)
        attached = await asyncio.gather(*map(self._attachments.fetch, letter.attach_ids or ()))
        forwarded: list[Attachment] = []
        if original and letter.forward and letter.forward_files:
            if original.files and not work.can(Feature.ATTACHMENTS):
                raise NotAllowed(
                    "Mail with files cannot be forwarded on this account: they would be lost.",
                    "The owner can forward it in Gmail.",
                )
            forwarded = [await self._attachments.of(original, file) for file in original.files]
        quoted = (
            None
            if original is None
            else Original(
                original_of(original).message.headers,
                self._text_to_quote(original, letter),
                original.received.astimezone(work.zone),
                tuple(original_file(each) for each in forwarded),
            )
        )
        request = replace(
            letter,
            sender=letter.sender or self._missing_sender(draft, aliases),
            quote=letter.quote and not work.mail.traits.rewrites_drafts,
            original=quoted,
            files=self._files(letter, attached),
        )
        raw = compose(request, aliases, work.rules().send.sender, draft.raw if draft else None)
        message = inspect(raw)
        check_recipients([each.email for each in message.recipients], work.rules().send)

        thread_id, parent = "", None
        if original:
            thread_id = "" if letter.forward else original.thread_id
            parent = parent_of(original)
        elif draft and message.in_reply_to:
            thread_id = draft.ref.thread_id
            parent = draft.parent or await self._parent_in(thread_id, message.in_reply_to)
        sources = [each.message for each in attached] + ([original] if original else [])
        masked = work.redactor.masking and (
            bool(work.redactor.secrets_in_texts(message.subject, message.text, message.html_text))
            or MASK in message.text
            or any(each.has_secret for each in sources)
            or bool(draft and work.own.drew_on_masked_mail(draft.ref.id))
            or any([await each.check() is not Verdict.CLEAN for each in (*attached, *forwarded)])
        )
        shown = SafeLetter.of(message, work.redactor, masked)
        return Composed(raw, thread_id, message, shown, masked, parent, draft)

    def _text_to_quote(self, original: SafeMessage, letter: ComposeRequest) -> str:
        """As its sender wrote it, and not as the model is shown it."""
        source = original_of(original)
        text = source.full_text
        if original.has_secret:
            # A reply has no need of a code. A forward would be useless without it, and keeps its
            # links in the very form in which masking knows them.
            return text if letter.forward else source.masked_text
        return spell_links(text) if original.has_part("text/html") else text

    def _missing_sender(self, draft: StoredDraft | None, aliases: Sequence[Alias]) -> str | None:
        """A draft may have no From. It gets one now, so that the owner sees what Gmail would."""
        if not draft or parse_headers(draft.raw).get("From"):
            return None
        default = next((alias for alias in aliases if alias.default), aliases[0])
        return self._work.rules().send.sender or default.address.email

    def _check(self, letter: ComposeRequest) -> None:
        work = self._work
        if letter == ComposeRequest():
            raise Invalid("The message is empty.", "Give at least a recipient, subject or body.")
        if letter.in_reply_to and letter.forward:
            raise Invalid("A message cannot both reply and forward.", "Give one of the two.")
        if letter.in_reply_to or letter.forward or letter.attach_ids or letter.thread_id:
            work.permissions.require(Capability.READ)
        if letter.sender and work.mail.traits.rewrites_drafts:
            raise NotAllowed("`from` is not possible on this account.", "Leave it out.")
        if letter.attach_ids and not work.can(Feature.ATTACHMENTS):
            raise NotAllowed("`attach_ids` is not possible on this account.", "Leave it out.")

    async def _original(self, letter: ComposeRequest) -> SafeMessage | None:
        message_id = letter.in_reply_to or letter.forward
        if letter.thread_id and not message_id:
            if not (messages := await self._real_messages(letter.thread_id)):
                raise not_found("thread")
            message_id = messages[-1].id
        if not message_id:
            return None
        message = await self._work.mail.get_message(message_id, Detail.FULL)
        if DRAFT in message.labels:
            raise Invalid("That message is an unsent draft.", "Use its draft_id to revise it.")
        return message

    async def _real_messages(self, thread_id: str) -> list[SafeMessage]:
        fetched = await self._work.mail.get_threads([ThreadRef(thread_id)], Detail.HEADERS)
        messages = [each for thread in fetched.found.values() for each in thread.messages]
        return [each for each in messages if DRAFT not in each.labels]

    async def _parent_in(self, thread_id: str, in_reply_to: str) -> Parent | None:
        messages = await self._real_messages(thread_id)
        wanted = message_ids_in(in_reply_to)
        named = [
            one
            for one in messages
            if message_ids_in(original_of(one).message.headers.get("Message-ID")) == wanted
        ]
        return parent_of((named or messages)[-1]) if messages else None

    def _files(self, letter: ComposeRequest, attached: Sequence[Attachment]) -> list[File] | None:
        if not letter.file_lists:
            return None
        files = [original_file(each) for each in attached]
        for path in letter.attach_paths or ():
            files.append(read_attachable(path, self._work.rules().files.attach_from, self._home))
            if sum(len(file.data) for file in files) > MAX_MESSAGE_BYTES:
                break  # composing refuses it, and the rest need not be read
        return list(dict.fromkeys(files))
