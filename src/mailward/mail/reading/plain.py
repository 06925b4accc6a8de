"""Plain-text parts: joining flowed lines, tidying space, and comparing with the HTML version."""

import re

from mailward.mail.mime.headers import parameters_of
from mailward.mail.mime.parts import part_text
from mailward.mail.text import visible
from mailward.mail.types import Part

_COMPARED_CHARACTERS = 200_000
_BLANK_RUN = re.compile(r"\n\n\n+")
_URL = re.compile(r"""[hH](?i:ttps?)://[^\s<>"]++""")
# What a plain version adds for the links and pictures that it cannot show.
_STAND_IN = re.compile(r"(?:https?://|mailto:|tel:)\S++|\[(?:image|cid):[^\[\]]{0,100}+\]")
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W_\u0e00-\u0e7f\u3040-\u9fff]++")


def plain_text(part: Part) -> str:
    """Return the text as sent, with format=flowed undone."""
    text = part_text(part).replace("\r\n", "\n")
    parameters = parameters_of(part.headers.get("Content-Type"))
    if parameters.get("format", "").lower() != "flowed":
        return text
    return _unflow(text, parameters.get("delsp", "").lower() == "yes")


def tidy(text: str) -> str:
    """Drop invisible characters, trailing spaces and runs of blank lines."""
    text = "\n".join(map(str.rstrip, visible(text).split("\n")))
    return _BLANK_RUN.sub("\n\n", text).strip("\n")


def urls_in(text: str) -> list[str]:
    """Return addresses written out in text, less the punctuation around them."""
    if "/" not in text:
        return []
    urls = (url.rstrip(".,;:!?'*]") for url in dict.fromkeys(_URL.findall(text)))
    return [url if "(" in url else url.rstrip(")") for url in urls]


def says_more(plain: str, shown: str) -> bool:
    """Return whether a plain version has wording of its own, beyond links and picture names."""
    if len(shown) > _COMPARED_CHARACTERS:
        plain, shown = plain[: _COMPARED_CHARACTERS // 4], shown[:_COMPARED_CHARACTERS]
    known = set(_WORD.findall(shown.lower()))
    total = new = 0
    for sentence in re.split(r"\n|[.!?]\s", _STAND_IN.sub(" ", plain[:_COMPARED_CHARACTERS])):
        words = _WORD.findall(sentence.lower())
        unknown = [word for word in words if word not in known]
        has_new_figure = any(len(word) > 2 and word.isdigit() for word in unknown)
        if has_new_figure or (len(unknown) >= 3 and 2 * len(unknown) >= len(words)):
            return True
        total, new = total + len(words), new + len(unknown)
    return 3 * new > total


def _unflow(text: str, deletes_space: bool) -> str:
    lines: list[str] = []
    open_depth: int | None = None  # of the line that the next one continues
    for line in text.split("\n"):
        content = line.lstrip(">")
        depth = len(line) - len(content)
        content = content.removeprefix(" ")
        if depth != open_depth or content == "-- ":
            lines.append(f"\n{'>' * depth} " if depth else "\n")
        flows = content.endswith(" ") and content != "-- "
        lines.append(content[:-1] if flows and deletes_space else content)
        open_depth = depth if flows else None
    return "".join(lines)[1:]
