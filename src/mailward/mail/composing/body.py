"""The content of a message: words, signature, quoted or forwarded trailer, and files."""

import re
from dataclasses import dataclass

from mailward.errors import Invalid, LimitReached
from mailward.mail.composing import alternatives
from mailward.mail.composing.alternatives import Alternatives
from mailward.mail.composing.encoding import file_entity, kept_entity, multipart, text_entity
from mailward.mail.composing.request import ComposeRequest
from mailward.mail.html.sanitize import inert_html, parse_html
from mailward.mail.outgoing.bodies import Contents
from mailward.mail.outgoing.trailers import HTML_TRAILER, SIGNATURE, split_trailer
from mailward.mail.types import Alias, File, Part

MAX_BODY_CHARACTERS = 500_000
MAX_FILES = 500


@dataclass(frozen=True)
class _Pieces:
    words: Alternatives
    signature: Alternatives
    trailer: Alternatives


def files_of(request: ComposeRequest, draft: Contents) -> list[File]:
    """The files to add. One that the message has anyway is not added twice."""
    present = {(part.filename, part.data or b"") for part in draft.files if request.keeps_files}
    given = [file for file in request.files or () if (file.name, file.data) not in present]
    present |= {(file.name, file.data) for file in given}
    carried = request.forwarded.files if request.forwarded else ()
    files = [file for file in carried if (file.name, file.data) not in present] + given
    if len(files) > MAX_FILES:
        raise LimitReached(f"A message takes at most {MAX_FILES} files.", "Attach fewer.")
    return files


def content(
    request: ComposeRequest,
    alias: Alias,
    same_sender: bool,
    draft: Contents,
    files: list[File],
    rewrites: bool,
) -> bytes:
    """The whole MIME entity. Unless it `rewrites` them, the draft's bodies stay byte for byte."""
    has_body = draft.plain_parts or draft.html_parts
    if has_body and not rewrites:
        html = draft.html
        plain = [kept_entity(part) for part in draft.plain_parts]
        rich = [kept_entity(part) for part in draft.html_parts]
    else:
        body = _body(request, alias, same_sender, _pieces_of(draft))
        html = "" if request.plain_only else body.html
        plain = [text_entity("plain", body.text)]
        rich = [text_entity("html", html)] if html else []
    forms = [multipart("mixed", entities) for entities in (plain, rich) if entities]
    # A picture that the HTML shows belongs to the body. Any other is one more file.
    shown = [part for part in draft.files if _is_shown(part, html)]
    kept = [part for part in draft.files if request.keeps_files and not _is_shown(part, html)]
    related = multipart("related", [multipart("alternative", forms), *map(kept_entity, shown)])
    return multipart("mixed", [related, *map(kept_entity, kept), *map(file_entity, files)])


def _is_shown(part: Part, html: str) -> bool:
    content_id = part.headers.get("Content-ID").strip("<> ")
    return bool(content_id) and f"cid:{content_id}" in html


def _body(request: ComposeRequest, alias: Alias, same_sender: bool, old: _Pieces) -> Alternatives:
    if request.forwarded:
        trailer = alternatives.forward_of(request.forwarded)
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
    words = _words(request, signature, trailer) if request.has_words else old.words
    if not (signature.html or trailer.html):
        return words
    texts = (words.text.rstrip(), signature.text, trailer.text)
    return Alternatives(
        "\n\n".join(filter(None, texts)) + "\n",
        "<br>".join(filter(None, (words.html, signature.html, trailer.html))),
    )


def _words(request: ComposeRequest, signature: Alternatives, trailer: Alternatives) -> Alternatives:
    text = _checked(request.body or "")
    # A model that revises a draft tends to hand back all that it read.
    text = _without_ending(text, trailer.text)
    text = _without_ending(text, signature.text)
    text = _without_ending(text, signature.text.removeprefix("-- \n"))
    if request.html is not None:
        html = inert_html(_checked(request.html))
        return Alternatives(text or alternatives.plain_text_of(html), html)
    return alternatives.from_markdown(text) if request.markdown else alternatives.from_text(text)


def _checked(text: str) -> str:
    if len(text) > MAX_BODY_CHARACTERS:
        raise LimitReached(
            f"The body is longer than {MAX_BODY_CHARACTERS:,} characters.",
            "Shorten it, or attach the text as a file.",
        )
    if re.search("[\0\ud800-\udfff]", text):
        raise Invalid("The body holds a null or half a character.", "Pass it as plain text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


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
