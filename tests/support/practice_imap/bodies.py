"""A message as FETCH gives it: its BODYSTRUCTURE, and its sections."""

import re
from functools import lru_cache

from mailward.practice import mime
from support.practice_imap.grammar import Bad, bracketed, string

_SECTION = re.compile(r"((?:\d+\.?)*)(HEADER(?:\.FIELDS \((.*)\))?|TEXT|MIME)?")
_PARAMETER = re.compile(r';\s*([^\s=;]+)\s*=\s*(?:"((?:[^"\\]|\\.)*+)"|([^;]*))')
_parsed = lru_cache(maxsize=1)(mime.parse)  # One FETCH may ask for many sections.


def structure(part: mime.Part) -> bytes:
    kind, _, subtype = part.type.upper().partition("/")
    parameters = _parameters(mime.first_header(part.headers, "Content-Type"))
    disposition = mime.first_header(part.headers, "Content-Disposition")
    keyword = string(disposition.partition(";")[0].strip().upper())
    tail = [bracketed([keyword, _parameters(disposition)]) if disposition else b"NIL", b"NIL"]
    if kind == "MULTIPART" and part.children:
        members = b"".join(map(structure, part.children))
        return bracketed([members, string(subtype), parameters, *tail])
    fields = [
        *(string(kind), string(subtype), parameters),
        *(string(mime.first_header(part.headers, "Content-ID") or None), b"NIL"),
        string(mime.first_header(part.headers, "Content-Transfer-Encoding").upper() or "7BIT"),
        b"%d" % len(part.encoded),
    ]
    if part.children:
        fields += [bracketed([b"NIL"] * 10), structure(part.children[0])]
    if part.children or kind == "TEXT":
        fields.append(b"%d" % part.encoded.count(b"\n"))
    return bracketed([*fields, b"NIL", *tail])


def section(raw: bytes, name: str) -> bytes | None:
    if not (found := _SECTION.fullmatch(name)):
        raise Bad(f"Unknown section {name}")
    if found[1]:
        part = _numbered(_parsed(raw), [int(n) for n in found[1].split(".") if n])
        if not part or not found[2]:
            return part.encoded if part else None
        if found[2] == "MIME":
            return "".join(f"{key}: {value}\r\n" for key, value in part.headers).encode() + b"\r\n"
        raw = part.data
    if not found[2]:
        return raw
    fields, body_at = mime.split_message(raw)
    if found[3] is None:
        return raw[body_at:] if found[2] == "TEXT" else raw[:body_at]
    wanted = found[3].split()
    return b"".join(whole for key, _, whole in fields if key.upper() in wanted) + b"\r\n"


def _numbered(part: mime.Part, numbers: list[int]) -> mime.Part | None:
    is_message = True
    for number in numbers:
        if not is_message and part.type == "message/rfc822" and part.children:
            part, is_message = part.children[0], True
        if part.type.startswith("multipart/"):
            members = part.children
        else:
            members = [part] if is_message else []
        if not 0 < number <= len(members):
            return None
        part, is_message = members[number - 1], False
    return part


def _parameters(value: str) -> bytes:
    words = [
        string(word)
        for name, quoted, bare in _PARAMETER.findall(value)
        for word in (name.upper(), re.sub(r"\\(.)", r"\1", quoted) or bare.strip())
    ]
    return bracketed(words) if words else b"NIL"
