"""One walk over a message's parts, giving the text that its reader would see."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import tzinfo

from mailward.mail.html import Converted, ParseBudget, TooComplex, convert
from mailward.mail.html.links import MisleadingLink
from mailward.mail.mime.headers import addresses_in, decode_header, is_bounce
from mailward.mail.mime.parser import (
    ENCLOSED_TYPES,
    MAX_DEPTH,
    MAX_PARTS,
    parse_headers,
    parse_message,
)
from mailward.mail.mime.parts import (
    CALENDAR_TYPES,
    HEADER_TYPES,
    MAX_BODY_BYTES,
    MAX_CALENDAR_BYTES,
    PROSE_TYPES,
    REPORT_TYPES,
    is_body,
    is_readable,
    part_text,
)
from mailward.mail.mime.signed import SMIME_TYPES, may_be_signed_body, signed_content
from mailward.mail.reading import notes
from mailward.mail.reading.invitations import MAX_EVENTS, events_in
from mailward.mail.reading.plain import plain_text, says_more, tidy, urls_in
from mailward.mail.reading.quote_marks import ENCLOSED_HEADING, RETURNED_HEADING
from mailward.mail.reading.quotes import cut_history
from mailward.mail.reading.trackers import deceptive_links
from mailward.mail.text import one_line, spells_invisibly
from mailward.mail.types import Headers, Part

MAX_TOTAL_BYTES = 2 * MAX_BODY_BYTES  # of all the parts read in one message

_SEALED_TYPES = {"multipart/encrypted", *SMIME_TYPES}
_REPORT_FIELD = re.compile(
    r"^(?:Final-Recipient|Action|Status|Diagnostic-Code|Will-Retry-Until|Disposition"
    r"|Feedback-Type):.*+(?:\n[ \t].*+)*+",
    re.IGNORECASE | re.MULTILINE,
)
_LINK_TARGET = re.compile(r"\]\([^\s()]*+\)")
_MARKUP = re.compile(r"<(?:br|p|a|div|span|b|html)[\s/>]", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Rendered:
    text: str  # quoted history cut
    full_text: str  # nothing cut
    notes: tuple[str, ...] = ()
    links: tuple[str, ...] = ()  # each once, those in quoted history too
    targets: frozenset[str] = frozenset()  # the addresses of HTML links


@dataclass(frozen=True, slots=True)
class _Section:
    text: str
    full_text: str


def render(root: Part, zone: tzinfo | None = None) -> Rendered:
    """Return the message's text. A part that cannot be read gives a note, never an error."""
    reader = _Reader(root.headers, zone)
    whole = _joined(reader.read(root, 0, root.headers))
    found = [*notes.header_notes(root.headers), *reader.notes]
    if reader.misleading_links and (
        deceptive := deceptive_links(reader.misleading_links, reader.targets, root.headers)
    ):
        found.append(notes.misleading_links_note(deceptive))
    if reader.has_images and not whole.full_text:
        found.append(notes.ONLY_IMAGES)
    links, targets = tuple(reader.links), frozenset(reader.targets)
    return Rendered(whole.text, whole.full_text, tuple(found), links, targets)


def shown_pages(root: Part) -> tuple[list[str], tuple[str, ...]]:
    """Return the HTML that `render` makes its text of, and the links that this text shows."""
    reader = _Reader(root.headers)
    reader.read(root, 0, root.headers)
    return reader.pages, tuple(reader.links)


class _Reader:
    def __init__(self, headers: Headers, zone: tzinfo | None = None) -> None:
        self._zone = zone
        self.notes: dict[str, None] = {}
        self.links: dict[str, None] = {}
        self.misleading_links: dict[MisleadingLink, None] = {}
        self.targets: set[str] = set()
        self.pages: list[str] = []
        self.has_images = False
        self._is_bounce = is_bounce(headers)
        self._budget = ParseBudget()
        self._parts_left = MAX_PARTS
        self._bytes_left = MAX_TOTAL_BYTES
        self._calendar_bytes_left = 2 * MAX_CALENDAR_BYTES
        self._prose: list[str] = []
        self._events: set[str] = set()
        self._omissions = 0

    def read(self, part: Part, depth: int, replying: Headers | None) -> list[_Section]:
        """Return a part's text. `replying` is None in an enclosed message, whose history stays."""
        self._parts_left -= 1
        if depth > MAX_DEPTH or self._parts_left < 0:
            return self._left_out(notes.PAST_LIMIT)
        if part.content_type in _SEALED_TYPES and not may_be_signed_body(part):
            return self._left_out(notes.ENCRYPTED)
        if part.content_type in ENCLOSED_TYPES and part.children:
            return self._enclosed(part, part.children[0], depth)
        if part.content_type == "multipart/alternative" and part.children:
            return self._alternatives(part.children, depth + 1, replying)
        if part.children:
            return self._each(part.children, depth + 1, replying)
        if part.content_type.startswith("multipart/"):
            return self._left_out(notes.PAST_LIMIT) if part.size else []
        if not is_readable(part):
            return []
        if not is_body(part) or len(part.data or b"") > self._bytes_left:
            return self._left_out(notes.PAST_LIMIT)
        if part.data is None:
            return self._left_out(notes.NOT_FETCHED) if part.size else []
        self._bytes_left -= len(part.data)
        try:
            return self._leaf(part, part.data, depth, replying)
        except TooComplex:
            return self._left_out(notes.PAST_LIMIT)
        except Exception:  # a fault in one parser must not fail a call that reads many messages
            return self._left_out(notes.UNREADABLE)

    def _each(self, parts: Iterable[Part], depth: int, replying: Headers | None) -> list[_Section]:
        return [section for part in parts for section in self.read(part, depth, replying)]

    def _left_out(self, note: str) -> list[_Section]:
        self.notes[note] = None
        self._omissions += 1
        return []

    def _leaf(
        self, part: Part, data: bytes, depth: int, replying: Headers | None
    ) -> list[_Section]:
        if part.content_type in ENCLOSED_TYPES:
            return self._enclosed(part, parse_message(data), depth)
        if part.content_type in SMIME_TYPES:
            if not (signed := signed_content(data)):
                return self._left_out(notes.ENCRYPTED)
            self.notes[notes.SIGNED] = None
            return self.read(parse_message(signed), depth + 1, replying)
        if part.content_type in HEADER_TYPES:
            return [_uncut(self._heading(parse_headers(data)))]
        if part.content_type in REPORT_TYPES:
            fields = _REPORT_FIELD.findall(part_text(part).replace("\r\n", "\n"))
            return [_uncut("\n".join(one_line(field) for field in fields))]
        if part.content_type in CALENDAR_TYPES:
            return self._invitation(part)
        if part.content_type == "text/html":
            text = self._html(page := part_text(part)).text
            self.pages.append(page)
        else:
            text = self._plain(plain_text(part))
        self._prose.append(text)
        return [_Section(text if replying is None else cut_history(text, replying), text)]

    def _plain(self, text: str) -> str:
        if spells_invisibly(text):
            self._left_out(notes.HIDDEN_TEXT)
        text = tidy(text)
        self.links |= dict.fromkeys(urls_in(text))
        return text

    def _html(self, html: str) -> Converted:
        converted = convert(html, self._budget)
        if converted.has_unusual_hidden_text:
            self._left_out(notes.HIDDEN_TEXT)
        self.links |= dict.fromkeys(
            [*converted.links, *urls_in(_LINK_TARGET.sub(" ", converted.text))]
        )
        self.misleading_links |= dict.fromkeys(converted.misleading_links)
        self.targets.update(converted.links)
        self.has_images |= converted.has_images
        return converted

    def _alternatives(
        self, choices: tuple[Part, ...], depth: int, replying: Headers | None
    ) -> list[_Section]:
        """Read the last HTML version, as mail programs do, and any invitation beside it."""
        versions = [part for part in choices if _holds(part, *PROSE_TYPES)]
        beside = [part for part in choices if not _holds(part, *PROSE_TYPES)]
        if not versions:
            return self._each(beside, depth, replying)
        shown = ([part for part in versions if _holds(part, "text/html")] or versions)[-1]
        plain_parts = [
            part for part in versions if part is not shown and not _holds(part, "text/html")
        ]
        omissions = self._omissions
        sections = self.read(shown, depth, replying)
        text = _joined(sections).full_text
        # Plain text behind pictures or hidden text is a message that the person never sees.
        if plain_parts and not (text or self.has_images or self._omissions > omissions):
            sections = self.read(plain_parts[-1], depth, replying)
            if _joined(sections).full_text:
                self.notes[notes.PLAIN_INSTEAD] = None
        elif any(says_more(plain, text) for plain in self._texts_of(plain_parts)):
            self.notes[notes.PLAIN_DIFFERS] = None
        return sections + self._each(beside, depth, replying)

    def _texts_of(self, plain_parts: list[Part]) -> Iterable[str]:
        for part in (part for plain in plain_parts[:3] for part in plain.walk()):
            if part.content_type == "text/plain" and is_body(part) and self._bytes_left > 0:
                self._bytes_left -= len(part.data or b"")
                yield plain_text(part)

    def _enclosed(self, wrapper: Part, message: Part, depth: int) -> list[_Section]:
        has_own_headers = message.headers.get("From") or message.headers.get("Subject")
        heading = self._heading(message.headers if has_own_headers else wrapper.headers)
        body = _joined(self._each(wrapper.children or [message], depth + 1, None)).full_text
        whole = f"{heading}\n\n{body}".rstrip()
        # A bounce returns the owner's own message, which is history like any quote.
        return [_Section(heading if self._is_bounce else whole, whole)]

    def _heading(self, headers: Headers) -> str:
        fields = {
            name: ", ".join(map(str, addresses_in(headers, name))) for name in ("From", "To", "Cc")
        }
        fields |= {name: decode_header(headers.get(name)) for name in ("Date", "Subject")}
        lines = [f"{name}: {one_line(value[:2_000])}" for name, value in fields.items() if value]
        title = RETURNED_HEADING if self._is_bounce else ENCLOSED_HEADING
        return "\n".join([title, *lines])

    def _invitation(self, part: Part) -> list[_Section]:
        self._calendar_bytes_left -= len(part.data or b"")
        if self._calendar_bytes_left < 0:
            return self._left_out(notes.PAST_LIMIT)
        sections = []
        for event in events_in(part_text(part), self._zone):
            summary = event.summary()
            if summary in self._events:  # Google Calendar sends each event inline and as a file
                continue
            if len(self._events) == MAX_EVENTS:
                self._left_out(notes.MORE_EVENTS)
                break
            self._events.add(summary)
            details = event.description
            details = self._html(details).text if _MARKUP.search(details) else self._plain(details)
            is_news = says_more(details, "\n".join(self._prose))
            sections.append(_uncut(f"{summary}\n\n{details}" if is_news else summary))
        return sections


def _holds(part: Part, *content_types: str) -> bool:
    """Return whether the part's body, enclosed messages aside, has one of these types."""
    waiting = [part]
    while waiting:
        part = waiting.pop()
        if part.content_type in content_types and is_readable(part):
            return True
        if part.content_type not in ENCLOSED_TYPES:
            waiting += part.children
    return False


def _uncut(text: str) -> _Section:
    return _Section(text, text)


def _joined(sections: list[_Section]) -> _Section:
    return _Section(
        "\n\n".join(section.text for section in sections if section.text),
        "\n\n".join(section.full_text for section in sections if section.full_text),
    )
