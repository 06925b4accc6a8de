"""The three things that the adapter writes: a draft, labels on Gmail's messages, and a label."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from secrets import token_hex

from mailward.errors import (
    AnswerLost,
    Conflict,
    Invalid,
    MailwardError,
    NotAllowed,
    Unavailable,
    not_found,
)
from mailward.mail.mime.headers import message_ids_in
from mailward.mail.mime.parser import parse_headers
from mailward.mail.types import IMPORTANT, INBOX, SPAM, STARRED, TRASH, UNREAD, Label
from mailward.providers.imap.errors import Dropped, Refused
from mailward.providers.imap.folders import GMAIL_OWN, USER_PREFIX, loosely
from mailward.providers.imap.gmail import GmailView, label_name
from mailward.providers.imap.records import Flag
from mailward.providers.imap.view import View
from mailward.providers.protocol import DraftRef

MAX_RELABELLED = 1_000

_BIN_NAMES = frozenset({"trash", "bin", "spam", "junk", "deleted"})
_RESERVED_NAMES = _BIN_NAMES | {
    "inbox", "sent", "draft", "drafts", "unread", "starred", "important", "chat", "chats",
    "all-mail", "sent-mail", "muted",
}  # fmt: skip


def impossible(what: str) -> NotAllowed:
    return NotAllowed(
        f"An account connected over IMAP cannot {what}.",
        "Nothing was changed. Tell the owner what you wanted.",
    )


def add_draft(view: View, raw: bytes, folder_name: str) -> DraftRef:
    drafts = view.folders.drafts(folder_name)
    if not drafts:
        raise Unavailable(
            "The mail server shows no Drafts folder.",
            "Nothing was saved. The owner must create it, or show it in IMAP.",
        )
    if not message_ids_in(parse_headers(raw).get("Message-ID")):
        domain = view.address.rpartition("@")[2]
        raw = f"Message-ID: <{token_hex(16)}@{domain}>\r\n".encode() + raw
    with _uncertain_after(Dropped, "The draft may have been saved"):
        told = view.session.append_draft(drafts.path, raw)
    with _uncertain_after(MailwardError, "The draft was saved, but could not be found again"):
        return view.appended(drafts, raw, told)


def relabel(view: View, ids: Sequence[str], add: Sequence[str], remove: Sequence[str]) -> None:
    if not isinstance(view, GmailView):
        raise impossible("change labels on this server")
    if len(ids) > MAX_RELABELLED:
        raise Invalid(f"At most {MAX_RELABELLED:,} messages can be relabelled at once.")
    for label_id in (*add, *remove):
        _check_changeable(view, label_id)
    if view.fence and view.fence.label_id in remove:
        raise impossible("take mail out of the label that it is confined to")
    found = view.by_id(ids, [b"X-GM-MSGID"], writable=True)
    records = next(found, None)
    with _uncertain_after(MailwardError, "Some of the labels may have changed"):
        while records:
            uids = [record[b"UID"] for record in records.values()]
            # The inbox would take mail out of its bin, and no undo could put it back.
            binned = view.folder.label_id in (TRASH, SPAM)
            _store(view, uids, [each for each in add if not (binned and each == INBOX)], on=True)
            _store(view, uids, remove, on=False)
            records = next(found, None)


def create_label(view: View, name: str) -> Label:
    if not isinstance(view, GmailView):
        raise impossible("create labels on this server")
    name = name.strip()
    levels = name.split("/")
    if len(name) > 225 or not name.isprintable() or not all(map(str.strip, levels)):
        raise Invalid("A label's name has 1 to 225 visible characters.", "Choose another name.")
    if loosely(name) in _RESERVED_NAMES or _is_bin(view, name) or name.startswith(("\\", "[")):
        raise Invalid(f"Gmail keeps the name {name!r} for itself.", "Choose another name.")
    taken = Conflict(f"There is a label {name!r} already.", "Use it, or choose another name.")
    if any(loosely(each.name) == loosely(name) for each in view.folders.every):
        raise taken
    try:
        with _uncertain_after(Dropped, "The label may have been created"):
            view.session.create_folder(name)
    except Refused as refusal:
        if "[ALREADYEXISTS]" in refusal.reason:  # and is hidden from IMAP
            raise taken from None
        if "[CANNOT]" in refusal.reason:
            raise Invalid(f"Gmail refuses the name {name!r}.", "Choose another name.") from None
        raise
    return Label(USER_PREFIX + name, name)


def _check_changeable(view: View, label_id: str) -> None:
    """Raise unless the label is known to be harmless: Gmail acts on any name that it is given."""
    if _is_bin(view, label_id.strip().removeprefix(USER_PREFIX)):
        raise impossible("move mail into or out of Trash or Spam")
    if label_id in (INBOX, UNREAD, STARRED, IMPORTANT):
        return
    folder = view.folders.of(label_id)
    if folder and not folder.is_users:
        raise Invalid(f"The label {label_id} cannot be added or removed.", "Leave it out.")
    if not folder or folder.name.startswith("\\"):
        raise not_found("label")


def _is_bin(view: View, name: str) -> bool:
    bins = [each.name for each in view.folders.every if each.label_id in (TRASH, SPAM)]
    names = _BIN_NAMES | {loosely(each.rpartition("/")[2]) for each in bins}
    bare = loosely(GMAIL_OWN.sub("", name).strip("\\/^ "))
    return bare in names or name in bins


def _store(view: View, uids: list[int], labels: Sequence[str], on: bool) -> None:
    if UNREAD in labels:
        view.session.set_flag(uids, Flag.SEEN, not on)
    if STARRED in labels:
        view.session.set_flag(uids, Flag.FLAGGED, on)
    if names := [label_name(each) for each in labels if each not in (UNREAD, STARRED)]:
        view.session.set_labels(uids, names, on)


@contextmanager
def _uncertain_after(failure: type[MailwardError], outcome: str) -> Iterator[None]:
    try:
        yield
    except failure as error:
        raise AnswerLost(f"{error.message} {outcome}.", "Look before trying again.") from error
