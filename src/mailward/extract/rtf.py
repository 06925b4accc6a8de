"""The text of an RTF document, less what is hidden or deleted."""

import re
from typing import NamedTuple

from mailward.extract.legibility import MAY_BE_HIDDEN, WHITE, looks_alike
from mailward.extract.result import SMALLEST_LEGIBLE_POINTS, Extract
from mailward.mail.mime.charsets import decode
from mailward.mail.reading.notes import HIDDEN_TEXT

_TOKEN = re.compile(r"\\([a-zA-Z]++)(-?\d{1,10})? ?|\\'..|\\.|[{}]|[^\\{}]++", re.DOTALL)
_COLOR_TABLE = re.compile(r"\\colortbl([^{}]*+)")
_RGB = re.compile(r"\\red(\d{1,3})\s*\\green(\d{1,3})\s*\\blue(\d{1,3})")
_SHADING = re.compile(r"\\(?:cb|cbpat|chcbpat|clcbpat|highlight)[1-9]|\\shp\b")
_DATA = {"pict", "objdata", "themedata", "datastore", "fldinst"}


class _State(NamedTuple):
    vanished: bool = False
    tiny: bool = False
    white: bool = False
    deleted: bool = False
    in_data: bool = False


def read_rtf(data: bytes) -> Extract:
    from striprtf.striprtf import rtf_to_text

    source, notes = _without_hidden(decode(data))
    text = rtf_to_text(source, errors="replace")
    # RTF writes a character beyond the first 65,536 as its two halves.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return Extract("rtf", text.strip("\0"), notes)


def _without_hidden(source: str) -> tuple[str, tuple[str, ...]]:
    table = _COLOR_TABLE.search(source)
    colors = map(_RGB.search, table[1].split(";") if table else ())
    whites = {
        n for n, rgb in enumerate(colors) if rgb and looks_alike([*map(int, rgb.groups())], WHITE)
    }
    has_shading = _SHADING.search(source) is not None
    notes: dict[str, None] = {}
    state, outer, kept = _State(), [], []
    for token in _TOKEN.finditer(source):
        word, number = token[1], int(token[2] or 1)
        if token[0] == "{":
            outer.append(state)
        elif token[0] == "}":
            state = outer.pop() if outer else state
        elif word and word != "u":
            state = _after(word, number, state, whites)
        elif token[0].strip() and token[0] != "\\*":
            if state.in_data or state.deleted:
                continue
            if state.vanished or state.tiny or (state.white and not has_shading):
                notes[HIDDEN_TEXT] = None
                continue
            if state.white:
                notes[MAY_BE_HIDDEN] = None
        # A control word ends in a space, since the text that ended it may have gone.
        kept.append(f"{token[0].rstrip()} " if word else token[0])
    return "".join(kept), tuple(notes)


def _after(word: str, number: int, state: _State, whites: set[int]) -> _State:
    match word:
        case "v":
            return state._replace(vanished=bool(number))
        case "fs":
            return state._replace(tiny=number / 2 < SMALLEST_LEGIBLE_POINTS)
        case "cf":
            return state._replace(white=number in whites)
        case "deleted":
            return state._replace(deleted=bool(number))
        case "plain":
            return _State(in_data=state.in_data)
        case _:
            return state._replace(in_data=True) if word in _DATA else state
