"""The server's folders, seen as labels."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from mailward.errors import Invalid, Unavailable
from mailward.mail.types import DRAFT, IMPORTANT, INBOX, SENT, SPAM, STARRED, TRASH, UNREAD, Label

ALL_MAIL = "ALL_MAIL"
"""Stands where a label id would, for the folder that shows everything. No message carries it."""

USER_PREFIX = "Label_"
GMAIL_OWN = re.compile(r"\[(gmail|google mail)\]", re.IGNORECASE)

_BY_FLAG = {
    "\\all": ALL_MAIL,
    "\\sent": SENT,
    "\\drafts": DRAFT,
    "\\trash": TRASH,
    "\\junk": SPAM,
    "\\flagged": STARRED,
    "\\important": IMPORTANT,
}
# For servers that flag no folder.
_BY_NAME = {
    **dict.fromkeys(("sent", "sent items", "sent messages", "sent mail"), SENT),
    **dict.fromkeys(("drafts",), DRAFT),
    **dict.fromkeys(("trash", "deleted items", "deleted messages"), TRASH),
    **dict.fromkeys(("junk", "spam", "junk email"), SPAM),
}


@dataclass(frozen=True, slots=True)
class Folder:
    path: str  # as the server knows it
    name: str  # with "/" between its levels
    label_id: str

    @property
    def is_users(self) -> bool:
        return self.label_id.startswith(USER_PREFIX)


class Folders:
    def __init__(self, listed: Iterable[tuple[str, str, frozenset[str]]], gmail: bool) -> None:
        entries = [each for each in listed if not each[2] & {"\\noselect", "\\nonexistent"}]
        flagged = {_BY_FLAG.get(flag) for _, _, flags in entries for flag in flags}
        self._gmail = gmail
        self.every: list[Folder] = []
        for path, separator, flags in entries:
            name = path.replace(separator, "/") if separator else path
            role = next((role for flag, role in _BY_FLAG.items() if flag in flags), None)
            if path.upper() == INBOX:
                role = INBOX
            elif gmail and not role and GMAIL_OWN.match(name):
                continue
            elif not gmail and not role:
                usual = _BY_NAME.get(name.removeprefix("INBOX/").lower())
                role = None if usual in flagged else usual
            self.every.append(Folder(path, name, role or USER_PREFIX + name))

    def labels(self) -> list[Label]:
        system = [INBOX, SENT, DRAFT, SPAM, TRASH, UNREAD, STARRED]
        if self._gmail:
            system.append(IMPORTANT)
        own = {each.label_id: each.name for each in self.every if each.is_users}
        return [
            *(Label(name, name, system=True) for name in system),
            *(Label(label_id, name) for label_id, name in own.items()),
        ]

    def of(self, label_id: str) -> Folder | None:
        return next((each for each in self.every if each.label_id == label_id), None)

    def fence(self, label: str) -> Folder:
        """Return the one folder with this label's name. Raise rather than widen the view."""
        names = {
            each: each.name if each.is_users else each.label_id
            for each in self.every
            if each.label_id != ALL_MAIL
        }
        matches = [each for each, name in names.items() if name == label] or [
            each for each, name in names.items() if name.casefold() == label.casefold()
        ]
        if len(matches) > 1:
            raise Invalid(
                f"Several folders are called {label!r}.", "The owner must rename one of them."
            )
        if not matches:
            hidden = ', and that "Show in IMAP" is ticked for it' if self._gmail else ""
            raise Invalid(
                f"The mailbox has no label {label!r}.",
                f"The owner should check that it exists{hidden}. Nested ones read Parent/Child.",
            )
        return matches[0]

    def all_mail(self) -> Folder:
        if folder := self.of(ALL_MAIL):
            return folder
        raise Unavailable(
            "All Mail is hidden from IMAP.",
            'The owner can tick "Show in IMAP" for it, under Labels in Gmail\'s settings.',
        )

    def drafts(self, named: str) -> Folder | None:
        """Return the folder for drafts. `named` counts only where a draft would stay a draft."""
        chosen = next((each for each in self.every if named in (each.path, each.name)), None)
        if chosen and (chosen.label_id == DRAFT or (chosen.is_users and not self._gmail)):
            return chosen
        return self.of(DRAFT)


def loosely(name: str) -> str:
    """Return a label's name in the form in which Gmail compares names."""
    return re.sub(r"[\s/-]+", "-", name.strip().casefold())
