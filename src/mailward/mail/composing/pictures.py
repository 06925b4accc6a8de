"""Matching the images in a body's HTML to the files that the message carries."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

from mailward.mail.mime.parts import content_id_of
from mailward.mail.mime.transfer import from_base64
from mailward.mail.types import File, Part

_DATA = re.compile(r"data:(image/(png|jpeg|gif|webp));base64,", re.IGNORECASE)
_USABLE_ID = re.compile(r"[\w.@$+=-]{1,200}", re.ASCII)


class Pictures:
    def __init__(self, files: Sequence[File], kept: Sequence[Part]) -> None:
        self._files = list(files)
        self._kept_ids = set(map(content_id_of, kept))

    def attached(self, source: str) -> str | None:
        """Return the `cid:` address of the file that `source` names by content id or by name.

        A picture given as data becomes a file, since Gmail does not show those.
        """
        if given := _DATA.match(source):
            data = from_base64(source[given.end() :].encode())
            name = f"picture-{_digest(data)[:8]}.{given[2].lower()}"
            if (file := File(name, given[1].lower(), data)).name not in (
                f.name for f in self._files
            ):
                self._files.append(file)
            source = name
        wanted = unquote(re.sub("(?i)^cid:", "", source))
        found = [at for at, file in enumerate(self._files) if file.content_id == wanted] or [
            at
            for at, file in enumerate(self._files)
            if wanted in {file.name, file.name.rpartition(".")[0]}
        ]
        if not (wanted and found):
            is_kept = wanted in self._kept_ids and _USABLE_ID.fullmatch(wanted)
            return f"cid:{wanted}" if is_kept else None
        file = self._files[found[0]]
        if not _USABLE_ID.fullmatch(file.content_id):
            file = self._files[found[0]] = replace(file, content_id=f"{_digest(file.data)}@mail")
        return f"cid:{file.content_id}"

    def in_forward(self, source: str) -> str | None:
        """As `attached`, but the original's remote pictures stay."""
        source = f"https:{source}" if source.startswith("//") else source
        return source if re.match("(?i)https?://", source) else self.attached(source)

    def sorted_by_use(self, html: str) -> tuple[list[File], list[File]]:
        """Return the files that the HTML shows, and the others."""
        shown = set(re.findall(r'src="cid:([^"]+)"', html))
        return (
            [file for file in self._files if file.content_id in shown],
            [replace(file, content_id="") for file in self._files if file.content_id not in shown],
        )


def _digest(data: bytes) -> str:
    """The same letter must give the same bytes, so an id is not random."""
    return hashlib.sha256(data).hexdigest()[:24]
