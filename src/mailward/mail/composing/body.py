"""The content of a message: words, signature, quoted or forwarded trailer, and files."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import unquote

from mailward.errors import LimitReached
from mailward.mail.composing import alternatives
from mailward.mail.composing.alternatives import Alternatives
from mailward.mail.composing.encoding import (
    file_entity,
    invitation_entity,
    kept_entity,
    multipart,
    text_entity,
)
from mailward.mail.composing.replacements import dropped_formatting, edited
from mailward.mail.composing.request import ComposeRequest, checked_text
from mailward.mail.html.sanitize import HIDDEN_TEXT, SOME_STYLES, parse_html, styled_html
from mailward.mail.mime.parts import content_id_of
from mailward.mail.mime.transfer import from_base64
from mailward.mail.outgoing.bodies import Contents
from mailward.mail.outgoing.trailers import HTML_TRAILER, SIGNATURE, split_trailer
from mailward.mail.types import Alias, File, Part

_DATA = re.compile(r"data:(image/(png|jpeg|gif|webp));base64,", re.IGNORECASE)
_USABLE_ID = re.compile(r"[\w.@$+=-]{1,200}", re.ASCII)
MAX_FILES = 500


@dataclass(frozen=True)
class _Pieces:
    words: Alternatives
    signature: Alternatives
    trailer: Alternatives


def files_of(request: ComposeRequest, draft: Contents) -> list[File]:
    """Return the files to add. One that the message has anyway is not added twice."""
    present = {(part.filename, part.data or b"") for part in draft.files if request.keeps_files}
    given = [file for file in request.files or () if (file.name, file.data) not in present]
    present |= {(file.name, file.data) for file in given}
    carried = request.forwarded.files if request.forwarded else ()
    files = [file for file in carried if (file.name, file.data) not in present] + given
    if len(files) > MAX_FILES:
        raise LimitReached(f"A message takes at most {MAX_FILES} files.", "Attach fewer.")
    return files


class Content:
    """Builds the whole MIME entity. `notes` then says what was removed or dropped on the way."""

    def __init__(self, request: ComposeRequest, draft: Contents, files: list[File]) -> None:
        self._request = request
        self._draft = draft
        self._pictures = Pictures(files, draft.files)
        self.notes: list[str] = []

    def entity(self, alias: Alias, same_sender: bool, rewrites: bool) -> bytes:
        """Return the entity. Unless it `rewrites` or edits them, a draft's bodies stay intact."""
        request, draft = self._request, self._draft
        if request.replace or rewrites or not (draft.plain_parts or draft.html_parts):
            if request.replace:
                body = edited(draft, request.replace, request.mask)
            else:
                body = self._body(alias, same_sender, _pieces_of(draft))
            html = "" if request.plain_only else body.html
            plain = [text_entity("plain", body.text)]
            rich = [text_entity("html", html)] if html else []
        else:
            html = draft.html
            plain = [kept_entity(part) for part in draft.plain_parts]
            rich = [kept_entity(part) for part in draft.html_parts]
        forms = [multipart("mixed", entities) for entities in (plain, rich) if entities]
        # A picture that the HTML shows belongs to the body. Any other is one more file.
        shown = [kept_entity(part) for part in draft.files if _is_shown(part, html)]
        kept = [part for part in draft.files if request.keeps_files and not _is_shown(part, html)]
        if request.forwarded and request.forwarded.invitation:
            forms.append(invitation_entity(request.forwarded.invitation))
        else:
            forms += map(kept_entity, filter(_is_invitation, kept))
        inline, attached = self._pictures.sorted_by_use(html)
        body_parts = [multipart("alternative", forms), *shown, *map(file_entity, inline)]
        files = [kept_entity(part) for part in kept if not _is_invitation(part)]
        files += map(file_entity, attached)
        return multipart("mixed", [multipart("related", body_parts), *files])

    def _body(self, alias: Alias, same_sender: bool, old: _Pieces) -> Alternatives:
        request = self._request
        if original := request.forwarded:
            trailer = alternatives.forward_of(original, self._forwarded_html(original.html))
        elif not request.quote:
            trailer = Alternatives()
        else:
            trailer = alternatives.quote_of(request.answered) if request.answered else old.trailer
        if not request.signature:
            signature = Alternatives()
        elif same_sender and old.signature.html:  # the owner may have picked another of theirs
            signature = old.signature
        else:
            signature = alternatives.signature_of(alias.signature_html)
        words = self._words(signature, trailer) if request.has_words else old.words
        if dropped := dropped_formatting(old.words.html, "" if request.plain_only else words.html):
            self.notes.append(f"The new body dropped the draft's {', '.join(dropped)}.")
        if not (signature.html or trailer.html):
            return words
        texts = (words.text.rstrip(), signature.text, trailer.text)
        return Alternatives(
            "\n\n".join(filter(None, texts)) + "\n",
            "<br>".join(filter(None, (words.html, signature.html, trailer.html))),
        )

    def _forwarded_html(self, html: str) -> str:
        if not html:
            return ""
        try:
            styled = styled_html(html, self._pictures.in_forward, forwarded=True)
        except LimitReached:
            self.notes.append("The original's HTML is too complex, so only its text is forwarded.")
            return ""
        if lost := [kind for kind in styled.removed if kind not in {HIDDEN_TEXT, SOME_STYLES}]:
            self.notes.append(f"Left out of the forward: {'; '.join(lost)}.")
        return styled.html

    def _words(self, signature: Alternatives, trailer: Alternatives) -> Alternatives:
        request = self._request
        text = checked_text(request.body or "")
        # A model that revises a draft tends to hand back all that it read.
        text = _without_ending(text, trailer.text)
        text = _without_ending(text, signature.text)
        text = _without_ending(text, signature.text.removeprefix("-- \n"))
        if request.html is None:
            return (alternatives.from_markdown if request.markdown else alternatives.from_text)(
                text
            )
        styled = styled_html(checked_text(request.html), self._pictures.attached)
        if styled.removed:
            self.notes.append(f"Removed from the HTML: {'; '.join(styled.removed)}.")
        return Alternatives(text or alternatives.plain_text_of(styled.html), styled.html)


class OwnWords(NamedTuple):
    """A message's text without signature and trailer, in the form that would write it again."""

    text: str
    markdown: bool = False
    at_risk: Sequence[str] = ()  # the formatting that `text` cannot express


def own_words(draft: Contents) -> OwnWords:
    text = split_trailer(draft.text).own.partition("\n-- \n")[0].rstrip()
    if not draft.html:
        return OwnWords(text)
    words = _pieces_of(draft).words
    for markdown, form in enumerate((alternatives.from_text, alternatives.from_markdown)):
        if _tree(form(text).html) == _tree(words.html):
            return OwnWords(text, bool(markdown))
    lost = dropped_formatting(words.html, alternatives.from_text(words.text).html)
    return OwnWords(words.text, at_risk=lost)


def _tree(html: str) -> str:
    body = parse_html(html).body
    return re.sub(r"(?:<br>|\s)+$", "", (body and body.inner_html) or "")


def _is_shown(part: Part, html: str) -> bool:
    content_id = content_id_of(part)
    return bool(content_id) and f"cid:{content_id}" in html


def _is_invitation(part: Part) -> bool:
    return part.content_type == "text/calendar" and not part.headers.get("Content-Disposition")


def _without_ending(text: str, ending: str) -> str:
    """Drop the last lines of `text` if they are those of `ending`, whatever their spacing."""
    wanted = [line.split() for line in ending.split("\n") if line.strip()]
    lines = text.split("\n")
    if not wanted:
        return text
    while wanted and lines:
        words = lines.pop().split()
        if words and words != wanted.pop():
            return text
    return text if wanted else "\n".join(lines).rstrip()


def _pieces_of(draft: Contents) -> _Pieces:
    """Take a draft apart. Where it has HTML, the marks in that decide."""
    plain = split_trailer(draft.text)
    own, _, signed = plain.own.partition("\n-- \n")
    if not draft.html:
        signature = alternatives.signature_of(alternatives.from_text(signed).html if signed else "")
        return _Pieces(
            alternatives.from_text(own), signature, alternatives.trailer_from_text(plain.trailer)
        )
    page = parse_html(draft.html)
    trailer = signature = Alternatives()
    quote = page.css_first(HTML_TRAILER)
    if quote:
        html = quote.html or ""
        quote.decompose()
        trailer = Alternatives(plain.trailer or alternatives.plain_text_of(html), html)
    if signed_node := page.css_first(SIGNATURE):
        signature = alternatives.signature_of(signed_node.inner_html or "")
        signed_node.decompose()
        if "\n-- \n" in trailer.text and not signed:  # Gmail's default is below the quote
            trailer = Alternatives(trailer.text.rpartition("\n-- \n")[0].rstrip(), trailer.html)
    for prefix in page.css(".gmail_signature_prefix"):
        prefix.decompose()
    html = (page.body and page.body.inner_html) or ""
    return _Pieces(Alternatives(alternatives.plain_text_of(html), html), signature, trailer)


class Pictures:
    def __init__(self, files: Sequence[File], kept: Sequence[Part]) -> None:
        self._files = list(files)
        self._kept_ids = set(map(content_id_of, kept))

    def attached(self, source: str) -> str | None:
        """Return the `cid:` address of the file that `source` names by content id or by name.

        A picture given as data becomes a file, since Gmail does not show those.
        """
        if given := _DATA.match(source):
            data = from_base64(source[given.end() :].encode())
            name = f"picture-{_digest(data)[:8]}.{given[2].lower()}"
            if (file := File(name, given[1].lower(), data)).name not in (
                f.name for f in self._files
            ):
                self._files.append(file)
            source = name
        wanted = unquote(re.sub("(?i)^cid:", "", source))
        found = [at for at, file in enumerate(self._files) if file.content_id == wanted] or [
            at
            for at, file in enumerate(self._files)
            if wanted in {file.name, file.name.rpartition(".")[0]}
        ]
        if not (wanted and found):
            is_kept = wanted in self._kept_ids and _USABLE_ID.fullmatch(wanted)
            return f"cid:{wanted}" if is_kept else None
        file = self._files[found[0]]
        if not _USABLE_ID.fullmatch(file.content_id):
            file = self._files[found[0]] = replace(file, content_id=f"{_digest(file.data)}@mail")
        return f"cid:{file.content_id}"

    def in_forward(self, source: str) -> str | None:
        """Return a picture's address as `attached` does, but keep a remote one."""
        source = f"https:{source}" if source.startswith("//") else source
        return source if re.match("(?i)https?://", source) else self.attached(source)

    def sorted_by_use(self, html: str) -> tuple[list[File], list[File]]:
        """Return the files that the HTML shows, and the others."""
        shown = set(re.findall(r'src="cid:([^"]+)"', html))
        return (
            [file for file in self._files if file.content_id in shown],
            [replace(file, content_id="") for file in self._files if file.content_id not in shown],
        )


def _digest(data: bytes) -> str:
    """Return an id made from the content, since the same letter must give the same bytes."""
    return hashlib.sha256(data).hexdigest()[:24]
