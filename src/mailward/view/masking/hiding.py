"""Replacing known secrets wherever they stand, in text or in HTML source."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection
from html import escape, unescape
from urllib.parse import unquote

from mailward.mail.text import visible
from mailward.mail.urls import SHORTENED, bare_url_spans, url_spans
from mailward.view.masking.passage import ELLIPSIS, may_be_snippet

MASK = "[masked"
CODE_MASK = f"{MASK} code]"
_LINK_MASK = f"{MASK} link]"
_LONGEST_CODE = 64

_PLACEHOLDER = re.compile(
    r"\\?\[masked\s(?:code|link)\\?\]"
    rf"|(?<![\w.-])(?:[\w-]{{1,63}}+\.){{1,12}}[\w-]{{2,63}}+(?::\d+)?(?:{SHORTENED}|/%E2%80%A6)",
    re.IGNORECASE,
)
_SYMBOL = re.compile(r"[^\w -]|\A[_-]|[_-]\Z|[_-]{2}")
_SCHEME = re.compile(r"\Ahttps?://", re.IGNORECASE)
_NUMERIC_ENTITY = re.compile(r"&#(?:\d{1,7}|[xX][\da-fA-F]{1,6});|&(?:colon|sol|equals);")
_RUN = re.compile(r"%[\dA-F]{2}(?=\d{4})|[A-Za-z]++|\d++")
_TAG = r"</?[A-Za-z][^<>]{0,2000}+>"
# What a sender may put between the characters of a code.
_NEXT_RUN = re.compile(
    rf"(?:[\s|*_.\xad\u034f\u200b-\u200f\u2010-\u2015\u2060\ufeff-]|{_TAG}|&#?\w{{2,8}};){{0,200}}+"
    r"([A-Za-z]++|\d++)"
)


def mask(text: str, secrets: Collection[str]) -> str:
    """Return `text` with every occurrence of each secret replaced, and otherwise as it was."""
    if not secrets:
        return text
    links = [secret for secret in secrets if is_link(secret)]
    others = {*secrets} - {*links}
    literal = {each for each in others if len(each) > _LONGEST_CODE or _SYMBOL.search(each)}
    codes = {"".join(_RUN.findall(secret))[:_LONGEST_CODE] for secret in others - literal}
    plain = _NUMERIC_ENTITY.sub(_spelled_out, text)
    is_snippet = may_be_snippet(text)
    masked = _mask_literally(_mask_links(plain, links, is_snippet), literal, is_snippet)
    masked = _mask_codes(masked, codes, is_snippet)
    return text if masked == plain else masked


def placeholder_in(text: str) -> str | None:
    """Return the first mask or shortened address in `text`, which no recipient could use."""
    found = _PLACEHOLDER.search(unescape(text))
    return found[0] if found else None


def is_link(secret: str) -> bool:
    return bool(_SCHEME.match(secret))


def mask_every_link(text: str) -> str:
    return _replace_links(text, lambda url, is_last: True)


def canonical_url(url: str) -> str:
    """Return the address without its scheme, alike from text, Markdown or an HTML attribute."""
    return _SCHEME.sub("", unquote(unescape(unescape(visible(url)))))


def _spelled_out(entity: re.Match[str]) -> str:
    """Undo an entity, unless it could be markup. Templates escape even letters and slashes."""
    character = unescape(entity[0])
    return character if re.fullmatch(r"[\w:/=?.%+-]", character) else entity[0]


def _mask_links(text: str, links: list[str], is_snippet: bool) -> str:
    known: list[str] = []  # sorted, and none begins with another
    for link in sorted(map(canonical_url, links)):
        if not known or not link.startswith(known[-1]):
            known.append(link)

    def is_known(written: str, is_last: bool) -> bool:
        url = canonical_url(written)
        below, above = bisect_right(known, url) - 1, bisect_left(known, url)
        if below >= 0 and url.startswith(known[below]):
            return True
        return is_snippet and is_last and above < len(known) and known[above].startswith(url)

    return _replace_links(text, is_known) if known else text


def _replace_links(text: str, hides: Callable[[str, bool], bool]) -> str:
    """`hides` is given an address, and whether it ends the text."""
    for spans in (url_spans, bare_url_spans):  # a bare address may carry a whole one
        pieces: list[str] = []
        position, cut = 0, len(text.rstrip(ELLIPSIS))
        for start, end in spans(text):
            if hides(text[start:end], end == cut):
                pieces += text[position:start], _LINK_MASK
                position = end
        text = "".join(pieces) + text[position:]
    return text


def _mask_literally(text: str, secrets: set[str], is_snippet: bool) -> str:
    """Mask passwords and keys with their symbols, as written in text, a table or HTML."""
    if not secrets:
        return text
    spellings = {
        spelling
        for secret in secrets
        for spelling in (secret, secret.replace("|", "\\|"), escape(secret), escape(secret, False))
    }
    text = re.sub("|".join(map(re.escape, sorted(spellings, key=len)[::-1])), CODE_MASK, text)
    last = text.rstrip(ELLIPSIS).rpartition(" ")[2] if is_snippet else ""
    if len(last) > 1 and any(secret.startswith(last) for secret in secrets):
        return CODE_MASK.join(text.rsplit(last, 1))
    return text


def _mask_codes(text: str, codes: set[str], is_snippet: bool) -> str:
    beginnings = {code[:length] for code in codes for length in range(1, len(code) + 1)}
    cut = len(text.rstrip(ELLIPSIS)) if is_snippet else None
    pieces: list[str] = []
    position = 0
    for run in _RUN.finditer(text) if codes else ():
        seen, end, found = run[0][:_LONGEST_CODE], run.end(), None
        while run.start() >= position and seen in beginnings:
            if seen in codes or (end == cut and len(seen) > 1):
                found = end
            following = _NEXT_RUN.match(text, end)
            if not following or len(seen) == _LONGEST_CODE:
                break
            seen, end = (seen + following[1])[:_LONGEST_CODE], following.end()
        if found:
            tags = re.findall(_TAG, text[run.start() : found])
            pieces += text[position : run.start()], CODE_MASK, *map(_bare_tag, tags)
            position = found
    return "".join(pieces) + text[position:]


def _bare_tag(tag: str) -> str:
    """Return the tag without its attributes, which might repeat the code."""
    return re.sub(r"\s[^>]*", "", tag)
