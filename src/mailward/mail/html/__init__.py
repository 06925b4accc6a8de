"""HTML mail as a person sees it on a desktop screen."""

from dataclasses import dataclass

from mailward.mail.html.limits import ParseBudget, TooComplex
from mailward.mail.html.links import Links, MisleadingLink
from mailward.mail.html.markdown import MarkdownWriter
from mailward.mail.html.page import Page

__all__ = ["Converted", "ParseBudget", "TooComplex", "convert", "html_to_text", "visible_html"]

_IN_PLACE_OF_HTML = "[This HTML is too large or too deeply nested to read.]"


@dataclass(frozen=True, slots=True)
class Converted:
    text: str
    links: tuple[str, ...]
    misleading_links: tuple[MisleadingLink, ...]
    has_hidden_text: bool
    has_images: bool
    has_unusual_hidden_text: bool  # more than a preview line and the like


def convert(html: str, budget: ParseBudget) -> Converted:
    """Return the visible text and what was noticed. Raise TooComplex once the budget is spent."""
    page = Page(html, budget)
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
    """Return the visible text as light Markdown, or past a limit a sentence that says so."""
    try:
        return convert(html, ParseBudget()).text
    except TooComplex:
        return _IN_PLACE_OF_HTML


def visible_html(html: str) -> str:
    """Return the HTML less everything hidden. It is not sanitized: links and images stay."""
    try:
        return Page(html, ParseBudget()).without_hidden()
    except TooComplex:
        return f"<p>{_IN_PLACE_OF_HTML}</p>"
