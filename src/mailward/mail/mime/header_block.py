"""A message's header block as bytes, so that one field can change and the rest stay as it is."""

import re
from dataclasses import dataclass, replace
from typing import Self

from mailward.errors import Invalid

_HEADER_END = re.compile(rb"^\r?\n", re.MULTILINE)
_FIELD = re.compile(rb"([!-9;-~]++):[^\r\n]*+\r?\n(?:[ \t][^\r\n]*+\r?\n)*+")


@dataclass(frozen=True)
class RawMessage:
    fields: tuple[bytes, ...] = ()  # each with its folds and its line end
    body: bytes = b"\r\n"  # from the blank line on

    @classmethod
    def split(cls, raw: bytes) -> Self:
        """Split a message. Refuse headers in which two programs might find different fields."""
        blank = _HEADER_END.search(raw)
        end = blank.start() if blank else len(raw)
        fields, position = [], 0
        while position < end:
            field = _FIELD.match(raw, position, end)
            if not field:
                raise Invalid(
                    "The message has a malformed header line.", "Write it again as a new message."
                )
            fields.append(field[0])
            position = field.end()
        return cls(tuple(fields), raw[end:] or b"\r\n")

    def with_field(self, name: str, value: str) -> Self:
        """Replace every field of this name. `value` is already encoded; empty removes."""
        kept = tuple(field for field in self.fields if _name_of(field) != name.lower())
        added = (fold(name, value).replace(b"\r\n", self._line_end),) if value else ()
        return replace(self, fields=kept + added)

    def with_content(self, entity: bytes) -> Self:
        """Replace the body, and the fields that describe it."""
        content = self.split(entity)
        kept = tuple(
            field.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
            for field in self.fields
            if not _name_of(field).startswith(("content-", "mime-version"))
        )
        fields = (*kept, fold("MIME-Version", "1.0"), *content.fields)
        return replace(self, fields=fields, body=content.body)

    def __bytes__(self) -> bytes:
        return b"".join((*self.fields, self.body))

    @property
    def _line_end(self) -> bytes:
        return b"\n" if self.body.startswith(b"\n") else b"\r\n"


def fold(name: str, value: str) -> bytes:
    """Return a field, broken at spaces to lines of at most 76 characters where it can be."""
    first, *words = re.split(r" (?=[^ \t])", value)
    lines = [f"{name}: {first}"]
    for word in words:
        if len(lines[-1]) + len(word) >= 76:
            lines.append("")
        lines[-1] += f" {word}"
    return "\r\n".join([*lines, ""]).encode()


def _name_of(field: bytes) -> str:
    return field.partition(b":")[0].decode().lower()
