"""A letter's HTML body, made fit to stand inside the review page."""

from markupsafe import Markup

from mailward.mail.controls import reveal_controls
from mailward.mail.html.sanitize import inert_html, parse_html


def preview(html: str) -> Markup:
    """Formatting only. Links lose their target, since browsers look up linked hosts unasked."""
    spelled_out = reveal_controls(parse_html(html).html or "").replace("<U+", "&lt;U+")
    page = parse_html(inert_html(spelled_out))
    for node in page.css("[href], [style]"):
        if href := node.attributes.get("href"):
            node.attrs["title"] = href
        for name in {"href", "style"} & set(node.attributes):
            del node.attrs[name]
    return Markup((page.body and page.body.inner_html) or "")
