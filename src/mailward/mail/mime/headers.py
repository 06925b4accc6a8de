"""Reading header values as senders really write them. Nothing here raises.

Values come back as the sender wrote them: pass them through `text.one_line` to show them.
"""

import binascii
import re
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

from mailward.mail.mime.charsets import decode
from mailward.mail.mime.transfer import from_base64
from mailward.mail.text import visible
from mailward.mail.types import Address, Headers

MAX_VALUE_CHARACTERS = 256_000

_ENCODED_WORD = re.compile(r"=\?([^?\s]{0,60})\?([bq])\?([^?]*)\?=", re.IGNORECASE)
_BREAKS = re.compile("[\r\n\t\x0b\x0c\x1c-\x1e\x85\u2028\u2029]+")
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_ADDRESS_TOKEN = re.compile(
    r"""=\?[^?\s]{0,60}\?[bq]\?[^?<>@]*+\?=  # an encoded word may hold a comma
      | "(?:[^"\\]|\\.)*+" | \[[^\[\]\s<>,]*+\] | \s+ | [^\s"()<>,;:\\\[]+ | \\?.""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_PARAMETER = re.compile(
    r"""[;\s]([\w*.-]++)\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"|([^;]*+))""", re.DOTALL
)
_PARAMETER_AFTER_SPACE = re.compile(r"\s(?:charset|format|delsp|boundary|(?:file)?name|type)=")
_CONTINUED = re.compile(r"([^*]+)\*(?:([0-9]{1,3})(\*)?)?")

_NO_REPLY = re.compile(
    r"(?:^|[-_.+])(?:no|do[-_.]?not|dont|ne[-_.]?pas)[-_.]?(?:reply|respond|repondre)"
)
_OUT_OF_OFFICE = re.compile(
    r"""\[?(?:
        auto(?:matic|mated)?[- ]?(?:reply|response) | out\ of\ (?:the\ )?office(?:\ auto\ ?reply
        | \ reply)? | automatische\ antwort | abwesenheitsnotiz | réponse\ automatique
      | respuesta\ automática | resposta\ automática | risposta\ automatica
      | automatisch\ antwoord | automatiskt?\ svar | autosvar | automaattinen\ vastaus
      | odpowiedź\ automatyczna | automatická\ odpověď | автоматический\ ответ | автоответ
      | otomatik\ yanıt | 自動応答 | 自動返信 | 自动回复 | 自动答复 | 自動回覆 | 자동\ 회신
    )\s*(?:[:：\]]|re:|$)""",
    re.VERBOSE | re.IGNORECASE,
)
_UNDELIVERED = re.compile(
    r"undeliver|unzustellbar|non remis|returned mail|failure notice|deliver\w* (?:has )?"
    r"(?:status|fail|report|notif|warn)|(?:not|n't) (?:be )?delivered|non-?delivery|failed mail",
    re.IGNORECASE,
)


def decode_header(value: str) -> str:
    """Return a value with its encoded words decoded, on one line."""
    value = value[:MAX_VALUE_CHARACTERS]
    pieces: list[str] = []
    # A character may be split between neighbouring words, so their bytes are decoded together.
    pending, label, position = bytearray(), "", 0
    for word in _ENCODED_WORD.finditer(value):
        gap, word_label = value[position : word.start()], word[1].partition("*")[0].lower()
        if gap.strip() or not position:
            pieces += decode(bytes(pending), label), gap
            pending.clear()
        elif word_label != label:
            pieces.append(decode(bytes(pending), label))
            pending.clear()
        payload = word[3].encode("utf-8", "replace")
        is_base64 = word[2] in "bB"
        pending += from_base64(payload) if is_base64 else binascii.a2b_qp(payload, header=True)
        label, position = word_label, word.end()
    if position:
        pieces.append(decode(bytes(pending), label))
    return _BREAKS.sub(" ", "".join(pieces) + value[position:]).strip()


def subject_of(headers: Headers) -> str:
    return decode_header(headers.get("Subject"))


def sender_of(headers: Headers) -> Address | None:
    return next(iter(addresses_in(headers, "From") or addresses_in(headers, "Sender")), None)


def addresses_in(headers: Headers, *names: str) -> list[Address]:
    """Return the addresses in every repeat of each header. A malformed one costs only itself."""
    return [
        address
        for name in names
        for value in headers.get_all(name)
        for address in _addresses(value[:MAX_VALUE_CHARACTERS])
    ]


def message_ids_in(value: str) -> list[str]:
    """Return each id in a Message-ID, In-Reply-To or References value, in angle brackets."""
    bracketed = ("".join(found.split()) for found in re.findall(r"<([^<>]*+)>", value))
    ids = [found for found in bracketed if found] or [
        word for word in re.split(r"[\s,<>]+", value) if "@" in word
    ]
    return [f"<{found}>" for found in ids]


def keyword_of(value: str) -> str:
    """Return what comes before the parameters, as in "text/plain" or "attachment"."""
    return re.split(r"[;\s(]", value.strip(), maxsplit=1)[0].strip('"').lower()


def parameters_of(value: str) -> dict[str, str]:
    """Return the parameters of a Content-Type or Content-Disposition value, by lower-case name."""
    value = value[:MAX_VALUE_CHARACTERS]
    plain: dict[str, str] = {}
    continued: dict[str, dict[int, tuple[str, bool]]] = {}
    for name, text in _raw_parameters(value):
        if section := _CONTINUED.fullmatch(name):
            is_encoded = section[2] is None or section[3] is not None
            continued.setdefault(section[1], {})[int(section[2] or 0)] = text, is_encoded
        else:
            plain.setdefault(name, text)
    return plain | {name: _join_sections(sections) for name, sections in continued.items()}


def is_bulk(headers: Headers) -> bool:
    """Return whether it was sent to a list or by a program, so that nobody awaits an answer."""
    sender = sender_of(headers)
    return (
        any(headers.get(name) for name in ("List-Id", "List-Unsubscribe", "List-Post"))
        or keyword_of(headers.get("Precedence")) in {"bulk", "list", "junk"}
        or keyword_of(headers.get("Auto-Submitted")) in {"auto-generated", "auto-notified"}
        or (sender is not None and _NO_REPLY.search(sender.key.rpartition("@")[0]) is not None)
    )


def is_auto_reply(headers: Headers) -> bool:
    """Return whether it is an out-of-office answer, a read receipt or the like, but no bounce."""
    precedence = headers.get("Precedence") or headers.get("X-Precedence")
    return not is_bounce(headers) and (
        keyword_of(headers.get("Auto-Submitted")) == "auto-replied"
        or keyword_of(precedence) == "auto_reply"
        or keyword_of(headers.get("X-Autoreply")) not in {"", "no"}
        or bool(headers.get("X-Autorespond"))
        or _report_type(headers) == "disposition-notification"
        or _OUT_OF_OFFICE.match(subject_of(headers)) is not None
    )


def is_bounce(headers: Headers) -> bool:
    """Return whether it is a server's report that a message was not, or not yet, delivered."""
    sender = sender_of(headers)
    mailbox = sender.key.partition("@")[0] if sender else headers.get("From").lower()
    has_no_return_path = headers.get("Return-Path").strip() == "<>"
    return (
        _report_type(headers) in {"delivery-status", "global-delivery-status"}
        or bool(headers.get("X-Failed-Recipients"))
        or "mailer-daemon" in mailbox
        or (
            (mailbox in {"postmaster", "mdaemon"} or has_no_return_path)
            and _UNDELIVERED.search(subject_of(headers)) is not None
            and _OUT_OF_OFFICE.match(subject_of(headers)) is None
        )
    )


def _report_type(headers: Headers) -> str:
    value = headers.get("Content-Type")
    if keyword_of(value) != "multipart/report":
        return ""
    return parameters_of(value).get("report-type", "delivery-status").lower()


def _raw_parameters(value: str) -> Iterator[tuple[str, str]]:
    # An unquoted value runs to the semicolon, spaces and all, unless the semicolon was forgotten.
    for match in _PARAMETER.finditer(value):
        if match[2] is not None:
            yield match[1].lower(), re.sub(r'\\(["\\])', r"\1", match[2])
            continue
        name, position, text = match[1], 0, match[3]
        for following in _PARAMETER_AFTER_SPACE.finditer(text):
            yield name.lower(), text[position : following.start()].strip('" \t')
            name, position = following[0][1:-1], following.end()
        yield name.lower(), text[position:].strip('" \t')


def _join_sections(sections: dict[int, tuple[str, bool]]) -> str:
    label, data = "", bytearray()
    for number, (text, is_encoded) in sorted(sections.items()):
        if number == 0 and is_encoded and text.count("'") >= 2:
            label, _language, text = text.split("'", 2)
        raw = text.encode("utf-8", "replace")
        data += unquote_to_bytes(raw) if is_encoded else raw
    return decode(bytes(data), label)


def _addresses(value: str) -> Iterator[Address]:
    # Words before a comma that hold no address are the start of a name: Doe, Jane <j@example.com>
    name_start: list[str] = []
    for words, bracketed, comment in _mailboxes(value):
        if bracketed is not None:
            email = "".join(bracketed)
            name = ", ".join([*name_start, _phrase(words)])
        else:
            joined = re.sub(r" ?([@.]) ?", r"\1", " ".join("".join(words).split()))
            candidates = [joined] if joined.startswith('"') else joined.split()
            emails = [word.strip("'") for word in candidates if "@" in word]
            if not emails:
                name_start += [_phrase(words)] if joined else []
                continue
            yield from (Address(_marked(email)) for email in emails[:-1])
            email, name = emails[-1], ""
        name_start = []
        if "@" in email:
            yield Address(_marked(email), decode_header(name or comment).strip("'"))


def _phrase(words: list[str]) -> str:
    return "".join(
        _ESCAPED.sub(r"\1", word[1:-1]) if word.startswith('"') else word for word in words
    ).strip()


def _marked(email: str) -> str:
    """Mark invisible characters, since without them the address could pass for another one."""
    if email.isascii() and email.isprintable():
        return email
    return "".join(c if c.isprintable() and visible(c) else "\ufffd" for c in email)


def _mailboxes(value: str) -> Iterator[tuple[list[str], list[str] | None, str]]:
    """Yield for each entry the words outside angle brackets, those inside, and its comment."""
    words: list[str] = []
    bracketed: list[str] | None = None
    comment: list[str] = []
    in_brackets, comment_depth = False, 0
    comments_close = value.count("(") <= value.count(")")
    for token in _ADDRESS_TOKEN.findall(value):
        if token == "(" and comments_close:
            comment_depth += 1
        elif comment_depth:
            comment_depth -= token == ")"
            comment += [token] if comment_depth else []
        elif token == "<":
            in_brackets, bracketed = True, []
        elif token == ">":
            in_brackets = False
        elif in_brackets and bracketed is not None and token not in ",;":
            if token == ":":  # what came before was a route, or "mailto"
                bracketed.clear()
            elif not token.isspace():
                bracketed.append(token)
        elif token in ",;":
            yield words, bracketed, "".join(comment)
            words, bracketed, comment, in_brackets = [], None, [], False
        elif token == ":":  # what came before named a group
            words, comment = [], []
        elif bracketed is None:
            words.append(" " if token.isspace() else token)
    yield words, bracketed, "".join(comment)
