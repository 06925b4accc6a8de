"""Editing a draft's text in place, and telling what a whole new body loses."""

import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

from mailward.errors import Invalid
from mailward.mail.composing.alternatives import Alternatives, plain_text_of
from mailward.mail.composing.request import Edit, checked_text
from mailward.mail.html import visible_html
from mailward.mail.html.sanitize import parse_html
from mailward.mail.outgoing.bodies import Contents
from mailward.mail.outgoing.trailers import HTML_TRAILER, split_trailer
from mailward.mail.reading.plain import plain_text
from mailward.mail.text import visible

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

_INLINE = "a abbr b big cite code del em font i ins mark o:p q s small span strike strong sub sup u"
_INLINE_TAGS = frozenset(_INLINE.split())
_LINK = re.compile(r"\[([^\[\]]*)\]\(([^\s()]*)\)")
_MAX_WORDS_COMPARED = 1_000
_FORMATTING = {
    "pictures (attached ones stay, as files)": "img",
    "tables": "table",
    "lists": "ul, ol",
    "headings": "h1, h2, h3, h4, h5, h6",
    "bold, italic or underlined text": "b, strong, i, em, u",
    "colours and fonts": "font, [bgcolor], [style*=color], [style*=font]",
}

Mask = Callable[[str], str]


class _Unit(NamedTuple):
    """What is matched as one: a character, a run of white space, or a masked stretch."""

    start: int
    end: int
    shown: str


def edited(draft: Contents, edits: Sequence[Edit], mask: Mask) -> Alternatives:
    """Return both bodies with the edits made, in order. A quoted or forwarded message stays.

    Only what the model is shown can match, so no answer tells it whether a guess at a masked or
    hidden word was right.
    """
    text, html = "\n".join(map(plain_text, draft.plain_parts)), draft.html
    split = split_trailer(text)
    own, is_in_step = [split.own], bool(text)
    for number, edit in enumerate(edits, 1):
        edit = _without_kept_links(Edit(checked_text(edit.old), checked_text(edit.new)))
        try:
            if html:
                html = _edited_html(html, edit, mask)
        except Invalid as error:
            raise _numbered(error, number) from None
        try:
            own = _edited_pieces(own, edit, mask)
        except Invalid as error:
            if not html:
                raise _numbered(error, number) from None
            is_in_step = False
    if html and not is_in_step:
        page = parse_html(html)
        if split.trailer and (trailer := page.css_first(HTML_TRAILER)):
            trailer.decompose()
        own = [plain_text_of(page.html or "")]
    return Alternatives(f"{own[0]}\n\n{split.trailer}\n" if split.trailer else own[0], html)


def _numbered(error: Invalid, number: int) -> Invalid:
    return Invalid(f"Replacement {number}: {error.message}", error.hint)


def _without_kept_links(edit: Edit) -> Edit:
    """Reduce unchanged links to their labels: the model sees Markdown, but only those are text."""
    targets = {link[2] for link in _LINK.finditer(edit.old)}
    if targets != {link[2] for link in _LINK.finditer(edit.new)}:
        return edit
    return Edit(_LINK.sub(r"\1", edit.old), _LINK.sub(r"\1", edit.new))


def _edited_html(html: str, edit: Edit, mask: Mask) -> str:
    page, mark = parse_html(html), secrets.token_hex(8)
    shown = _visible_texts(html, mark)
    nodes: list[LexborNode | None] = []
    pieces: list[str] = []
    number = 0
    for node in _own_content(page):
        number += node is not None
        if node is None or number in shown or (node.text_content or "").isspace():
            nodes.append(node)
            pieces.append((node.text_content or "") if node else "\n")
    changed = _edited_pieces(pieces, edit, mask, lambda new: new.replace("\n", mark))
    for node, before, after in zip(nodes, pieces, changed, strict=True):
        if node and after != before:
            link = node.parent
            node.replace_with(after)
            # Where the text was the link's address, the old one must not hide behind the new.
            if link and "." in before and before.strip() in (link.attributes.get("href") or ""):
                del link.attrs["href"]
    is_page = re.search(r"(?i)<(?:html|head|body)[\s>]", html)
    parts = [page.html] if is_page else [each.inner_html for each in (page.head, page.body) if each]
    return "".join(filter(None, parts)).replace(mark, "<br>")


def _own_content(page: "LexborHTMLParser") -> Iterator["LexborNode | None"]:
    """Yield the text nodes outside quoted mail, and None wherever a block begins or ends."""
    quoted = {node.mem_id for node in page.css(HTML_TRAILER)}
    waiting: list[LexborNode | None] = [page.body]
    while waiting:
        node = waiting.pop()
        if node is None or node.is_text_node:
            yield node
        elif node.mem_id not in quoted and node.tag not in {"style", "script", "-comment"}:
            edge = [] if node.tag in _INLINE_TAGS else [None]
            waiting += [*edge, *reversed([*node.iter(include_text=True)]), *edge]


def _visible_texts(html: str, mark: str) -> set[int]:
    """Return the numbers of the text nodes that a reader sees, by numbering them in a copy."""
    page = parse_html(html)
    for number, node in enumerate([each for each in _own_content(page) if each], 1):
        if not (node.text_content or "").isspace():
            node.replace_with(f"{mark}{number}.")
    return set(map(int, re.findall(rf"{mark}(\d+)\.", visible_html(page.html or ""))))


def _edited_pieces(
    pieces: list[str], edit: Edit, mask: Mask, written: Callable[[str], str] = str
) -> list[str]:
    """Make one edit in a text that comes in pieces. New words take the first old word's piece."""
    text, edited_pieces = "".join(pieces), list(pieces)
    starts = [0, *accumulate(map(len, pieces))]
    for start, end, new in reversed(_changes(text, edit, mask)):
        touched = [
            at
            for at, piece in enumerate(pieces)
            if starts[at] < end and starts[at + 1] > start and piece
        ]
        holder = next((at for at in touched if pieces[at].strip()), touched[0])
        for at in touched:
            piece, offset = edited_pieces[at], starts[at]
            kept = piece[: max(start - offset, 0)], piece[min(end, starts[at + 1]) - offset :]
            edited_pieces[at] = (written(new) if at == holder else "").join(kept)
    return edited_pieces


def _changes(text: str, edit: Edit, mask: Mask) -> list[tuple[int, int, str]]:
    """Return the stretches to replace: only the words that differ, so the rest keep their look."""
    units = list(_units(text, mask))
    shown = "".join(unit.shown for unit in units)
    index = {at: n for n, at in enumerate([0, *accumulate(len(unit.shown) for unit in units)])}

    def places_of(wanted: str) -> list[int]:
        spaced = re.sub(r"\s+", " ", wanted)
        starts = (found.start() for found in re.finditer(f"(?={re.escape(spaced)})", shown))
        return [at for at in starts if at in index and at + len(spaced) in index]

    old, new = visible(edit.old), edit.new
    places = places_of(old) if old.strip() else []
    if old.strip() and not places:  # a text need not begin or end with the space around `old`
        old, new = old.strip(), new.strip()
        places = places_of(old)
    if not places:
        raise Invalid(
            "`old` is not in the draft's own text.",
            "Copy a few words from read_mail, without list or table marks. Quoted and forwarded"
            " text cannot be edited.",
        )
    if len(places) > 1:
        raise Invalid(f"`old` stands in {len(places)} places.", "Give more of the words around it.")
    changes = []
    for first, last, words in _differences(old, new):
        first, last = index[places[0] + first], index[places[0] + last]
        # Joined to other letters, a masked word would no longer be recognised.
        if first and len(units[first - 1].shown) > 1 and not words[:1].isspace():
            words = f" {words}"
        if last < len(units) and len(units[last].shown) > 1 and not words[-1:].isspace():
            words = f"{words} "
        changes.append((units[first].start, units[last - 1].end, words))
    return changes


def _differences(old: str, new: str) -> list[tuple[int, int, str]]:
    """Return stretches of `old` and what each becomes. A run of white space counts as one."""
    before, after = (re.findall(r"\[masked \w+\]|\w+|\s+|.", each) for each in (old, new))
    offsets = [0, *accumulate(1 if word.isspace() else len(word) for word in before)]
    whole = [(0, offsets[-1], new)]
    if max(len(before), len(after)) > _MAX_WORDS_COMPARED:
        return whole
    found = []
    for kind, first, last, start, end in SequenceMatcher(None, before, after, False).get_opcodes():
        if kind == "equal":
            continue
        # White space may be only the edge of a block, so new words go with a neighbouring word.
        while not "".join(before[first:last]).strip():
            if last < len(before) and not (first and before[first - 1].strip()):
                last, end = last + 1, end + 1
            else:
                first, start = first - 1, start - 1
        found.append((offsets[first], offsets[last], "".join(after[max(start, 0) : end])))
    return whole if any(one[1] > other[0] for one, other in pairwise(found)) else found


def _units(text: str, mask: Mask) -> Iterator[_Unit]:
    for spaces, word in ((found[1], found) for found in re.finditer(r"(\s+)|\S+", text)):
        start, end = word.span()
        if spaces:
            yield _Unit(start, end, " ")
            continue
        clean, masked = visible(word[0]), mask(visible(word[0]))
        head = tail = 0
        if masked == clean:
            head = end - start
        elif clean == word[0]:  # the signs around a mask are text like any other
            head = len(masked.partition("[masked")[0].rstrip())
            tail = len(masked.rpartition("[masked")[2].partition("]")[2])
        yield from (_Unit(at, at + 1, text[at]) for at in range(start, start + head))
        if masked != clean:
            yield _Unit(start + head, end - tail, masked[head : len(masked) - tail])
        yield from (_Unit(at, at + 1, text[at]) for at in range(end - tail, end))


def dropped_formatting(old: str, new: str) -> list[str]:
    """Name the kinds of formatting that the old HTML has and the new lacks."""
    if not old or old == new:
        return []
    before, after = parse_html(old), parse_html(new)
    dropped = [
        kind
        for kind, selector in _FORMATTING.items()
        if before.css_first(selector) and not after.css_first(selector)
    ]
    return dropped + ["links"] * (_has_labelled_link(before) and not _has_labelled_link(after))


def _has_labelled_link(page: "LexborHTMLParser") -> bool:
    return any(
        link.text().strip() not in (link.attributes["href"] or "") for link in page.css("a[href]")
    )
