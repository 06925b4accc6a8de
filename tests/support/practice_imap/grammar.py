"""IMAP's syntax: a command read strictly into words, and values written for an answer."""

import base64
import re
from collections.abc import Callable, Iterable
from typing import BinaryIO

MAX_LINE_BYTES = 65_536
MAX_LITERAL_BYTES = 40_000_000


class Atom(str):
    """A bare word, as against a quoted string or a literal, which are bytes."""


Word = Atom | bytes | list["Word"]

_WORD = re.compile(
    rb'"(?P<quoted>(?:[^"\\\x00\r\n\x80-\xff]|\\["\\])*+)"'
    rb"|\{(?P<literal>\d{1,9})\}\Z"
    rb'|(?P<atom>(?:\[[^\]]*+\]|[^\x00-\x20\x7f-\xff(){"])++)'
)


class Bad(Exception):
    """The command breaks the protocol."""


class No(Exception):
    """The command is well formed, and is refused."""


def read_command(stream: BinaryIO, go_ahead: Callable[[], None]) -> list[Word]:
    """The tag and all after it. A syntax error ends the list with the atom "?"."""
    open_lists: list[list[Word]] = [[]]
    line, at, separated = _line(stream), 0, True
    while at < len(line):
        following = line[at : at + 1]
        if following == b")" and len(open_lists) > 1 and not (separated and open_lists[-1]):
            open_lists[-2].append(open_lists.pop())
            at, separated = at + 1, False
        elif following == b" " and not separated:
            at, separated = at + 1, True
        elif following == b"(" and separated:
            open_lists.append([])
            at += 1
        elif separated and (word := _WORD.match(line, at)):
            at, separated = word.end(), False
            if word["atom"]:
                open_lists[-1].append(Atom(word["atom"].decode("latin-1")))
            elif word["literal"] is None:
                open_lists[-1].append(re.sub(rb"\\(.)", rb"\1", word["quoted"]))
            elif int(word["literal"]) <= MAX_LITERAL_BYTES:
                go_ahead()
                open_lists[-1].append(stream.read(int(word["literal"])))
                line, at = _line(stream), 0
            else:
                return [*open_lists[0], Atom("?")]
        else:
            break
    is_whole = at == len(line) and len(open_lists) == 1 and not separated
    return open_lists[0] if is_whole else [*open_lists[0], Atom("?")]


def text(word: Word) -> str:
    if isinstance(word, list):
        raise Bad("Expected a string")
    return word if isinstance(word, str) else word.decode("utf-8", "replace")


def listed(word: Word) -> list[Word]:
    return word if isinstance(word, list) else [word]


def in_set(word: Word, largest: int) -> Callable[[int], bool]:
    """The test for a set of numbers such as 1,4:9,20:*."""
    if not re.fullmatch(r"(?:\d+|\*)(?:[:,](?:\d+|\*))*", text(word)):
        raise Bad("Expected a set of numbers")
    chosen: set[int] = set()
    for piece in text(word).replace("*", str(largest)).split(","):
        ends = sorted(map(int, piece.split(":")))
        chosen.update(range(ends[0], min(ends[-1], largest) + 1))
    return chosen.__contains__


def string(value: str | bytes | None) -> bytes:
    if value is None:
        return b"NIL"
    data = value.encode("utf-8", "replace") if isinstance(value, str) else value
    if re.search(rb"[^\x20-\x7e]", data):
        return literal(data)
    return b'"%b"' % re.sub(rb'["\\]', rb"\\\g<0>", data)


def literal(data: bytes) -> bytes:
    return b"{%d}\r\n%b" % (len(data), data)


def bracketed(values: Iterable[bytes]) -> bytes:
    return b"(%b)" % b" ".join(values)


def to_utf7(name: str) -> str:
    def shifted(run: re.Match[str]) -> str:
        letters = base64.b64encode(run[0].encode("utf-16-be"), b"+,").rstrip(b"=")
        return f"&{letters.decode()}-"

    return re.sub(r"[^\x20-\x7e]+", shifted, name.replace("&", "&-"))


def from_utf7(name: str) -> str:
    def unshifted(run: re.Match[str]) -> str:
        return base64.b64decode(run[1] + "==", b"+,").decode("utf-16-be") or "&"

    return re.sub(r"&([A-Za-z0-9+,]*)-", unshifted, name)


def _line(stream: BinaryIO) -> bytes:
    line = stream.readline(MAX_LINE_BYTES)
    if not line.endswith(b"\r\n"):
        raise EOFError
    return line[:-2]
