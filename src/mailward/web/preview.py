"""A letter's HTML body, made fit to stand inside the review page."""

import base64
from dataclasses import replace
from urllib.parse import urlsplit

from markupsafe import Markup

from mailward.jobs.review import LetterReview
from mailward.mail.controls import reveal_controls
from mailward.mail.html.sanitize import parse_html, styled_html
from mailward.mail.mime.parts import content_id_of
from mailward.mail.outgoing.inspection import Outgoing
from mailward.mail.outgoing.trailers import HTML_TRAILER

_PICTURE_TYPES = {"image/png", "image/jpeg", "image/gif", "image/webp"}
_MAX_PICTURE_BYTES = 30_000_000  # in all, since one picture may be shown many times


def preview(message: Outgoing) -> Markup:
    """Return the body with its formatting and attached pictures, loading nothing.

    Links lose their target, since browsers look up linked hosts unasked. The page's policy forbids
    style attributes, so its script applies them from `data-style`.
    """
    files = {f"cid:{content_id_of(part)}": part for part in message.files}
    page = parse_html(reveal_controls(parse_html(message.html).html or "").replace("<U+", "&lt;U+"))
    room = _MAX_PICTURE_BYTES
    for image in page.css("img"):
        source = (image.attributes.get("src") or "").strip()
        part = files.get(source)
        if not (part and part.content_type in _PICTURE_TYPES and (room := room - part.size) > 0):
            label = page.create_node("span")
            label.attrs["style"] = "color:#555;background:#eee;font-size:13px"
            label.insert_child(f"[picture{_origin(source)}]")
            image.replace_with(label)
    page = parse_html(styled_html(page.html or "", lambda source: source).html)
    for image in page.css("img"):
        part = files[image.attributes["src"] or ""]
        data = base64.b64encode(part.data or b"").decode()
        image.attrs["src"] = f"data:{part.content_type};base64,{data}"
    for node in page.css("[href], [style]"):
        for name, shown_as in (("href", "title"), ("style", "data-style")):
            if name in node.attributes:
                node.attrs[shown_as] = node.attributes[name] or ""
                del node.attrs[name]
    return Markup((page.body and page.body.inner_html) or "")


def preview_apart(letter: LetterReview) -> tuple[Markup, Markup]:
    """Return the body without its quotation, and the quotation, where that may be folded away."""
    message = letter.message
    page = parse_html(message.html)
    if not (letter.words_and_history[1] and (quote := page.css_first(HTML_TRAILER))):
        return preview(message), Markup()
    quoted = replace(message, html=quote.html or "")
    quote.decompose()
    return preview(replace(message, html=page.html or "")), preview(quoted)


def _origin(source: str) -> str:
    try:
        return f" from {host}" if (host := urlsplit(source).hostname) else ""
    except ValueError:
        return ""
