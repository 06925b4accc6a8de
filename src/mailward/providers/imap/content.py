"""From fetched records to messages, with their snippets or their text, and never a file."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from mailward.mail.mime.parser import parse_message
from mailward.mail.mime.parts import MAX_BODY_BYTES, is_body, part_text
from mailward.mail.text import one_line
from mailward.mail.types import Message, Part
from mailward.providers.imap.records import Record, bytes_of, flags_of, headers_of, received_of
from mailward.providers.imap.structure import Structure, decoded
from mailward.providers.imap.view import View
from mailward.providers.protocol import Detail

SNIPPET_CHARACTERS = 200

# HTML may start with a long style sheet.
_SNIPPET_BYTES = {"text/plain": 2_000, "text/html": 32_000}
_SNIPPET_COMMANDS = 8
_SECTIONS_PER_COMMAND = 100


def items_for(view: View, detail: Detail) -> list[bytes]:
    items = [*view.LABEL_ITEMS, b"RFC822.SIZE", *view.ROW_ITEMS]
    if detail is Detail.LABELS:
        return items
    whole_header = [item for item in items if not item.startswith(b"BODY")]
    return [*whole_header, b"BODYSTRUCTURE", b"BODY.PEEK[HEADER]"]


def messages_of(view: View, records: Iterable[Record], detail: Detail) -> list[Message]:
    """Return the messages of records that were fetched from the open folder with `items_for`."""
    by_uid = {record[b"UID"]: record for record in records}
    messages = {uid: _labelled(view, record) for uid, record in by_uid.items()}
    if detail is Detail.LABELS:
        return list(messages.values())
    structures = {
        uid: Structure(record[b"BODYSTRUCTURE"], headers_of(record))
        for uid, record in by_uid.items()
    }
    snippets = {uid: view.cache.snippets.get(message.id) for uid, message in messages.items()}
    roots: dict[int, Part] = {}
    if detail is Detail.FULL:
        roots = _parsed_here(view, [(by_uid[uid], each) for uid, each in structures.items()])
        roots |= _with_text(view, {uid: s for uid, s in structures.items() if uid not in roots})
    unknown = {uid: structures[uid] for uid, snippet in snippets.items() if snippet is None}
    leads = (
        {uid: _lead(root) for uid, root in roots.items() if uid in unknown}
        if detail is Detail.FULL
        else _beginnings(view, unknown)
    )
    for uid, lead in leads.items():
        snippets[uid] = snippet = _snippet(lead) if lead else ""
        view.cache.snippets.put(messages[uid].id, snippet)
    return [
        replace(
            message,
            headers=structures[uid].root.headers,
            snippet=snippets[uid] or "",
            root=roots.get(uid),
        )
        for uid, message in messages.items()
        if detail is Detail.HEADERS or uid in roots
    ]


def part_of(view: View, record: Record, part_id: str) -> bytes | None:
    structure = Structure(record[b"BODYSTRUCTURE"], headers_of(record))
    for root in _parsed_here(view, [(record, structure)]).values():
        return next((part.data for part in root.walk() if part.id == part_id), None)
    if not (section := structure.sections.get(part_id)):
        return None
    part = next(each for each in structure.root.walk() if each.id == part_id)
    fetched = _sections(view, [record[b"UID"]], [section])
    return decoded(part, fetched[record[b"UID"]][section]) if fetched else None


def _labelled(view: View, record: Record) -> Message:
    row = view.row(record)
    labels = frozenset(view.labels_of(record))
    size = record.get(b"RFC822.SIZE", 0)
    # Without a fence the reply itself is in sight, and says more than the flag does.
    answered = bool(view.fence) and "\\answered" in flags_of(record)
    return Message(row.id, row.thread_id, labels, received_of(record), size=size, answered=answered)


def _parsed_here(view: View, described: Iterable[tuple[Record, Structure]]) -> dict[int, Part]:
    """Download and parse the messages that the server could not, and that would read as empty."""
    uids = [
        record[b"UID"]
        for record, structure in described
        if structure.is_hollow and record[b"RFC822.SIZE"] <= MAX_BODY_BYTES
    ]
    return {uid: parse_message(whole[""]) for uid, whole in _sections(view, uids, [""]).items()}


def _with_text(view: View, structures: Mapping[int, Structure]) -> dict[int, Part]:
    """Fetch the text parts, in one command for all messages that need the same sections."""
    needing: dict[str, list[int]] = defaultdict(list)
    for uid, structure in structures.items():
        for section in structure.needed_for_reading():
            needing[section].append(uid)
    together: dict[tuple[int, ...], list[str]] = defaultdict(list)
    for section, uids in needing.items():
        together[tuple(uids)].append(section)
    fetched: dict[int, dict[str, bytes]] = {uid: {} for uid in structures}
    gone: set[int] = set()
    for group, sections in together.items():
        for start in range(0, len(sections), _SECTIONS_PER_COMMAND):
            answers = _sections(view, group, sections[start : start + _SECTIONS_PER_COMMAND])
            gone.update(set(group) - answers.keys())
            for uid, contents in answers.items():
                fetched[uid].update(contents)
    return {uid: each.filled(fetched[uid]) for uid, each in structures.items() if uid not in gone}


def _beginnings(view: View, structures: Mapping[int, Structure]) -> dict[int, Part | None]:
    """Fetch the start of each message's text. The rarest layouts get none, to bound the cost."""
    leads = {uid: _lead(structure.root) for uid, structure in structures.items()}
    groups: dict[tuple[str, int], dict[int, Part]] = defaultdict(dict)
    for uid, lead in leads.items():
        if lead:
            groups[structures[uid].sections[lead.id], _SNIPPET_BYTES[lead.content_type]][uid] = lead
    commonest = sorted(groups.items(), key=lambda group: -len(group[1]))[:_SNIPPET_COMMANDS]
    found: dict[int, Part | None] = {uid: None for uid, lead in leads.items() if not lead}
    for (section, length), parts in commonest:
        for uid, contents in _sections(view, parts, [section], f"<0.{length}>").items():
            data = decoded(parts[uid], contents[section])
            is_cut = len(contents[section]) >= length
            found[uid] = replace(parts[uid], data=_less_last_character(data) if is_cut else data)
    return found


def _less_last_character(data: bytes) -> bytes:
    """Drop the last UTF-8 character: half of one would make the text look like another charset."""
    return data.rstrip(bytes(range(0x80, 0xC0)))[:-1]


def _sections(
    view: View, uids: Iterable[int], sections: Sequence[str], partial: str = ""
) -> dict[int, dict[str, bytes]]:
    items = [f"BODY.PEEK[{section}]{partial}".encode() for section in sections]
    return {
        uid: {section: bytes_of(record.get(f"BODY[{section}]".encode())) for section in sections}
        for uid, record in view.session.fetch(uids, items).items()
    }


def _lead(part: Part) -> Part | None:
    """Return the text that a reader sees first. Of alternatives it is the HTML, as in `render`."""
    if not part.content_type.startswith("multipart/"):
        return part if part.content_type in _SNIPPET_BYTES and part.size and is_body(part) else None
    leads = [lead for child in part.children if (lead := _lead(child))]
    if part.content_type == "multipart/alternative":
        leads.sort(key=lambda lead: lead.content_type != "text/html")
    return next(iter(leads), None)


def _snippet(part: Part) -> str:
    text = part_text(part)[: _SNIPPET_BYTES[part.content_type]]
    if part.content_type == "text/html":
        from selectolax.lexbor import LexborHTMLParser

        from mailward.mail.html import visible_html

        page = LexborHTMLParser(visible_html(text))
        page.strip_tags(["head", "style", "script"])
        for block in page.css("p,div,br,td,th,li,h1,h2,h3,h4,h5,h6,blockquote,pre,hr"):
            block.insert_before(" ")
            block.insert_after(" ")
        text = page.text()
    return one_line(text)[:SNIPPET_CHARACTERS].rstrip()
