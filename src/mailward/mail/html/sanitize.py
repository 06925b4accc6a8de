"""HTML that shows all it holds, runs nothing and loads nothing."""

import re
from collections.abc import Container
from functools import partial
from typing import TYPE_CHECKING

from mailward.errors import LimitReached
from mailward.mail.html import Allowance, TooComplex, visible_html
from mailward.mail.html.limits import admit
from mailward.mail.html.links import link_target

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

_TAGS = (
    "a b blockquote br caption center cite code dd del div dl dt em h1 h2 h3 h4 h5 h6 hr i ins"
    " kbd li ol p pre q s span strike strong sub sup table tbody td tfoot th thead tr tt u ul"
)
_ATTRIBUTES = {
    "*": {"dir", "align", "style"},
    "a": {"href"},
    "ol": {"start"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
}
# None of these can hide text or name an address. Colours and sizes could hide it.
_STYLES = {"font-weight", "font-style", "text-align", "text-decoration", "border-collapse"}
# No reader sees an attribute, so none may carry words or figures of the writer's choice.
_KEYWORD = re.compile(
    "[0-9]{1,4}%?|ltr|rtl|auto|left|right|center|justify|start|end|normal|bold|bolder|lighter"
    "|italic|oblique|none|underline|overline|line-through|collapse|separate"
)
_LOADING_ATTRIBUTES = {"src", "srcset", "srcdoc", "background", "poster", "data", "lowsrc"}
_EMBEDDED = ("cid:", "data:image/", "#")
# An escape can spell "url", so one counts as a load.
_CSS_LOAD = re.compile(
    r"""url\(\s*+["']?+\s*+(?!cid:|data:image/|#)|@import|image-set\(|\\""", re.IGNORECASE
)


def inert_html(html: str, *, images: bool = False, links: Container[str] | None = None) -> str:
    """Hidden content goes first, since sanitizing would strip what hides it and so reveal it.

    With `links`, any other link loses its target.
    """
    import nh3

    _admitted(html)
    return nh3.clean(
        visible_html(html),
        tags={*_TAGS.split(), *(["img"] if images else [])},
        clean_content_tags={"script", "style", "title", "textarea", "select"},
        attributes=_ATTRIBUTES | {"img": {"src", "alt", "width", "height"}},
        attribute_filter=partial(_attribute, links),
        url_schemes={"http", "https", "mailto", "tel"},
        url_relative="deny",
        filter_style_properties=_STYLES,
    ).strip()


def _attribute(links: Container[str] | None, tag: str, name: str, value: str) -> str | None:
    if name == "href" and links is not None:
        return target if (target := link_target(value)) in links else None
    if name == "style":
        pairs = (each.partition(":") for each in value.split(";"))
        return ";".join(f"{key}:{word}" for key, _, word in pairs if _is_keyword(word)) or None
    return value if name in ("href", "rel", "src", "alt") or _is_keyword(value) else None


def _is_keyword(value: str) -> bool:
    return _KEYWORD.fullmatch(value.lower().replace("!important", "").strip()) is not None


def loads_remotely(html: str, apart_from: str = "") -> bool:
    """Whether showing the HTML may fetch anything from outside the message.

    `apart_from` is a selector: the first element that matches it is not looked at.
    """
    page = parse_html(html)
    if apart_from and (exempt := page.css_first(apart_from)):
        exempt.decompose()
    for node in page.css("*"):
        if node.tag == "style" and _CSS_LOAD.search(node.text()):
            return True
        for name, value in node.attributes.items():
            value = (value or "").strip().lower()
            is_source = name in _LOADING_ATTRIBUTES or (
                name.endswith("href") and node.tag not in {"a", "area"}
            )
            if is_source and value and (name == "srcset" or not value.startswith(_EMBEDDED)):
                return True
            is_redirect = name == "http-equiv" and value == "refresh"
            if is_redirect or (name == "style" and _CSS_LOAD.search(value)):
                return True
    return False


def parse_html(html: str) -> "LexborHTMLParser":
    from selectolax.lexbor import LexborHTMLParser

    return LexborHTMLParser(_admitted(html))


def too_complex() -> LimitReached:
    return LimitReached("The HTML is too large or too deeply nested.", "Use plain text.")


def _admitted(html: str) -> str:
    try:
        return admit(html, Allowance())
    except TooComplex:
        raise too_complex() from None
