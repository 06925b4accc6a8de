"""HTML mail as a person sees it on a desktop screen."""

from dataclasses import dataclass

from mailward.mail.html.limits import Allowance, TooComplex
from mailward.mail.html.links import Links
from mailward.mail.html.markdown import MarkdownWriter
from mailward.mail.html.page import Page

__all__ = ["Allowance", "Converted", "TooComplex", "convert", "html_to_text", "visible_html"]

_IN_PLACE_OF_HTML = "[This HTML is too large or too deeply nested to read.]"


@dataclass(frozen=True, slots=True)
class Converted:
    text: str
    links: tuple[str, ...]
    misleading_links: tuple[tuple[str, str], ...]  # the host shown, the host reached
    has_hidden_text: bool
    has_images: bool


def convert(html: str, allowance: Allowance) -> Converted:
    """Raises TooComplex once the allowance is spent."""
    page = Page(html, allowance)
    links = Links()
    writer = MarkdownWriter(links)
    page.show(writer)
    return Converted(
        writer.finish(),
        tuple(links.targets),
        tuple(links.misleading),
        page.has_hidden_text or writer.dropped_invisible,
        page.has_images,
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
