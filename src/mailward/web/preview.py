"""A letter's HTML body, made fit to stand inside the review page."""

from markupsafe import Markup

from mailward.mail.controls import reveal_controls
from mailward.mail.inert import inert_html, parse_html


def preview(html: str) -> Markup:
    """Formatting only. Links lose their target, since browsers look up linked hosts unasked."""
    page = parse_html(inert_html(html))
    for node in page.css("[href], [style]"):
        if href := node.attributes.get("href"):
            node.attrs["title"] = href
        for name in {"href", "style"} & set(node.attributes):
            del node.attrs[name]
    body = (page.body and page.body.inner_html) or ""
    return Markup(reveal_controls(body).replace("<U+", "&lt;U+"))
