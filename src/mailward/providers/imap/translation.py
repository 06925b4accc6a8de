"""Gmail's search operators in a standard server's terms. One that has none is refused by name."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from mailward import clock
from mailward.errors import Invalid
from mailward.mail.mime.parts import attachments_of
from mailward.mail.query import AROUND, Group, Node, Not, conjuncts, parse
from mailward.mail.types import DRAFT, INBOX, SENT, SPAM, STARRED, TRASH, UNREAD
from mailward.providers.imap.conditions import Condition, Logic, exactly
from mailward.providers.imap.folders import Folder, loosely
from mailward.providers.imap.keys import EVERYTHING, Keys, any_of, none_of
from mailward.providers.imap.structure import Structure
from mailward.providers.imap.view import FLAG_KEYS, Row, Search, View
from mailward.providers.protocol import Query

_DAY = 86_400
_LAST_MOMENT = 200_000_000_000  # well inside what datetime and a four-digit year can hold
_MONTHS = b"Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()
_SECONDS = {"h": 3_600, "d": _DAY, "m": 30 * _DAY, "y": 365 * _DAY}
_BYTES = {"": 1, "k": 1024, "m": 1024**2}
_FIELDS: dict[str, tuple[Keys, ...]] = {
    "": ((b"TEXT",),),
    "subject": ((b"SUBJECT",),),
    "from": ((b"FROM",),),
    "to": ((b"TO",), (b"CC",), (b"BCC",)),
    "cc": ((b"CC",),),
    "bcc": ((b"BCC",),),
    "list": ((b"HEADER", "List-Id"),),
    "deliveredto": ((b"HEADER", "Delivered-To"),),
}
_SYSTEM_LABELS = {
    **{label.lower(): label for label in (INBOX, SENT, DRAFT, SPAM, TRASH, UNREAD, STARRED)},
    "drafts": DRAFT,
}
_GMAILS_ALONE = frozenset({"important", "snoozed", "muted", "chat", "chats"})
_MAY_HOLD_FILES = any_of(
    [
        none_of((b"HEADER", "Content-Type", "text/plain")),
        (b"HEADER", "Content-Type", "name"),
        (b"HEADER", "Content-Disposition", ""),
    ]
)
_OPERATORS = (
    "from: to: cc: bcc: subject: list: deliveredto: rfc822msgid: label: in: is:unread is:read "
    "is:starred has:attachment filename: after: before: newer_than: older_than: larger: smaller:"
)


def search_in(view: View, folder: Folder, query: Query) -> Search | None:
    translator = _Translator(view, folder)
    members = [
        *map(translator.carrying, query.label_ids),
        *map(translator.condition, conjuncts(parse(query.text))),
    ]
    loose = translator.logic.every(members).loose
    if loose is False:
        return None
    # What the server tests exactly is true of all that it returns, and needs no second look.
    rest = translator.logic.every([each for each in members if each.sift])
    return Search(EVERYTHING if loose is True else loose, rest.sift or list)


def since(moment: int) -> Keys:
    """Return keys that find all mail from then on. Servers compare days, in their own zone."""
    return (b"SINCE " + _day(moment - _DAY),)


def _before(moment: int) -> Keys:
    """Return keys that find all mail before that moment."""
    return (b"BEFORE " + _day(moment + 2 * _DAY),)


class _Translator:
    def __init__(self, view: View, folder: Folder) -> None:
        self._view = view
        self._folder = folder
        self.logic = Logic(view.session.search)

    def condition(self, node: Node) -> Condition:
        if isinstance(node, Not):
            return self.logic.negation(self.condition(node.member))
        if isinstance(node, Group):
            members = [self.condition(member) for member in node.members]
            return self.logic.some(members) if node.any else self.logic.every(members)
        return self._term(node.operator, node.value)

    def carrying(self, label_id: str) -> Condition:
        if label_id == self._folder.label_id:
            return exactly(True)
        return exactly((b"DRAFT",) if label_id == DRAFT else FLAG_KEYS.get(label_id, False))

    def _term(self, operator: str, value: str) -> Condition:
        lowered = value.lower()
        match operator:
            case _ if operator in _FIELDS:
                return self._text(operator, value)
            case "rfc822msgid":
                return exactly((b"HEADER", "Message-ID", f"<{value.strip('<>')}>"))
            case "in" | "is" | "label":
                return self._label(operator, lowered)
            case "has" if lowered == "attachment":
                return self._with_file("")
            case "filename":
                return self._with_file(value.casefold())
            case "after" | "newer" | "newer_than":
                return _from_moment(_moment(operator, lowered))
            case "before" | "older" | "older_than":
                return self.logic.negation(_from_moment(_moment(operator, lowered)))
            case "larger" | "size":
                return exactly((b"LARGER %d" % _size(operator, lowered),))
            case "smaller":
                return exactly((b"SMALLER %d" % _size(operator, lowered),))
            case _ if operator == AROUND:
                raise _refusal(AROUND)
        raise _refusal(f"has:{lowered}" if operator == "has" else f"{operator}:")

    def _text(self, operator: str, value: str) -> Condition:
        if value.lower() == "me" and operator in ("from", "to", "cc", "bcc", "deliveredto"):
            value = self._view.address
        if not value.strip():
            return exactly(True)
        keys = any_of([(*field, value) for field in _FIELDS[operator]])
        if operator == "from" and re.fullmatch(r"[^\s@<>]+@[^\s@<>]+\.[^\s@<>]+", value):
            # The server would also find joann@ for ann@, and anyone who uses it as a name.
            return Condition(keys, False, _where(lambda row: value.lower() in row.senders))
        return exactly(keys)

    def _label(self, operator: str, name: str) -> Condition:
        if name == "anywhere":
            return exactly(True)
        if name in ("read", "unstarred"):
            return self.logic.negation(self.carrying(UNREAD if name == "read" else STARRED))
        if name in _SYSTEM_LABELS:
            return self.carrying(_SYSTEM_LABELS[name])
        exists = any(loosely(each.name) == loosely(name) for each in self._view.folders.every)
        if operator == "is" or (name in _GMAILS_ALONE and not exists):
            raise _refusal(f"{operator}:{name}")
        return exactly(loosely(self._folder.name) == loosely(name))

    def _with_file(self, name_part: str) -> Condition:
        def sift(rows: list[Row]) -> list[Row]:
            remembered = self._view.cache.file_names
            names = {row.uid: remembered.get(row.id) for row in rows}
            unknown = {row.uid: row.id for row in rows if names[row.uid] is None}
            for uid, record in self._view.session.fetch(unknown, [b"BODYSTRUCTURE"]).items():
                files = attachments_of(Structure(record[b"BODYSTRUCTURE"]).root)
                names[uid] = found = tuple(part.filename.casefold() for part in files)
                remembered.put(unknown[uid], found, weight=1 + len(found))
            return [row for row in rows if any(name_part in n for n in names[row.uid] or ())]

        return Condition(_MAY_HOLD_FILES, False, sift)


def _where(test: Callable[[Row], bool]) -> Callable[[list[Row]], list[Row]]:
    return lambda rows: [row for row in rows if test(row)]


def _from_moment(moment: int) -> Condition:
    sift = _where(lambda row: row.received >= moment)
    return Condition(since(moment), none_of(_before(moment)), sift)


def _moment(operator: str, value: str) -> int:
    if operator.endswith("_than"):
        if age := re.fullmatch(r"([0-9]{1,6})([hdmy])", value):
            return int(clock.now()) - int(age[1]) * _SECONDS[age[2]]
        raise Invalid(f"{operator}: takes a number and a unit.", "For example 2d, 3m or 1y.")
    if re.fullmatch(r"[0-9]{1,12}", value):
        return int(value)
    for form in ("%Y/%m/%d", "%Y-%m-%d", "%m/%d/%Y"):
        try:
            day = datetime.strptime(value, form)
        except ValueError:
            continue
        # Gmail's midnight, so that a query finds the same mail however the account is connected.
        return int(day.replace(tzinfo=ZoneInfo("America/Los_Angeles")).timestamp())
    raise Invalid(f"{operator}: takes a date.", "Write it as 2026/01/31, or as epoch seconds.")


def _size(operator: str, value: str) -> int:
    if size := re.fullmatch(r"([0-9]{1,12})([km]?)b?", value):
        return min(int(size[1]) * _BYTES[size[2]], 2**32 - 1)
    raise Invalid(f"{operator}: takes a size.", "For example 500000, 200K or 10M.")


def _day(moment: int) -> bytes:
    day = datetime.fromtimestamp(0, UTC) + timedelta(seconds=min(max(moment, 0), _LAST_MOMENT))
    return b"%d-%b-%d" % (day.day, _MONTHS[day.month - 1], day.year)


def _refusal(name: str) -> Invalid:
    return Invalid(
        f"This mail server cannot search by {name[:60]!r}.",
        f"It knows words, phrases, OR, minus, brackets and {_OPERATORS}",
    )
