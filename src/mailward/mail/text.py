"""Making a stranger's text safe to show: nothing invisible in it, and no image that loads."""

import re
import unicodedata
from functools import lru_cache

_JOINERS = "\u200c\u200d"
_EMOJI_STYLES = "\ufe0e\ufe0f"
_ASCII_CONTROLS = bytes([*range(0x09), *range(0x0B, 0x20), 0x7F])
_LINE_BREAKS = dict.fromkeys(map(ord, "\r\x0b\x0c\x85\u2028\u2029"), "\n")
# Unicode files a few characters that draw nothing under letters, marks and symbols.
_BLANK_NAME = re.compile(r"VARIATION SELECTOR|HANGUL.* FILLER|GRAPHEME JOINER|INHERENT A|N BLANK")
_UNJOINED_SCRIPTS = ("LATIN", "CYRILLIC", "GREEK", "CJK", "HIRAGANA", "KATAKANA", "HANGUL")
_DEPENDENT_RUN = re.compile(f"[{_JOINERS}{_EMOJI_STYLES}]+")
# Hyphenation, byte order and writing direction: mail programs put these in ordinary text.
_TYPOGRAPHY = re.compile("[\0\xad\ufeff\u200e\u200f\u061c\u202a-\u202c\u2066-\u2069]")
# At the end of a text too, since the next part of the message could finish the tag.
_IMAGE_TAG = re.compile(r"<(?=(?i:img|image)(?:[\s/]|\Z))")


def visible(text: str) -> str:
    """Drop the characters that draw nothing, and make every line break a line feed."""
    if "\r" in text:  # looking for one character is many times quicker than for two
        text = text.replace("\r\n", "\n")
    if text.isascii() and len(text.encode().translate(None, _ASCII_CONTROLS)) == len(text):
        return text
    characters = set(text)
    changes: dict[int, str] = {}
    for character in characters:
        if ord(character) in _LINE_BREAKS:
            changes[ord(character)] = "\n"
        elif _draws_nothing(character):
            changes[ord(character)] = ""
    if changes:
        text = text.translate(changes)
    if characters.isdisjoint(_JOINERS + _EMOJI_STYLES):
        return text
    return _DEPENDENT_RUN.sub(_needed_in_spelling, text)


def flattened(text: str) -> str:
    """Return the visible words, on one line."""
    return " ".join(visible(text).split())


def one_line(text: str) -> str:
    """Return a name, subject or snippet as it may be shown to the model."""
    return defuse_images(flattened(text))


def defuse_images(text: str) -> str:
    """Break image syntax, which a client that renders Markdown would fetch."""
    return _IMAGE_TAG.sub("< ", text.replace("![", "! [") if "!" in text else text)


def has_invisible(text: str) -> bool:
    """Return whether `visible` drops anything that ordinary typography does not explain."""
    text = _TYPOGRAPHY.sub("", text).replace("\r\n", "\n")
    shown = visible(text)
    # Newsletters pad their preview line with blanks. Tag characters, which spell, lie higher up.
    return len(shown) < len(text) and (bool(shown.strip()) or max(text) > "\uffff")


def spells_invisibly(text: str) -> bool:
    """Return whether its invisible characters could carry a message, as padding cannot."""
    if text.isascii():
        return False
    blanks = "".join(each for each in set(text) if _draws_nothing(each) or each in _JOINERS)
    if max(blanks, default="") >= "\U000e0000" and has_invisible(text):
        return True
    runs = re.finditer(f"[{re.escape(blanks)}]{{8,}}", text) if blanks else ()
    return any(len(set(run[0])) > 1 for run in runs)


@lru_cache(maxsize=4096)
def _draws_nothing(character: str) -> bool:
    if character in "\t\n" or character in _JOINERS or character in _EMOJI_STYLES:
        return False
    match unicodedata.category(character):
        case "Cc" | "Cs" | "Co":
            return True
        case "Cf":  # the Arabic number signs are the format characters that have a shape
            return unicodedata.bidirectional(character) != "AN"
        case "Cn":  # may be an emoji newer than this Python; plane 14 is invisible throughout
            return not "\U00010000" <= character < "\U00040000"
        case _:
            return _BLANK_NAME.search(unicodedata.name(character, "")) is not None


def _needed_in_spelling(run: re.Match[str]) -> str:
    """Keep a joiner or emoji style only where it changes how the character before it looks."""
    before = run.string[run.start() - 1] if run.start() else " "
    if before.isascii():
        is_keycap = run.string.startswith("\ufe0f\u20e3", run.start())
        return "\ufe0f" if is_keycap else ""
    category = unicodedata.category(before)
    if category[0] in "SP" or category == "Cn" or before == "ℹ":
        joins_on = not run.string[run.end() : run.end() + 1].isascii()
        forms = ("\ufe0e", "\ufe0f", "\u200d", "\ufe0f\u200d") if joins_on else tuple(_EMOJI_STYLES)
        return run[0] if run[0] in forms else ""
    joins = category[0] in "LM" and not unicodedata.name(before, "").startswith(_UNJOINED_SCRIPTS)
    return run[0][0] if joins and run[0][0] in _JOINERS else ""
