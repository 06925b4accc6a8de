"""Each piece of a body in both its forms, plain text and HTML, saying the same."""

import re
from dataclasses import dataclass
from functools import cache
from html import escape
from typing import TYPE_CHECKING

from mailward.mail.composing.request import Original
from mailward.mail.html import html_to_text
from mailward.mail.mime.headers import addresses_in, sender_of, subject_of
from mailward.mail.outgoing.trailers import FORWARD_MARKER
from mailward.mail.text import flattened, visible
from mailward.mail.urls import url_spans

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_CONTAINED = "overflow:auto"  # so that nothing of the original is drawn over the words above it
_QUOTE_STYLE = f"margin:0 0 0 .8ex;border-left:1px solid #ccc;padding-left:1ex;{_CONTAINED}"
_COLLAPSING_SPACE = re.compile(r"(?<=[\n ]) | (?= )")
_MARKDOWN_LINK = re.compile(r"\[([^\[\]]*)\]\(((?:https?://|ftp://|mailto:|tel:)[^()\s]*)\)")


@dataclass(frozen=True)
class Alternatives:
    text: str = ""
    html: str = ""


def from_text(text: str) -> Alternatives:
    # Gmail's own form, one div a line, which its editor keeps as it is.
    lines = (f"<div>{line or '<br>'}</div>" for line in _inline(text.rstrip()).split("\n"))
    return Alternatives(text, f'<div dir="auto">{"".join(lines)}</div>')


def from_markdown(text: str) -> Alternatives:
    renderer = _markdown()
    blocks = renderer.parse(text)
    for block in blocks:
        in_link = False
        for token in block.children or ():
            if token.type in {"link_open", "link_close"}:
                in_link = token.type == "link_open"
                token.attrs.pop("title", None)  # text that the reviewer would not see
            elif token.type == "text" and not in_link:
                token.type, token.content = "html_inline", _inline(token.content)
    return Alternatives(
        text, f'<div dir="auto">{renderer.renderer.render(blocks, renderer.options, {})}</div>'
    )


def plain_text_of(html: str) -> str:
    """Return HTML as it reads in a plain part."""
    return spell_links(html_to_text(html))


def spell_links(markdown: str) -> str:
    """Write links as mail programs do in plain text, where Markdown would be noise."""

    def spelled(link: re.Match[str]) -> str:
        target = link[2].removeprefix("mailto:").removeprefix("tel:")
        return link[1] if link[1] == target else f"{link[1]} <{target}>"

    return _MARKDOWN_LINK.sub(spelled, markdown)


def signature_of(html: str) -> Alternatives:
    """Return a signature marked as Gmail marks it, so that its editor does not add a second one."""
    if not html.strip():
        return Alternatives()
    text = plain_text_of(html).removeprefix("--\n").strip()
    return Alternatives(
        f"-- \n{text}" if text else "",
        f'<div dir="auto" class="gmail_signature" data-smartmail="gmail_signature">{html}</div>',
    )


def quote_of(original: Original) -> Alternatives:
    text = visible(original.text).strip("\n").rstrip()
    if not text:
        return Alternatives()
    shown = original.html or f'<div dir="auto">{_lines(text)}</div>'
    author = flattened(str(sender_of(original.headers) or "the sender"))
    attribution = f"On {_date(original)}, {author} wrote:"
    quoted = (f"> {line}" if line[:1] not in ">" else f">{line}" for line in text.split("\n"))
    return Alternatives(
        "\n".join([attribution, *quoted]),
        f'<div class="gmail_quote"><div class="gmail_attr">{escape(attribution)}<br></div>'
        f'<blockquote class="gmail_quote" style="{_QUOTE_STYLE}">{shown}</blockquote></div>',
    )


def forward_of(original: Original, html: str) -> Alternatives:
    """Return the forwarded message under its header lines. `html` is its sanitized HTML."""
    headers = original.headers
    fields = {
        "From": str(sender_of(headers) or ""),
        "Date": _date(original),
        "Subject": subject_of(headers),
        "To": ", ".join(map(str, addresses_in(headers, "To"))),
        "Cc": ", ".join(map(str, addresses_in(headers, "Cc"))),
    }
    lines = (f"{name}: {flattened(value)}" for name, value in fields.items() if value)
    head, text = "\n".join([FORWARD_MARKER, *lines]), visible(original.text).strip("\n").rstrip()
    return Alternatives(
        f"{head}\n\n{text}".rstrip(),
        f'<div class="gmail_quote"><div class="gmail_attr">{_lines(head)}<br></div>'
        f'<br><div dir="{"ltr" if html else "auto"}" style="{_CONTAINED}">'
        f"{html or _lines(text)}</div></div>",
    )


def trailer_from_text(text: str) -> Alternatives:
    return Alternatives(text, f'<div class="gmail_quote">{_lines(text)}</div>' if text else "")


def _date(original: Original) -> str:
    return f"{original.date:%a}, {original.date.day} {original.date:%b %Y at %H:%M %z}".strip()


def _lines(text: str) -> str:
    return _inline(text).replace("\n", "<br>")


def _inline(text: str) -> str:
    """Escape text and link its addresses, since Gmail turns a bare one into a redirect."""
    pieces: list[str] = []
    position = 0
    for start, end in url_spans(text):
        url = escape(text[start:end])
        pieces += escape(text[position:start], quote=False), f'<a href="{url}">{url}</a>'
        position = end
    escaped = "".join(pieces) + escape(text[position:], quote=False)
    return _COLLAPSING_SPACE.sub("&nbsp;", escaped)


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Without "reference", whose definitions would be text in one form and nothing in the other.
    renderer = MarkdownIt("commonmark", {"html": False, "breaks": True})
    return renderer.enable(["table", "strikethrough"]).disable(["image", "reference"])
