"""BODYSTRUCTURE as a tree of parts with Gmail's numbering, so that no attachment is fetched."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from typing import Any

from mailward.mail.mime.parser import (
    ENCLOSED_TYPES,
    MAX_DEPTH,
    MAX_PARTS,
    describe_part,
    parse_headers,
)
from mailward.mail.mime.parts import is_body
from mailward.mail.mime.transfer import undo_transfer_encoding
from mailward.mail.types import Headers, Part
from mailward.providers.imap.records import bytes_of, text_of

_Node = tuple[Any, ...]


class Structure:
    """`headers` are the message's own. Those of other parts are rebuilt from their description."""

    def __init__(self, node: _Node, headers: Headers | None = None) -> None:
        self.sections: dict[str, str] = {}  # where each part's content is, by part id
        self._header_sections: dict[str, str] = {}
        self._size = 0
        self.root = self._message(node, "", "", headers)

    @property
    def is_hollow(self) -> bool:
        """Whether this is one empty part, as servers describe a multipart with no boundary."""
        members = self.root.children
        return len(members) == 1 and not members[0].size and not members[0].children

    def needed_for_reading(self) -> list[str]:
        """Return the sections of the text, and files' headers: servers cut unquoted names short."""
        needed = [
            (self.sections if is_body(part) else self._header_sections).get(part.id)
            for part in self.root.walk()
        ]
        enclosed = [each for each in self._header_sections.values() if each.endswith("HEADER")]
        return list(dict.fromkeys(filter(None, [*needed, *enclosed])))

    def filled(self, fetched: Mapping[str, bytes], part: Part | None = None) -> Part:
        """Return the tree, with the sections that have been fetched filled in."""
        part = part or self.root
        part = replace(part, children=tuple(self.filled(fetched, each) for each in part.children))
        if raw_headers := fetched.get(self._header_sections.get(part.id, "")):
            headers = parse_headers(raw_headers)
            part = replace(part, headers=headers, filename=describe_part(headers)[1])
        if (content := fetched.get(self.sections.get(part.id, ""))) is not None:
            data = decoded(part, content)
            part = replace(part, data=data, size=len(data))
        return part

    def _message(self, node: _Node, part_id: str, at: str, headers: Headers | None) -> Part:
        # IMAP gives a multipart message no number of its own, and any other body the number 1.
        return self._part(node, part_id, at if _is_multipart(node) else _below(at, 1), headers)

    def _part(self, node: _Node, part_id: str, at: str, headers: Headers | None = None) -> Part:
        self._size += 1
        headers = headers or _described(node)
        if self._size > MAX_PARTS or part_id.count(".") >= MAX_DEPTH - 1:
            return Part(part_id, "multipart/mixed", headers, size=1)
        content_type, filename = describe_part(headers)
        if _is_multipart(node):
            members = node[: min(_member_count(node), MAX_PARTS)]
            children = tuple(
                self._part(member, _below(part_id, index), _below(at, index + 1))
                for index, member in enumerate(members)
            )
            return Part(part_id, content_type, headers, filename, children=children)
        self.sections[part_id] = at
        if part_id:
            self._header_sections.setdefault(part_id, f"{at}.MIME")
        children = ()
        if _encloses(node) and content_type in ENCLOSED_TYPES:
            inner_id = _below(part_id, 0)
            self._header_sections[inner_id] = f"{at}.HEADER"
            children = (self._message(node[8], inner_id, at, None),)
        elif content_type.startswith("multipart/"):
            content_type = "text/plain"
        return Part(part_id, content_type, headers, filename, _size(node), children=children)


def decoded(part: Part, content: bytes) -> bytes:
    return undo_transfer_encoding(content, part.headers.get("Content-Transfer-Encoding"))


def _below(parent: str, number: int) -> str:
    return f"{parent}.{number}" if parent else str(number)


def _at(node: object, index: int) -> Any:
    return node[index] if isinstance(node, tuple) and index < len(node) else None


def _is_multipart(node: _Node) -> bool:
    return isinstance(_at(node, 0), tuple)


def _encloses(node: _Node) -> bool:
    return text_of(_at(node, 0)).lower() == "message" and isinstance(_at(node, 9), int)


def _size(node: _Node) -> int:
    """Estimate a part's decoded size. A usual line of base64 holds 57 bytes in 78."""
    size = _at(node, 6) if isinstance(_at(node, 6), int) else 0
    if text_of(_at(node, 5)).lower() == "base64":
        return (size - size // 78 * 2) // 4 * 3
    return size


def _described(node: _Node) -> Headers:
    fields: dict[bytes, bytes]
    if _is_multipart(node):
        rest = node[_member_count(node) :]
        kind = b"multipart/" + bytes_of(_at(rest, 0))
        fields = {b"Content-Type": _with_parameters(kind, _at(rest, 1))}
        disposition = _at(rest, 2)
    else:
        kind = b"%b/%b" % (bytes_of(_at(node, 0)), bytes_of(_at(node, 1)))
        fields = {
            b"Content-Type": _with_parameters(kind, _at(node, 2)),
            b"Content-ID": bytes_of(_at(node, 3)),
            b"Content-Transfer-Encoding": bytes_of(_at(node, 5)),
        }
        is_text = kind.lower().startswith(b"text/")
        disposition = _at(node, 11 if _encloses(node) else 9 if is_text else 8)
    keyword = bytes_of(_at(disposition, 0))
    fields[b"Content-Disposition"] = _with_parameters(keyword, _at(disposition, 1))
    lines = [
        b"%b: %b\r\n" % (name, value.translate(None, b"\r\n"))
        for name, value in fields.items()
        if value
    ]
    return parse_headers(b"".join(lines))


def _member_count(node: _Node) -> int:
    return sum(1 for _ in takewhile(lambda member: isinstance(member, tuple), node))


def _with_parameters(value: bytes, parameters: object) -> bytes:
    words = list(map(bytes_of, parameters)) if isinstance(parameters, tuple) else []
    for name, text in zip(words[::2], words[1::2], strict=False):
        value += b'; %b="%b"' % (name, text.replace(b"\\", b"\\\\").replace(b'"', b'\\"'))
    return value
