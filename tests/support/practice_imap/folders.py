"""Labels as Gmail shows them over IMAP: each folder a view, with UIDs of its own."""

import itertools
from dataclasses import dataclass, field

from mailward.practice.mailbox import Mailbox
from mailward.practice.message import Message
from support.practice_imap.grammar import No

ALL_MAIL = "ALL"
GMAIL_NAMES = {
    "INBOX": "\\Inbox",
    "SENT": "\\Sent",
    "DRAFT": "\\Draft",
    "IMPORTANT": "\\Important",
    "STARRED": "\\Starred",
    "TRASH": "\\Trash",
    "SPAM": "\\Spam",
}
# Each special folder's flag, then its name in English and in German.
_SPECIAL = {
    ALL_MAIL: ("\\All", "All Mail", "Alle Nachrichten"),
    "DRAFT": ("\\Drafts", "Drafts", "Entwürfe"),
    "IMPORTANT": ("\\Important", "Important", "Wichtig"),
    "SENT": ("\\Sent", "Sent Mail", "Gesendet"),
    "SPAM": ("\\Junk", "Spam", "Spam"),
    "STARRED": ("\\Flagged", "Starred", "Markiert"),
    "TRASH": ("\\Trash", "Trash", "Papierkorb"),
}
_VALIDITIES = itertools.count(600_000_001)


@dataclass
class Numbering:
    """One folder's UIDs. A message that leaves and comes back gets a new one."""

    validity: int = field(default_factory=_VALIDITIES.__next__)
    uids: dict[str, int] = field(default_factory=dict)
    next_uid: int = 1
    as_of: int = 0


class Folders:
    """A folder is known by its label's id. Callers hold the mailbox's lock."""

    def __init__(self, box: Mailbox) -> None:
        self.german = False
        self.hidden: set[str] = set()
        self._box = box
        self._numberings: dict[str, Numbering] = {}

    @property
    def prefix(self) -> str:
        return "[Google Mail]" if self.german else "[Gmail]"

    def shown(self) -> dict[str, tuple[str, str]]:
        """Each folder's name and special-use flag."""
        folders = {"INBOX": ("INBOX", "")}
        for label_id, (flag, english, german) in _SPECIAL.items():
            folders[label_id] = f"{self.prefix}/{german if self.german else english}", flag
        for label in self._box.labels.values():
            if not label.is_system:
                folders[label.id] = label.name, ""
        return {key: folder for key, folder in folders.items() if key not in self.hidden}

    def named(self, name: str) -> str:
        for label_id, (shown_name, _) in self.shown().items():
            if shown_name.casefold() == name.casefold():
                return label_id
        raise No(f"[NONEXISTENT] Unknown Mailbox: {name} (Failure)")

    def numbering(self, folder: str) -> Numbering:
        numbering = self._numberings.setdefault(folder, Numbering())
        if numbering.as_of != self._box.history_id:
            numbering.as_of = self._box.history_id
            inside = [it.id for it in self._box.messages.values() if _holds(folder, it)]
            staying = set(inside)
            numbering.uids = {key: uid for key, uid in numbering.uids.items() if key in staying}
            for message_id in inside:
                if message_id not in numbering.uids:
                    numbering.uids[message_id] = numbering.next_uid
                    numbering.next_uid += 1
        return numbering

    def renumber(self) -> None:
        """Backwards, so that an old UID is likely to name another message."""
        for folder, old in self._numberings.items():
            uids = {key: uid for uid, key in enumerate(reversed(old.uids), 1)}
            self._numberings[folder] = Numbering(uids=uids, next_uid=len(uids) + 1)


def _holds(folder: str, message: Message) -> bool:
    """All Mail, Trash and Spam share no message, and every other folder is within All Mail."""
    if folder in ("TRASH", "SPAM"):
        return folder in message.labels
    in_all_mail = message.labels.isdisjoint(("TRASH", "SPAM"))
    return in_all_mail and (folder == ALL_MAIL or folder in message.labels)
