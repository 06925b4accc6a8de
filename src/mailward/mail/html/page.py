"""Walking a parsed HTML document, telling what shows from what is hidden."""

import re
from typing import TYPE_CHECKING, NamedTuple

from mailward.mail.html.cascade import Attributes, Cascade, Matches
from mailward.mail.html.css import color_of, media_applies
from mailward.mail.html.limits import Allowance, admit
from mailward.mail.html.links import Links
from mailward.mail.html.look import Look, look_inside
from mailward.mail.html.markdown import MarkdownWriter
from mailward.mail.text import visible

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

# Machinery, which holds no text meant for the reader. Scripts arrive here as <noframes>.
_NOT_CONTENT = {"style", "title", "meta", "link", "base", "noframes", "x-svg", "xml"}
_NEVER_SHOWN = {"template", "datalist", "iframe", "noembed", "rp"}
_TAKES_BACKGROUND = {"body", "table", "tbody", "thead", "tfoot", "tr", "td", "th"}
_DEFAULT_STYLES = {
    "pre": {"white-space": "pre"},
    "xmp": {"white-space": "pre"},
    "textarea": {"white-space": "pre"},
    "a": {"color": "#0000ee"},
    "mark": {"color": "#000000", "background-color": "#ffff00"},
    "button": {"color": "#000000", "background-color": "#efefef", "font-size": "13px"},
    **{tag: {"text-decoration": "line-through"} for tag in ("s", "strike", "del")},
}
_PRESENTATIONAL = {"style", "hidden", "bgcolor", "background", "color", "text", "size", "open"}
# Markers that mail programs write, such as Outlook's alternatives for the same content.
_PROGRAM_COMMENT = re.compile(r"\[if |\s*(?:<!)?\[endif|\?xml|(?:Start|End)Fragment", re.IGNORECASE)


class _Appearance(NamedTuple):
    look: Look
    is_legible: bool
    display: str = ""
    is_struck: bool = False


class Page:
    def __init__(self, html: str, allowance: Allowance) -> None:
        """Raises TooComplex, as do the methods."""
        from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

        options = LexborDocumentOptions.WO_EVENTS
        source = admit(html, allowance).encode("utf-8", "replace")
        self._document = LexborHTMLParser(source, options=options)
        sheets = [
            sheet.text()
            for sheet in self._document.tags("style")
            if media_applies(sheet.attributes.get("media") or "")
        ]
        # Of identical sheets, as quoted messages repeat them, only the last has any effect.
        self._cascade = Cascade(reversed(dict.fromkeys(reversed(sheets))), allowance)
        self._allowance = allowance
        self._appearances: dict[tuple[object, ...], _Appearance | None] = {}
        self._hidden: list[LexborNode] = []
        self.has_hidden_text = False
        self.has_images = False

    def show(self, writer: MarkdownWriter) -> None:
        """Hand the writer every element and piece of text that a person would see."""
        node = self._document.root
        outer, around = _Appearance(Look(), True), Matches()
        stack: list[tuple[LexborNode, _Appearance, Matches]] = []
        while node is not None or stack:
            if node is None:
                node, outer, around = stack.pop()
                writer.close()
            elif (tag := node.tag or "") == "-text":
                text = node.text_content or ""
                if outer.is_legible:
                    writer.text(text, outer.look.keeps_spaces)
                elif text.isspace():
                    writer.text(" ", False)
                else:
                    self._hide(node, text)
            elif tag == "-comment":
                comment = node.comment_content or ""
                self._hide(node, "" if _PROGRAM_COMMENT.match(comment) else comment)
            elif tag in _NOT_CONTENT:
                if tag not in {"style", "meta"}:
                    self._hide(node, "")
            else:
                attributes = node.attributes
                rules, inside = self._cascade.match(tag, attributes, around)
                appearance = self._appearance(outer, tag, attributes, rules)
                if appearance is None:
                    self._hide(node, (node.html if tag == "template" else node.text()) or "")
                else:
                    self.has_images |= tag == "img"
                    writer.open(tag, attributes, appearance.display, appearance.is_struck)
                    stack.append((node, outer, around))
                    node, outer, around = node.first_child, appearance, inside
                    continue
            node = node.next if stack else None

    def without_hidden(self) -> str:
        self.show(MarkdownWriter(Links()))
        for node in self._hidden:
            if node.tag == "html":
                return ""
            node.decompose(recursive=False)
        root = self._document.root
        return visible(root.html or "") if root else ""

    def _hide(self, node: "LexborNode", text: str) -> None:
        self._hidden.append(node)
        if not self.has_hidden_text and text.strip():
            self.has_hidden_text = bool(visible(text).strip()) or len(set(text)) > 8

    def _appearance(
        self, outer: _Appearance, tag: str, attributes: Attributes, rules: int
    ) -> _Appearance | None:
        if tag in _NEVER_SHOWN or (tag == "dialog" and "open" not in attributes):
            return None
        is_styled = not _PRESENTATIONAL.isdisjoint(attributes)
        if not (rules or is_styled or tag in _DEFAULT_STYLES):
            if outer.display or outer.is_struck:
                return _Appearance(outer.look, outer.is_legible)
            return outer
        implied = _implied_styles(tag, attributes)
        inline = attributes.get("style") or ""
        key = outer.look, rules, inline, *implied.items()
        if key not in self._appearances:
            self._allowance.spend_on_styles(5)
            styles = implied | self._cascade.styles(rules, inline)
            look = look_inside(outer.look, styles)
            is_struck = "line-through" in styles.get("text-decoration", "")
            self._appearances[key] = look and _Appearance(
                look, look.is_legible, styles.get("display", ""), is_struck
            )
        return self._appearances[key]


def _implied_styles(tag: str, attributes: Attributes) -> dict[str, str]:
    """What the tag and its old-style attributes mean, which any CSS overrides."""
    styles = dict(_DEFAULT_STYLES.get(tag, ())) if tag != "a" or "href" in attributes else {}
    if "hidden" in attributes:
        styles["display"] = "none"
    if tag in _TAKES_BACKGROUND:
        if color := attributes.get("bgcolor"):
            # A browser makes some colour out of any word here, and we cannot tell which.
            styles["background-color"] = _legacy_color(color) or "var(unknown)"
        if attributes.get("background"):
            styles["background-image"] = "url(picture)"
    if tag in {"font", "body"} and (color := attributes.get("color" if tag == "font" else "text")):
        styles["color"] = _legacy_color(color) or "inherit"
    if tag == "font" and attributes.get("size"):
        styles["font-size"] = "1rem"
    return styles


def _legacy_color(value: str) -> str:
    value = value.strip().lower()
    return next((color for color in (value, f"#{value}") if color_of(color)), "")
