"""Walking a parsed HTML document, telling what shows from what is hidden."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mailward.mail.html.cascade import Attributes, Cascade, Matches
from mailward.mail.html.css import color_of, media_applies, pixels, resolve_variables
from mailward.mail.html.hidden import HiddenText
from mailward.mail.html.limits import ParseBudget, admit
from mailward.mail.html.links import Links
from mailward.mail.html.markdown import Closer, MarkdownWriter
from mailward.mail.html.visibility import Look, look_inside
from mailward.mail.text import flattened, visible

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

# Machinery, which holds no text meant for the reader. Scripts arrive here as <noframes>.
_NOT_CONTENT = {"-comment", "style", "title", "meta", "link", "base", "noframes", "x-svg", "xml"}
_TABLE_PARTS = {"table", "tbody", "thead", "tfoot", "tr", "td", "th"}
_TAKES_BACKGROUND = {"body", *_TABLE_PARTS}
_DEFAULT_STYLES = {
    **{tag: {"display": "none"} for tag in ("template", "datalist", "iframe", "noembed", "rp")},
    "dialog": {"display": "none"},
    "pre": {"white-space": "pre"},
    "xmp": {"white-space": "pre"},
    "textarea": {"white-space": "pre"},
    "a": {"color": "#0000ee"},
    "mark": {"color": "#000000", "background-color": "#ffff00"},
    "button": {"color": "#000000", "background-color": "#efefef", "font-size": "13px"},
    **{tag: {"text-decoration": "line-through"} for tag in ("s", "strike", "del")},
}
_PRESENTATIONAL = {"hidden", "bgcolor", "background", "color", "text", "size", "open"}
_LONGEST_TITLE = 80
_LONGEST_BUTTON = 60
_WIDEST_ICON = 48
_NO_LABEL = re.compile(
    r"\blogo\b|^(?:image|img|picture|photo|banner|spacer|icon|alt.?text)\W?\d*$|\.(?:png|jpe?g|gif)$"
    r"|^https?:|[\[\]]",
    re.IGNORECASE,
)
_PREHEADER = re.compile("pre-?header|preview", re.IGNORECASE)
# Markers that mail programs write, such as Outlook's alternatives for the same content.
_PROGRAM_COMMENT = re.compile(
    r"\[if |\s*+(?:<!)?\[endif|\?xml|(?:Start|End)Fragment| converted from \w+ $", re.IGNORECASE
)


@dataclass(slots=True)
class _Appearance:
    look: Look
    is_legible: bool
    display: str = ""
    is_struck: bool = False
    variables: dict[str, str] = field(default_factory=dict)  # CSS custom properties
    # Mail repeats a few styles thousands of times, so each is worked out once.
    inside: dict[object, "_Appearance | None"] = field(default_factory=dict)


class Page:
    def __init__(self, html: str, budget: ParseBudget) -> None:
        """Parse the document. This and the methods raise TooComplex past a limit."""
        from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

        options = LexborDocumentOptions.WO_EVENTS
        source = admit(html, budget).encode("utf-8", "replace")
        self._document = LexborHTMLParser(source, options=options)
        sheets = [
            sheet.text()
            for sheet in self._document.tags("style")
            if media_applies(sheet.attributes.get("media") or "")
        ]
        # Of identical sheets, as quoted messages repeat them, only the last has any effect.
        self._cascade = Cascade(reversed(dict.fromkeys(reversed(sheets))), budget)
        self._budget = budget
        self._appearances: dict[tuple[Look, str, bool, int], _Appearance] = {}
        self._hidden: list[LexborNode] = []
        self._has_shown_text = False
        self.hidden_text = HiddenText()
        self.has_images = False
        self.has_tables = self._document.css_first("table") is not None

    def show(self, writer: MarkdownWriter) -> None:
        """Hand the writer every element and piece of text that a person would see."""
        node = self._document.root
        outer, around = _Appearance(Look(), True), Matches()
        rules, inside, has_rules = 0, around, self._cascade.has_rules
        stack: list[tuple[LexborNode, _Appearance, Matches, Closer]] = []
        while True:
            if node is None:
                if not stack:
                    return
                node, outer, around, close = stack.pop()
                if close:
                    close()
            elif (text := node.text_content) is not None:
                if outer.is_legible or text.isspace():
                    writer.text(text, outer.look.keeps_spaces)
                    self._has_shown_text = self._has_shown_text or bool(visible(text).strip())
                else:
                    self._hide(node, text)
            elif (tag := node.tag or "") in _NOT_CONTENT:
                self._pass_over(node, writer, outer)
            else:
                attributes = node.attributes
                if has_rules:
                    rules, inside = self._cascade.match(tag, attributes, around)
                if attributes or rules or tag not in outer.inside:
                    appearance = self._appearance(outer, tag, attributes, rules)
                else:
                    appearance = outer.inside[tag]
                if appearance:
                    if tag == "img":
                        self.has_images = True
                        _show_picture(writer, attributes, appearance)
                    close = writer.open(tag, attributes, appearance.display, appearance.is_struck)
                    stack.append((node, outer, around, close))
                    node, outer, around = node.first_child, appearance, inside
                    continue
                self._hide(node, (node.html if tag == "template" else node.text()) or "")
            node = node.next

    def without_hidden(self) -> str:
        self.show(MarkdownWriter(Links()))
        for node in self._hidden:
            if node.tag == "html":
                return ""
            node.decompose(recursive=False)
        for sheet in self._document.tags("style"):
            # Dropping an invisible character from "<\u200b/style>" would turn the rest into text.
            if "<" in sheet.text() and visible(sheet.text()) != sheet.text():
                sheet.decompose()
        root = self._document.root
        return visible(root.html or "") if root else ""

    def _pass_over(self, node: "LexborNode", writer: MarkdownWriter, outer: _Appearance) -> None:
        if node.is_comment_node:
            comment = node.comment_content or ""
            self._hide(node, "" if _PROGRAM_COMMENT.match(comment) else comment)
        elif node.tag == "title" and outer.is_legible and _opens_body(node) and writer.is_empty:
            writer.text(node.text(), False)
            writer.open("br", {}, "", False)
        elif node.tag not in {"style", "meta"}:
            self._hide(node, "")

    def _hide(self, node: "LexborNode", text: str) -> None:
        self._hidden.append(node)
        if text:
            is_at_top = not self._has_shown_text or _is_named_preheader(node)
            self.hidden_text.add(text, is_comment=node.is_comment_node, is_at_top=is_at_top)

    def _appearance(
        self, outer: _Appearance, tag: str, attributes: Attributes, rules: int
    ) -> _Appearance | None:
        inline = attributes.get("style")
        key: object = (tag, rules, inline, "href" in attributes) if attributes or rules else tag
        if not _PRESENTATIONAL.isdisjoint(attributes):
            key = key, tuple(_implied_styles(tag, attributes).items())
        if key in outer.inside:
            return outer.inside[key]
        self._budget.spend_on_styles(10)
        styles = _implied_styles(tag, attributes) | self._cascade.styles(rules, inline or "")
        styles, variables = resolve_variables(styles, outer.variables, self._budget)
        if tag in _TABLE_PARTS and "display" not in styles:
            styles = _as_part_of_a_table(tag, styles)
        appearance = None
        if look := look_inside(outer.look, styles):
            display = styles.get("display", "")
            is_struck = "line-through" in styles.get("text-decoration", "")
            appearance = self._appearances.setdefault(
                (look, display, is_struck, id(variables)),
                _Appearance(look, look.is_legible, display, is_struck, variables),
            )
        outer.inside[key] = appearance
        return appearance


def _opens_body(title: "LexborNode") -> bool:
    """Return whether the title is a pasted page's, which then serves as the headline."""
    in_body = title.parent is not None and title.parent.tag == "body"
    return in_body and len(title.text()) <= _LONGEST_TITLE


def _is_named_preheader(node: "LexborNode") -> bool:
    element = node if node.is_element_node else node.parent
    attributes = element.attributes if element else {}
    return _PREHEADER.search(f"{attributes.get('class')} {attributes.get('id')}") is not None


def _show_picture(writer: MarkdownWriter, attributes: Attributes, appearance: _Appearance) -> None:
    """Write a picture's `alt` text if it is an emoji or a button's label. Nobody sees the rest."""
    alt = attributes.get("alt") or ""
    if appearance.is_legible and _is_emoji(alt):
        writer.text(alt, False)
    elif 0 < len(alt) <= _LONGEST_BUTTON and appearance.look.shows_pictures:
        width, height = (pixels(attributes.get(side) or "", 600) for side in ("width", "height"))
        is_icon = (width is not None and width <= _WIDEST_ICON) or (
            height is not None and height < 10
        )
        if not (is_icon or _NO_LABEL.search(alt)):
            writer.picture(flattened(alt))


def _is_emoji(alt: str) -> bool:
    """Return whether the picture stands for an emoji, which may be the whole of an answer."""
    kinds = [unicodedata.category(character) for character in alt[:12]]
    return len(alt) < 12 and kinds[:1] == ["So"] and set(kinds) <= {"So", "Sk", "Mn", "Cf"}


def _implied_styles(tag: str, attributes: Attributes) -> dict[str, str]:
    """Return the styles that a tag and its old-style attributes imply. Any CSS overrides them."""
    styles = dict(_DEFAULT_STYLES.get(tag, ())) if tag != "a" or "href" in attributes else {}
    if tag == "dialog" and "open" in attributes:
        styles.clear()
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


def _as_part_of_a_table(tag: str, styles: dict[str, str]) -> dict[str, str]:
    """Drop the sizes that clip nothing in a table, since it grows to hold its cells."""
    void = {"height", "max-height"}
    if tag == "table":
        void |= {"width", "max-width"}
    elif "width" in styles:
        void.add("max-width")
    return {name: value for name, value in styles.items() if name not in void}


def _legacy_color(value: str) -> str:
    value = value.strip().lower()
    return next((color for color in (value, f"#{value}") if color_of(color)), "")
