"""Sorting every part of an outgoing message into its two bodies and its files."""

from dataclasses import dataclass, replace

from mailward.errors import Invalid
from mailward.mail.mime.parts import CALENDAR_TYPES, attachments_of, is_readable, part_text
from mailward.mail.types import Part


@dataclass(frozen=True)
class Contents:
    plain_parts: tuple[Part, ...] = ()
    html_parts: tuple[Part, ...] = ()
    files: tuple[Part, ...] = ()  # all the rest, each with a name; an enclosed message is one

    @property
    def text(self) -> str:
        return _joined(self.plain_parts)

    @property
    def html(self) -> str:
        return _joined(self.html_parts)


def contents_of(root: Part) -> Contents:
    names = {part.id: part.filename for part in attachments_of(root)}
    bodies: dict[str, list[Part]] = {"text/plain": [], "text/html": []}
    files, stack = [], [root]
    while stack:
        part = stack.pop()
        if part.content_type.startswith("multipart/"):
            if not part.children:
                raise Invalid(
                    "The message has too many parts, or nests them too deeply, to be checked.",
                    "Write it again as a new message.",
                )
            stack.extend(reversed(part.children))
        elif part.content_type in bodies and is_readable(part):
            bodies[part.content_type].append(part)
        else:
            is_calendar = part.content_type in CALENDAR_TYPES
            unnamed = "invite.ics" if is_calendar else f"part-{part.id or 0}"
            files.append(replace(part, filename=names.get(part.id, unnamed)))
    return Contents(tuple(bodies["text/plain"]), tuple(bodies["text/html"]), tuple(files))


def _joined(parts: tuple[Part, ...]) -> str:
    return "\n".join(part_text(part) for part in parts).replace("\r\n", "\n")
