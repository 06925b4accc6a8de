"""Sanitizing HTML, so that it shows all that it holds and runs nothing."""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import TYPE_CHECKING

from mailward.errors import LimitReached
from mailward.mail.html import ParseBudget, TooComplex, convert, visible_html
from mailward.mail.html.css import color_of
from mailward.mail.html.limits import admit
from mailward.mail.html.links import link_target
from mailward.mail.html.styles import KEYWORDS, inline_sheets, safe_style

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

HIDDEN_TEXT, SOME_STYLES = "hidden text", "some styles"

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
_STYLED_TAGS = {*_TAGS.split(), "big", "col", "colgroup", "font", "img", "mark", "small"}
_BLOCK_TAGS = "address|article|aside|figcaption|figure|footer|header|main|nav|section"
_MEASURES = {"width", "height", "border", "cellpadding", "cellspacing", "colspan", "rowspan"}
_MEASURES |= {"size", "span", "start"}
_STYLED_ATTRIBUTES = {
    "*": _MEASURES | {"dir", "align", "valign", "style", "color", "bgcolor", "face", "background"},
    "a": {"href"},
    "img": {"src", "alt"},
}
_ACTIVE = re.compile(r"(?i)<(?:script|iframe|object|embed|svg|form|video|audio)[\s/>]")
_SCHEMES = {"http", "https", "mailto", "tel"}
_CLEANED_WITH_CONTENT = {"script", "style", "title", "textarea", "select"}
_LOADING_ATTRIBUTES = {"src", "srcset", "srcdoc", "background", "poster", "data", "lowsrc"}
_EMBEDDED = ("cid:", "data:image/", "#")
# An escape can spell "url", so one counts as a load.
_CSS_LOAD = re.compile(
    r"""url\(\s*+["']?+\s*+(?!cid:|data:image/|#)|@import|image-set\(|\\""", re.IGNORECASE
)


def inert_html(html: str, *, images: bool = False, links: Container[str] | None = None) -> str:
    """Return HTML with structure only, for the model or for a file.

    Hidden content goes first, since sanitizing would strip what hides it and so reveal it. With
    `links`, any other link loses its target.
    """
    import nh3

    _admitted(html)
    return nh3.clean(
        visible_html(html),
        tags={*_TAGS.split(), *(["img"] if images else [])},
        clean_content_tags=_CLEANED_WITH_CONTENT,
        attributes=_ATTRIBUTES | {"img": {"src", "alt", "width", "height"}},
        attribute_filter=partial(_attribute, links),
        url_schemes=_SCHEMES,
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


@dataclass(frozen=True)
class Styled:
    html: str
    removed: tuple[str, ...]  # the kinds of thing that were taken out


def styled_html(
    html: str,
    picture: Callable[[str], str | None] = lambda source: None,
    *,
    forwarded: bool = False,
    links: Container[str] | None = None,
) -> Styled:
    """Return a fragment for outgoing mail, with styling that cannot touch what stands beside it.

    `picture` turns the source of an image into the one to use, or into None to remove the image.
    Unless the HTML is `forwarded`, nothing else loads and no attribute holds free words.
    """
    import nh3

    _admitted(html)
    removed = {
        "scripts, forms and embedded objects": _ACTIVE.search(html) is not None,
        HIDDEN_TEXT: convert(html, ParseBudget()).has_hidden_text,
    }
    page = parse_html(visible_html(html))
    inline_sheets(page)
    for image in page.css("img"):
        if source := picture((image.attributes.get("src") or "").strip()):
            image.attrs["src"] = source
        else:
            removed["pictures that are not attached"] = True
            image.decompose()

    def attribute(tag: str, name: str, value: str) -> str | None:
        if name == "style":
            style, is_whole = safe_style(value, forwarded=forwarded)
            removed[SOME_STYLES] = removed.get(SOME_STYLES, False) or not is_whole
            return style or None
        if name == "href":
            is_link = value.strip().partition(":")[0].lower() in _SCHEMES
            return _attribute(links, tag, name, value) if is_link else None
        if name in {"src", "rel"} or (forwarded and name != "background"):
            return value
        if name == "background":
            return value if forwarded and re.match("https?://", value) else None
        return value if _is_plain(name, value.lower()) else None

    fragment = _fragment(page)

    def cleaned(attributes: dict[str, set[str]]) -> str:
        return nh3.clean(
            fragment,
            tags=_STYLED_TAGS,
            clean_content_tags=_CLEANED_WITH_CONTENT,
            attributes=attributes,
            attribute_filter=attribute,
            url_schemes=_SCHEMES | {"cid", "data"},
            url_relative="deny",
        ).strip()

    result = cleaned(_STYLED_ATTRIBUTES)
    if convert(result, ParseBudget()).has_hidden_text:  # white text has lost its background, say
        result = cleaned(_STYLED_ATTRIBUTES | {"*": _MEASURES | {"dir", "align"}})
        removed[SOME_STYLES] = True
    return Styled(result, tuple(kind for kind, was in removed.items() if was))


def _is_plain(name: str, value: str) -> bool:
    if name in _MEASURES:
        return re.fullmatch(r"\+?[0-9]{1,4}(?:%|px)?", value) is not None
    if name in {"color", "bgcolor"}:
        return color_of(value) is not None
    return name != "alt" and KEYWORDS.issuperset(re.split("[ ,]+", value))


def _fragment(page: "LexborHTMLParser") -> str:
    """Return the body, inside a block that takes over the page's own direction and style."""
    if not (page.root and page.body):
        return ""
    inner = re.sub(rf"(?<=<)(/?)(?:{_BLOCK_TAGS})(?=[\s>])", r"\1div", page.body.inner_html or "")
    own = {**page.root.attributes, **page.body.attributes}
    colors = {"background-color": own.get("bgcolor"), "color": own.get("text")}
    styles = [*(f"{name}:{value}" for name, value in colors.items() if value), own.get("style")]
    given = {"dir": own.get("dir"), "style": ";".join(filter(None, styles))}
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in given.items() if value)
    return f"<div{attributes}>{inner}</div>" if attributes else inner


def loads_remotely(html: str, apart_from: str = "") -> bool:
    """Return whether showing the HTML may fetch anything from outside the message.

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
        return admit(html, ParseBudget())
    except TooComplex:
        raise too_complex() from None


def export_html(html: str, remote_images: bool = False) -> bytes:
    """Return a page that is safe to open from disk. Its policy backs up the sanitizer."""
    images = "; img-src https: http:" if remote_images else ""
    policy = _POLICY + images
    return (
        '<!doctype html>\n<html><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="referrer" content="no-referrer">\n'
        '<meta http-equiv="X-DNS-Prefetch-Control" content="off">\n'
        f"</head><body>\n{inert_html(html, images=remote_images)}\n</body></html>\n"
    ).encode()
