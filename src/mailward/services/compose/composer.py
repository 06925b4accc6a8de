"""From a letter, as the model gives it, to the exact bytes: the one way that mail is written."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mailward.config import Capability
from mailward.errors import Invalid, LimitReached, MailwardError, NotAllowed, not_found
from mailward.features import Feature
from mailward.home import Home
from mailward.jobs.context import JobContext
from mailward.jobs.kinds import Parent
from mailward.lru import Lru
from mailward.mail.composing import MAX_MESSAGE_BYTES, ComposeRequest, Original, compose
from mailward.mail.composing.alternatives import spell_links
from mailward.mail.composing.original import html_of, invitation_of, quotable_html
from mailward.mail.html.sanitize import parse_html
from mailward.mail.mime.header_block import RawMessage
from mailward.mail.mime.headers import addresses_in, message_ids_in
from mailward.mail.mime.parser import parse_headers
from mailward.mail.mime.parts import file_of
from mailward.mail.outgoing.inspection import Outgoing, inspect
from mailward.mail.types import DRAFT, SHAPES_HEADER, Alias, File
from mailward.policy.folders import read_attachable
from mailward.policy.recipients import check_recipients
from mailward.providers.protocol import Detail, DraftRef, ThreadRef
from mailward.services.read.attachments import Attachments
from mailward.view.fence import draft_key
from mailward.view.file_check import Verdict, check_file
from mailward.view.files import Attachment
from mailward.view.masking import MASK, is_link, placeholder_in
from mailward.view.originals import (
    Masking,
    masking_of_draft,
    original_draft,
    original_file,
    original_of,
    shows_shapes,
)
from mailward.view.safe import SafeLetter, SafeMessage

MAX_LETTERS = 50
MAX_BATCH_BYTES = 3 * MAX_MESSAGE_BYTES
_REPLY_TO_UNKNOWN = (
    "This goes to the From address: Google does not give the Reply-To of mail with files."
    " If From takes no replies, find the right address in the mail and give it in `to`."
)
_REMEMBERED_BYTES = 8_000_000


def parent_of(shown: SafeMessage) -> Parent:
    message = original_of(shown).message

    def keys(*names: str) -> tuple[str, ...]:
        return tuple(address.key for address in addresses_in(message.headers, *names))

    sender, everyone = next(iter(keys("From")), ""), keys("From", "To", "Cc")
    received, unknown = message.received.timestamp(), message.partial_headers
    return Parent(message.id, received, sender, keys("Reply-To"), everyone, unknown)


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
    unchecked: bool = False  # it carries a file that could not be checked for secrets
    notes: tuple[str, ...] = ()  # what was removed, dropped or could not be known

    @property
    def key(self) -> str:
        return draft_key(self.raw, self.thread_id)

    @property
    def send_key(self) -> str:
        return send_key(self.raw, self.message, self.thread_id)

    @property
    def recipients(self) -> list[str]:
        return [address.email for address in self.message.recipients]

    @property
    def typed(self) -> list[str]:
        """Its recipients, less those who come from the message that it answers."""
        taken = (*self.parent.participants, *self.parent.reply_to) if self.parent else ()
        return [each.key for each in self.message.recipients if each.key not in taken]

    def preview(self) -> dict[str, object]:
        """Return what the server worked out, shown back to the model."""
        message, shown = self.message, self.shown
        fields = {"to": message.to, "cc": message.cc, "bcc": message.bcc}
        files = [
            {"name": name, "size": part.size}
            for name, part in zip(shown.file_names, message.files, strict=True)
        ]
        added = added_recipients(message, self.parent)
        return {
            "from": str(shown.sender),
            **{name: [str(shown.recipients[one]) for one in each] for name, each in fields.items()},
            "subject": shown.subject,
            "attachments": files,
            "quotes_history_to": [
                shown.recipients[one].email for one in message.recipients if one.email in added
            ],
        } | ({"notes": self.notes} if self.notes else {})


def send_key(raw: bytes, message: Outgoing, thread_id: str) -> str:
    """Return the key that tells a duplicate, even if Gmail gave a forward's draft a new thread."""
    return draft_key(raw, "" if message.in_reply_to else thread_id)


def added_recipients(message: Outgoing, parent: Parent | None) -> list[str]:
    """Return the recipients who would be reading the quoted history for the first time."""
    if not (parent and message.quotes) or message.forwards:
        return []
    return [each.email for each in message.recipients if each.key not in parent.participants]


def may_miss_reply_to(message: Outgoing, parent: Parent | None) -> bool:
    """Return whether a reply goes to From while the original may ask for another address."""
    if not (parent and parent.reply_to_unknown and message.in_reply_to):
        return False
    return any(each.key == parent.sender != message.sender.key for each in message.recipients)


class Composer:
    def __init__(self, context: JobContext, attachments: Attachments, home: Home) -> None:
        self._context = context
        self._attachments = attachments
        self._home = home
        self._written: Lru[str, StoredDraft] = Lru(_REMEMBERED_BYTES)
        self._checked: Lru[tuple[bytes, str, str], Verdict] = Lru(500)

    async def compose_all(self, letters: Sequence[ComposeRequest]) -> list[Composed]:
        """Compose all or none: a fault in one is reported before anything is saved or staged."""
        if not 0 < len(letters) <= MAX_LETTERS:
            raise Invalid(f"Give 1 to {MAX_LETTERS} messages.", "Split a longer list.")
        drafts = [letter.draft_id for letter in letters if letter.draft_id]
        if len(set(drafts)) < len(drafts):
            raise Invalid("The same draft_id is given twice.", "Name each draft once.")
        aliases = await self._context.mail.aliases()
        composed: list[Composed] = []
        # Side by side for speed, unless files could make fifty at once too large to hold.
        step = (
            1 if any(one.attach_paths or one.attach_ids or one.forward for one in letters) else 10
        )
        for start in range(0, len(letters), step):
            batch = (self._compose(letter, aliases) for letter in letters[start : start + step])
            for outcome in await asyncio.gather(*batch, return_exceptions=True):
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
            if await self._context.mail.find_draft(draft_id) == known.ref:
                return known
            self._written.discard(draft_id)
        draft = await original_draft(self._context.mail, draft_id)
        return StoredDraft(draft.ref, draft.raw)

    def remember(self, ref: DraftRef, composed: Composed) -> None:
        """Keep a saved draft, to spare reading it back if it is sent a moment later."""
        if not self._context.mail.traits.rewrites_drafts:
            draft = StoredDraft(ref, composed.raw, composed.parent)
            self._written.put(ref.id, draft, len(composed.raw))

    async def _compose(self, letter: ComposeRequest, aliases: Sequence[Alias]) -> Composed:
        context = self._context
        self._check(letter)
        draft = await self.stored(letter.draft_id) if letter.draft_id else None
        original = await self._original(letter)
        attached = await asyncio.gather(*map(self._attachments.fetch, letter.attach_ids or ()))
        forwarded: list[Attachment] = []
        if original and letter.forward and letter.forward_files:
            if original.files and not context.can(Feature.ATTACHMENTS):
                raise NotAllowed(
                    "Mail with files cannot be forwarded on this account: they would be lost.",
                    "The owner can forward it in Gmail.",
                )
            forwarded = [await self._attachments.of(original, file) for file in original.files]
        # What the draft or the forwarded mail had masked stays masked, whatever becomes of its cue.
        of_draft = (
            masking_of_draft(context.mail.redactor, draft.ref, draft.raw) if draft else Masking()
        )
        of_original = original_of(original).masking if original else Masking()
        kept = f"{of_draft.shapes} {of_original.shapes if letter.forward else ''}"
        shapes = " ".join(dict.fromkeys(kept.split()))
        request = replace(
            letter,
            sender=letter.sender or self._missing_sender(draft, aliases),
            provider_signs=context.mail.traits.rewrites_drafts,
            original=self._to_pass_on(original, letter, forwarded) if original else None,
            files=self._files(letter, attached),
            mask=of_draft.apply,
        )
        base = draft.raw if draft else None
        try:
            raw, notes = compose(request, aliases, context.rules().send.sender, base)
        except Invalid as error:  # it may name an address out of the original
            error.message = of_original.apply(error.message)
            raise
        if shapes and raw != base:
            # An edit can put a new cue where a row does not reach, so then no reading is trusted.
            is_edited = draft and (letter.replace or letter.subject is not None)
            if is_edited or not shows_shapes(context.mail.redactor, raw, shapes):
                raw = bytes(RawMessage.split(raw).with_field(SHAPES_HEADER, shapes))
        message = inspect(raw)
        check_recipients([each.email for each in message.recipients], context.rules().send)

        thread_id, parent = "", None
        if original:
            thread_id = "" if letter.forward else original.thread_id
            parent = parent_of(original)
        elif draft and message.in_reply_to:
            thread_id = draft.ref.thread_id
            parent = draft.parent or await self._parent_in(thread_id, message.in_reply_to)
        sources = [each.message for each in attached] + ([original] if original else [])
        verdicts = await self._verdicts([*attached, *forwarded], message if draft else None)
        masked = context.mail.redactor.masking and (
            bool(shapes)
            or self._holds_secret(message, bool(letter.forward))
            or any(each.has_secret for each in sources)
            or bool(draft and context.own.drew_on_masked_mail(draft.ref.id))
            or Verdict.SECRET in verdicts
        )
        shown = SafeLetter.of(message, context.mail.redactor, masked, shapes)
        unchecked = Verdict.UNCHECKED in verdicts
        if original and original.files and letter.forward and not letter.forward_files:
            notes += (f"The original's files were not forwarded: {len(original.files)}.",)
        if may_miss_reply_to(message, parent):
            notes += (_REPLY_TO_UNKNOWN,)
        return Composed(raw, thread_id, message, shown, masked, parent, draft, unchecked, notes)

    def _to_pass_on(
        self, original: SafeMessage, letter: ComposeRequest, files: Sequence[Attachment]
    ) -> Original:
        """Return the original as its sender wrote it. A reply has no need of its secrets."""
        source = original_of(original)
        root, mask = source.message.root, source.masking.apply
        assert root
        text, html, invitation = source.full_text, html_of(root), ""
        if html and not original.has_secret:  # else links keep the form that masking knows
            text = spell_links(text)
        if letter.forward:
            invitation = invitation_of(root)
        else:
            text = mask(text)
            html = quotable_html(html, mask, set(source.links)) if html and letter.quote else ""
        date = original.received.astimezone(self._context.zone)
        carried = tuple(map(original_file, files))
        return Original(source.message.headers, text, date, carried, html, invitation)

    def _holds_secret(self, message: Outgoing, is_forward: bool) -> bool:
        secrets_in = self._context.mail.redactor.secrets_in_texts
        if MASK in message.text or secrets_in(message.subject, message.text, message.html_text):
            return True
        # A forward may have a picture for a button, whose link is in no text.
        links = parse_html(message.html).css("a[href]") if is_forward else []
        targets = "\n".join(link.attributes["href"] or "" for link in links)
        found = secrets_in(message.subject, message.html_text, targets) if targets else ()
        return any(map(is_link, found))

    async def _verdicts(
        self, fetched: Sequence[Attachment], revised: Outgoing | None
    ) -> set[Verdict]:
        """Check the files that come from the mailbox, a draft's own among them."""
        verdicts = {await each.check() for each in fetched}
        if not (revised and self._context.mail.redactor.masking):
            return verdicts
        for part in revised.files:
            file = file_of(part, part.data or b"")
            if all(file.data != original_file(each).data for each in fetched):
                key = hashlib.sha256(file.data).digest(), file.name, revised.subject
                verdict = self._checked.get(key) or await check_file(file, revised.subject)
                self._checked.put(key, verdict)
                verdicts.add(verdict)
        return verdicts

    def _missing_sender(self, draft: StoredDraft | None, aliases: Sequence[Alias]) -> str | None:
        """Return a From for a draft without one, so that the owner sees what Gmail would use."""
        if not draft or parse_headers(draft.raw).get("From"):
            return None
        default = next((alias for alias in aliases if alias.default), aliases[0])
        return self._context.rules().send.sender or default.address.email

    def _check(self, letter: ComposeRequest) -> None:
        context = self._context
        if letter == ComposeRequest():
            raise Invalid("The message is empty.", "Give at least a recipient, subject or body.")
        written = (letter.subject, letter.body, letter.html, *(new for _, new in letter.replace))
        if placeholder := placeholder_in("\n".join(filter(None, written))):
            raise Invalid(
                f"The letter holds {placeholder[:80]!r}, which only stands in for the real text.",
                "To revise a draft, use `replace`, which keeps what it does not name. For a whole"
                " address, use read_mail with links=true. To pass a message on, forward it.",
            )
        if letter.replace:  # whether `old` matches tells what the draft says
            context.permissions.require(Capability.READ)
        if letter.in_reply_to and letter.forward:
            raise Invalid("A message cannot both reply and forward.", "Give one of the two.")
        if letter.in_reply_to or letter.forward or letter.attach_ids or letter.thread_id:
            context.permissions.require(Capability.READ)
        if letter.sender and context.mail.traits.rewrites_drafts:
            raise NotAllowed("`from` is not possible on this account.", "Leave it out.")
        if letter.attach_ids and not context.can(Feature.ATTACHMENTS):
            raise NotAllowed("`attach_ids` is not possible on this account.", "Leave it out.")

    async def _original(self, letter: ComposeRequest) -> SafeMessage | None:
        message_id = letter.in_reply_to or letter.forward
        if letter.thread_id and not message_id:
            if not (messages := await self._real_messages(letter.thread_id)):
                raise not_found("thread")
            message_id = messages[-1].id
        if not message_id:
            return None
        message = await self._context.mail.get_message(message_id, Detail.FULL)
        if DRAFT in message.labels:
            raise Invalid("That message is an unsent draft.", "Use its draft_id to revise it.")
        return message

    async def _real_messages(self, thread_id: str) -> list[SafeMessage]:
        fetched = await self._context.mail.get_threads([ThreadRef(thread_id)], Detail.HEADERS)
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
        if not messages:
            return None
        parent = (named or messages)[-1]
        if original_of(parent).message.partial_headers:  # by itself it may come with all of them
            parent = await self._context.mail.get_message(parent.id, Detail.HEADERS)
        return parent_of(parent)

    def _files(self, letter: ComposeRequest, attached: Sequence[Attachment]) -> list[File] | None:
        if not letter.file_lists:
            return None
        files = [replace(original_file(each), charset="", content_id="") for each in attached]
        for path in letter.attach_paths or ():
            files.append(read_attachable(path, self._context.rules().files.attach_from, self._home))
            if sum(len(file.data) for file in files) > MAX_MESSAGE_BYTES:
                break  # composing refuses it, and the rest need not be read
        return list(dict.fromkeys(files))
