"""One practice account: mail arriving, sending, drafts and settings. Every API shares it."""

import email.utils
import re
import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Unpack

from mailward.practice import mime
from mailward.practice.composing import Content, Recipients, compose
from mailward.practice.errors import Refusal
from mailward.practice.message import Message, addresses, base_subject, message_ids
from mailward.practice.settings import MAX_FILTERS, Alias, filter_query
from mailward.practice.store import Clock, Store, locked, new_id

MAX_MESSAGE_BYTES = 36_700_160
MAX_RECIPIENTS = 500
NEW_MAIL = ("INBOX", "UNREAD")
SOMEONE = "Ana <ana@example.org>"
_GENERATED = "@fill.example.net>"

When = datetime | float | None
"""A moment, or epoch seconds; None is now."""


@dataclass(frozen=True)
class Submission:
    """A send that Gmail accepted."""

    raw: bytes
    """Exactly as submitted; `message.raw` has Gmail's changes."""
    thread_id: str
    """The thread that it landed in."""
    message: Message


class Mailbox(Store):
    def __init__(self, address: str, name: str = "", clock: Clock = time.time) -> None:
        super().__init__(address, clock)
        self.name = name
        self.aliases = {address: Alias(address, name)}
        self.default_alias = self.aliases[address]
        self.filters: dict[str, dict[str, Any]] = {}
        """By id, each in Gmail's form: `id`, `criteria` and `action`."""
        self.submissions: list[Submission] = []
        self.sent_drafts: dict[str, Message] = {}
        """Drafts sent from Gmail itself, whose ids still resolve."""
        self._ids_by_header: dict[str, str] = {}
        self._holding_sent = False
        self._latest = 0

    @locked
    def add(
        self,
        raw: bytes,
        labels: Iterable[str] = NEW_MAIL,
        received: When = None,
        thread_id: str | None = None,
    ) -> Message:
        """Store a message as it is. It joins the thread of a message it refers to by subject."""
        label_ids = {self.label(label) for label in labels}
        headers = mime.read_headers(raw)[0]
        if thread_id is None and (parent := self._parent(headers)):
            thread_id = parent.thread_id
        message = self._new_message(raw, label_ids, thread_id, received)
        if "DRAFT" in label_ids:
            self.drafts[_new_draft_id()] = message
        elif "SENT" not in label_ids:
            self._apply_filters(message)
        return self.keep(message)

    @locked
    def receive(
        self,
        sender: str = SOMEONE,
        to: Recipients = None,
        *,
        labels: Iterable[str] = NEW_MAIL,
        received: When = None,
        **content: Unpack[Content],
    ) -> Message:
        """Build a message and let it arrive; `to` defaults to the owner."""
        date = datetime.fromtimestamp(self._milliseconds(received) / 1000, UTC)
        to = self.aliases[self.address].header if to is None else to
        return self.add(compose(sender, to, date, content), labels, date)

    def write(
        self,
        to: Recipients = "ana@example.org",
        sender: str | None = None,
        *,
        labels: Iterable[str] = (),
        received: When = None,
        **content: Unpack[Content],
    ) -> Message:
        """Mail that the owner sent earlier. It is not a submission."""
        sender = sender or self.default_alias.header
        return self.receive(sender, to, labels=["SENT", *labels], received=received, **content)

    @locked
    def fill(
        self,
        n: int,
        sender: str = "News <news@example.net>",
        labels: Iterable[str] = NEW_MAIL,
        *,
        to: str | None = None,
        subject: str = "Message {n}",
        body: str = "This is message {n}.",
        headers: Mapping[str, str] | None = None,
        received: When = None,
        seconds_apart: float = 1,
    ) -> list[Message]:
        """Add `n` one-message threads cheaply, oldest first, the last at `received`.

        `{n}` in the sender, subject, body or a header becomes the message's number, from 0.
        """
        label_ids = {self.label(label) for label in labels}
        fields = {"From": sender, "To": to or self.address, "Subject": subject, **(headers or {})}
        fields["Content-Type"] = "text/plain; charset=utf-8"
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        template = f"{lines}\r\n{body}\r\n"
        newest = self._milliseconds(received)
        added = []
        for number in range(n):
            message_id = new_id()
            header_id = header_id_of(message_id)
            moment = newest - round((n - 1 - number) * seconds_apart * 1000)
            date = email.utils.formatdate(moment / 1000, usegmt=True)
            text = template.replace("{n}", str(number))
            raw = f"Message-ID: {header_id}\r\nDate: {date}\r\n{text}".encode()
            added.append(self.keep(Message(message_id, message_id, set(label_ids), raw, moment)))
        return added

    @locked
    def submit(self, raw: bytes, thread_id: str | None = None) -> Message:
        """Send a message, with the checks and header changes that Gmail's API makes."""
        _check_size(raw)
        headers = mime.read_headers(raw)[0]
        recipients = _recipients(headers)
        changes = {"Message-ID": f"<CA{secrets.token_urlsafe(24)}@mail.gmail.com>"}
        usable = {alias.address.lower() for alias in self.aliases.values() if alias.verified}
        senders = addresses(headers, "from")
        if len(senders) != 1 or senders[0] not in usable:
            changes["From"] = self.default_alias.header
        if not mime.first_header(headers, "Date"):
            changes["Date"] = email.utils.formatdate(self.clock(), usegmt=True)
        labels = {"SENT", *(NEW_MAIL if self.address.lower() in recipients else ())}
        thread_id = self._thread_joined(headers, thread_id)
        message = self._new_message(mime.with_headers(raw, changes), labels, thread_id)
        self.submissions.append(Submission(raw, message.thread_id, message))
        return self.keep(message, listed=not self._holding_sent)

    @locked
    def hold_sent(self) -> None:
        """Keep what is sent from now on out of lists, threads and history, until released."""
        self._holding_sent = True

    @locked
    def release_sent(self) -> None:
        self._holding_sent = False
        self._list_the_unlisted()

    @locked
    def draft(self, draft_id: str) -> Message:
        if draft_id in self.sent_drafts:
            raise Refusal(400, "Message not a draft")
        if draft_id not in self.drafts:
            raise Refusal(404)
        return self.drafts[draft_id]

    @locked
    def add_draft(self, raw: bytes, thread_id: str | None = None) -> str:
        draft_id = _new_draft_id()
        self.drafts[draft_id] = self._new_draft(raw, thread_id)
        return draft_id

    @locked
    def replace_draft(self, draft_id: str, raw: bytes, thread_id: str | None) -> Message:
        """Give a draft a new message, with a new id. Without `thread_id` it leaves its thread."""
        old = self.draft(draft_id)
        self.drafts[draft_id] = self._new_draft(raw, thread_id)
        self.delete(old.id)
        return self.drafts[draft_id]

    @locked
    def edit_draft(self, draft_id: str, raw: bytes) -> Message:
        """Change a draft as the owner would in Gmail."""
        return self.replace_draft(draft_id, raw, self.draft(draft_id).thread_id)

    @locked
    def send_draft(self, draft_id: str, *, lingers: bool = True) -> Message:
        """Send a draft. One that `lingers` still resolves, as one sent from Gmail itself may."""
        draft = self.draft(draft_id)
        sent = self.submit(draft.raw, draft.thread_id)
        self.delete(draft.id)
        if lingers:
            self.sent_drafts[draft_id] = sent
        return sent

    @locked
    def delete_draft(self, draft_id: str) -> None:
        self.delete(self.draft(draft_id).id)

    @locked
    def add_alias(
        self,
        address: str,
        name: str = "",
        signature: str = "",
        verified: bool = True,
        default: bool = False,
        reply_to: str = "",
    ) -> Alias:
        alias = self.aliases[address] = Alias(address, name, signature, verified, reply_to)
        if default or self.default_alias.address == address:
            self.default_alias = alias
        return alias

    def set_signature(self, html: str) -> None:
        self.aliases[self.address].signature = html

    @locked
    def add_filter(self, criteria: dict[str, Any], action: dict[str, Any]) -> str:
        """Add a filter, given in Gmail's form, and return its id. Labels may be named."""
        action = {
            key: [self.label(label) for label in value] if key.endswith("LabelIds") else value
            for key, value in action.items()
            if value
        }
        if not filter_query(criteria):
            raise Refusal(400, "Filter doesn't have any criteria")
        if not action:
            raise Refusal(400, "Filter doesn't have any actions")
        if sum(not self.labels[label].is_system for label in action.get("addLabelIds", ())) > 1:
            raise Refusal(400, "Too many user labels in filter")
        if any((f["criteria"], f["action"]) == (criteria, action) for f in self.filters.values()):
            raise Refusal(400, "Filter already exists", "failedPrecondition")
        if len(self.filters) >= MAX_FILTERS:
            raise Refusal(400, "Too many filters", "failedPrecondition")
        filter_id = f"ANe1Bm{new_id()}"
        self.filters[filter_id] = {"id": filter_id, "criteria": dict(criteria), "action": action}
        return filter_id

    def _apply_filters(self, message: Message) -> None:
        for rule in self.filters.values():
            if self.selection(filter_query(rule["criteria"]), spam_and_trash=True)(message):
                added = self.labels.keys() & rule["action"].get("addLabelIds", ())
                message.labels |= added
                message.labels -= set(rule["action"].get("removeLabelIds", ()))
                if "TRASH" in added:
                    message.labels.discard("INBOX")

    def _new_draft(self, raw: bytes, thread_id: str | None) -> Message:
        _check_size(raw)
        thread_id = self._thread_joined(mime.read_headers(raw)[0], thread_id)
        return self.keep(self._new_message(raw, {"DRAFT"}, thread_id))

    def _new_message(
        self, raw: bytes, labels: set[str], thread_id: str | None, received: When = None
    ) -> Message:
        message_id = new_id()
        moment = self._milliseconds(received)
        message = Message(message_id, thread_id or message_id, labels, raw, moment)
        for header_id in message_ids(message.header("Message-ID")):
            self._ids_by_header[header_id] = message_id
        return message

    def _milliseconds(self, when: When) -> int:
        if when is not None:
            return round((when.timestamp() if isinstance(when, datetime) else when) * 1000)
        # No two messages share "now", so their dates give the order in which they came.
        self._latest = max(self._latest + 1, int(self.clock() * 1000))
        return self._latest

    def _parent(self, headers: mime.Headers) -> Message | None:
        subject = base_subject(mime.first_header(headers, "Subject"))
        named = mime.first_header(headers, "References") + mime.first_header(headers, "In-Reply-To")
        for header_id in reversed(message_ids(named)):
            own_id = header_id.removeprefix("<").removesuffix(_GENERATED)
            parent = self.messages.get(self._ids_by_header.get(header_id, own_id))
            if parent and base_subject(parent.header("Subject")) == subject:
                return parent
        return None

    def _thread_joined(self, headers: mime.Headers, thread_id: str | None) -> str | None:
        """The thread asked for, if the references and the subject agree with it."""
        if not thread_id:
            return None
        held = [message for message in self._unlisted.values() if message.thread_id == thread_id]
        thread = [*self.threads.get(thread_id, ()), *held] or self.thread(thread_id)
        subject = base_subject(mime.first_header(headers, "Subject"))
        parents = set(message_ids(mime.first_header(headers, "In-Reply-To")))
        parents &= set(message_ids(mime.first_header(headers, "References")))
        joins = any(
            parents.intersection(message_ids(message.header("Message-ID")))
            and base_subject(message.header("Subject")) == subject
            for message in reversed(thread)
        )
        return thread_id if joins else None


def header_id_of(message_id: str) -> str:
    """The Message-ID of generated mail. It holds the id, so replies find it without an index."""
    return f"<{message_id}{_GENERATED}"


def _new_draft_id() -> str:
    return f"r-{int(new_id(), 16)}"


def _check_size(raw: bytes) -> None:
    if len(raw) > MAX_MESSAGE_BYTES:
        raise Refusal(413)


def _recipients(headers: mime.Headers) -> list[str]:
    recipients = []
    for name in ("To", "Cc", "Bcc"):
        found = addresses(headers, name.lower())
        if not all(re.fullmatch(r".+@[^@\s]+", address) for address in found):
            raise Refusal(400, f"Invalid {name} header")
        recipients += found
    if not recipients:
        raise Refusal(400, "Recipient address required")
    if len(recipients) > MAX_RECIPIENTS:
        raise Refusal(400, "Too many recipients")
    return recipients
