"""What a reply or a forward takes from the original, besides its text and files."""

from collections.abc import Callable, Container

from mailward.errors import LimitReached
from mailward.mail.composing.alternatives import from_text
from mailward.mail.html import html_to_text
from mailward.mail.html.sanitize import styled_html
from mailward.mail.mime.parser import ENCLOSED_TYPES, parse_message
from mailward.mail.mime.parts import CALENDAR_TYPES, is_body, part_text
from mailward.mail.mime.signed import SMIME_TYPES, signed_content
from mailward.mail.reading.plain import plain_text
from mailward.mail.types import Part


def html_of(root: Part) -> str:
    """Return the HTML that a mail program shows for a message, or nothing for plain mail."""
    if root.content_type in SMIME_TYPES and is_body(root):
        root = parse_message(signed_content(root.data or b""))
    parts = _shown(root)
    pages = [part_text(part) for part in parts if part.content_type == "text/html"]
    if not any("<img" in page.lower() or html_to_text(page) for page in pages):
        return ""
    return "".join(
        part_text(part) if part.content_type == "text/html" else from_text(plain_text(part)).html
        for part in parts
    )


def _shown(part: Part) -> list[Part]:
    if part.content_type in ENCLOSED_TYPES:  # which goes along as a file
        return []
    found = [_shown(child) for child in part.children]
    if part.content_type == "multipart/alternative":
        rich = [each for each in found if any(one.content_type == "text/html" for one in each)]
        found = (rich or [*filter(None, found)])[-1:]
    is_text = part.content_type in {"text/html", "text/plain"} and part.data and is_body(part)
    return [part] if is_text else [one for each in found for one in each]


def invitation_of(root: Part) -> str:
    """Return the calendar part of the message itself, unless it is a file."""
    if root.content_type in CALENDAR_TYPES and is_body(root) and not root.filename.strip():
        return part_text(root)
    children = () if root.content_type in ENCLOSED_TYPES else root.children
    return next(filter(None, map(invitation_of, children)), "")


def quotable_html(html: str, mask: Callable[[str], str], links: Container[str]) -> str:
    """Return a message's HTML masked, and with no hidden text, picture or other link.

    Returns nothing where its text must be quoted instead.
    """
    try:
        html = styled_html(html, links=links).html
        if (masked := mask(html)) != html:  # a mask may stand in an attribute
            html = styled_html(masked, links=links).html
    except LimitReached:
        return ""
    text = html_to_text(html)
    return html if text and mask(text) == text else ""
