"""Showing a person the characters that would otherwise act on a terminal or hide in a page."""

import re
import unicodedata

_UNUSUAL = re.compile(r"[^\t\n\x20-\x7e]")
_JOINERS = "\u200c\u200d"  # ordinary spelling in Persian, Indic scripts and emoji


def reveal_controls(text: str) -> str:
    """Spell out control, bidirectional and other format characters, as in <U+202E>."""

    def spell(match: re.Match[str]) -> str:
        character = match[0]
        acts = unicodedata.category(character) in {"Cc", "Cf", "Cs", "Zl", "Zp"}
        return f"<U+{ord(character):04X}>" if acts and character not in _JOINERS else character

    return _UNUSUAL.sub(spell, text.replace("\r\n", "\n"))
