"""Finding one-time codes, passwords, keys and sign-in links, and hiding them. A heuristic."""

import re
from collections.abc import Iterator
from functools import lru_cache

from mailward.view.masking.alone import codes_standing_alone
from mailward.view.masking.codes import codes_in
from mailward.view.masking.credentials import credentials_in
from mailward.view.masking.cues import CODE, KEY, PASSPHRASE, PASSWORD
from mailward.view.masking.hiding import (
    CODE_MASK,
    MASK,
    is_link,
    mask,
    mask_every_link,
    placeholder_in,
)
from mailward.view.masking.links import secret_links_in
from mailward.view.masking.passage import Passage

__all__ = [
    "CODE_MASK",
    "MASK",
    "find_possible_secrets",
    "find_secrets",
    "is_link",
    "mask",
    "mask_every_link",
    "placeholder_in",
]

_FORWARDED_HEAD = re.compile(r"^Subject: (.*)\n(?:(?:To|Cc|Date|Sent): .*\n){0,4}", re.MULTILINE)
_EVERY_CUE = "Reset your password with this verification code"
# A word with a digit or in capitals, which may have stood on a line of its own.
_ODD_WORD = re.compile(r"(?<!\S)(?:(?=[\w-]{0,30}\d)[\w-]{4,30}|[A-Z-]{4,30})(?!\S)")
# Where a line may have ended: after a sentence, then a word or a passphrase, then a new sentence.
_BETWEEN_SENTENCES = re.compile(
    r"(?<=[.:!。：！।۔\u0e00-\u0e7f]) ?"
    r"(?:[a-z]{2,12}(?: [a-z]{2,12}){2,11}|[!-~]{4,200}+)(?= [^a-z]| ?\Z)"
)
_AFTER_A_COLON = re.compile(r"(?<=[:：]) [!-~]{4,200}+(?= )")
_NO_WORD = re.compile(r"(?<!\S)(?:[-•] )?(?![A-Z]?[a-z]+[.,:!?]?(?!\S))[!-~]{6,200}+")
_ALONE, _LAST = "\n\\g<0>\n", "\\g<0>\n"
_LINE_BREAKS = (_BETWEEN_SENTENCES, _ALONE), (_AFTER_A_COLON, _LAST), (_NO_WORD, _ALONE)
_DEEP_QUOTE = ">>>"
_QUOTED_RUN = re.compile(r"\n(>++)[^\n]*+(?:\n\1(?!>)[^\n]*+)*+")
_MAX_QUOTES_APART = 500
_LONGEST_CACHED = 3_000


def find_secrets(*texts: str) -> frozenset[str]:
    """Return the secrets in the texts of one message. Each text is context for the others."""
    found: set[str] = set()
    shallow = []
    for text in texts:
        recent, quotes = _without_deep_quotes(text)
        shallow.append(recent)
        for quote in quotes:
            read = _secrets_in_quote if len(quote) <= _LONGEST_CACHED else _secrets_in
            found |= read(texts[0][:300], quote)
        for subject, body in _forwarded_in(recent):
            found |= _secrets_in(subject, body)
    return _secrets_in(*shallow) | found


def find_possible_secrets(subject: str, opening: str) -> frozenset[str]:
    """Return what would be secret in a message's start if the rest were about signing in."""
    found = _secrets_in(subject, opening, _EVERY_CUE)
    if (lines := _with_line_breaks(subject, opening)) != opening:
        found |= _secrets_in(subject, lines, _EVERY_CUE)
    start = f"{subject}\n{opening}".lower()
    if any(cue.search(start) for cue in (CODE, KEY, PASSPHRASE, PASSWORD)):
        for pattern, lines in _LINE_BREAKS:
            found |= _secrets_in(subject, pattern.sub(lines, opening), _EVERY_CUE)
    return found


def _with_line_breaks(subject: str, opening: str) -> str:
    """Put each word that may be a code on its own line, since a snippet has lost its breaks."""

    def set_apart(word: re.Match[str]) -> str:
        in_a_sentence = word[0].isdigit() and opening[: word.start()].rstrip()[-1:].isalnum()
        if in_a_sentence and not CODE.search(f"{subject}\n{opening}".lower()):
            return word[0]
        return f"\n{word[0]}\n"

    return _ODD_WORD.sub(set_apart, opening)


def _secrets_in(*texts: str) -> frozenset[str]:
    passage = Passage(texts)
    finders = codes_standing_alone, codes_in, credentials_in, secret_links_in
    return frozenset(secret for find in finders for secret in find(passage))


# Each message of a thread quotes all before it, so the same quotes are met again and again.
_secrets_in_quote = lru_cache(maxsize=2_048)(_secrets_in)


def _without_deep_quotes(text: str) -> tuple[str, list[str]]:
    """Return the text less its older history, and each quoted message by itself."""
    quotes: dict[str, None] = {}

    def take(run: re.Match[str]) -> str:
        quotes[run[0].replace(f"\n{run[1]}", "\n")] = None
        return "" if run[1].startswith(_DEEP_QUOTE) else run[0]

    recent = _QUOTED_RUN.sub(take, text)
    apart = list(quotes)
    if len(apart) > _MAX_QUOTES_APART:
        apart[_MAX_QUOTES_APART:] = ["\n".join(apart[_MAX_QUOTES_APART:])]
    return recent, apart


def _forwarded_in(text: str) -> Iterator[tuple[str, str]]:
    """Yield each forwarded subject and body, to be read as the original was."""
    pieces = _FORWARDED_HEAD.split(text)
    return zip(pieces[1::2], pieces[2::2], strict=True)
