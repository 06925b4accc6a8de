"""HTML mail as a person sees it on a desktop screen."""

from dataclasses import dataclass

from mailward.mail.html.limits import Allowance, TooComplex
from mailward.mail.html.links import Links, MisleadingLink
from mailward.mail.html.markdown import MarkdownWriter
from mailward.mail.html.page import Page

__all__ = ["Allowance", "Converted", "TooComplex", "convert", "html_to_text", "visible_html"]

_IN_PLACE_OF_HTML = "[This HTML is too large or too deeply nested to read.]"


@dataclass(frozen=True, slots=True)
class Converted:
    text: str
    links: tuple[str, ...]
    misleading_links: tuple[MisleadingLink, ...]
    has_hidden_text: bool
    has_images: bool
    has_unusual_hidden_text: bool  # more than a preview line and the like


def convert(html: str, allowance: Allowance) -> Converted:
    """Raises TooComplex once the allowance is spent."""
    page = Page(html, allowance)
    links = Links()
    writer = MarkdownWriter(links)
    page.show(writer)
    text = writer.finish()
    return Converted(
        text,
        tuple(links.targets),
        tuple(links.misleading),
        page.hidden_text.exists or writer.dropped_invisible,
        page.has_images,
        page.hidden_text.is_unusual(text, page.has_tables) or writer.dropped_spelling,
    )


def html_to_text(html: str) -> str:
    """Light Markdown of the visible text. Past a limit, a sentence that says so."""
    try:
        return convert(html, Allowance()).text
    except TooComplex:
        return _IN_PLACE_OF_HTML


def visible_html(html: str) -> str:
    """The HTML less everything hidden. It is not sanitized: links and images stay."""
    try:
        return Page(html, Allowance()).without_hidden()
    except TooComplex:
        return f"<p>{_IN_PLACE_OF_HTML}</p>"
