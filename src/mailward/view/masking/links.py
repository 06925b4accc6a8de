"""Finding links that sign in, reset a password or confirm an address."""

import re
from collections import Counter
from collections.abc import Iterator

from mailward.mail.urls import bare_url_spans
from mailward.view.masking import cues
from mailward.view.masking.hiding import canonical_url
from mailward.view.masking.passage import Passage

_NEAR = 300
_OPENING = 1_000

_ORIGIN = re.compile(r"[^/?#]*")
_CAMPAIGN = re.compile(r"[?&](?:utm_\w+|mc_[ce]id|[fg]b?clid|ref|trk\w*|lang|locale|hl)=[^&#]*")
_PURPOSE = re.compile(
    r"reset|passw(?:or)?d|magic[-_]?(?:link|token)|verif(?:y|ication)|oobcode|activat(?:e|ion)"
    r"|(?<![a-z])(?:magic|log[-_]?[io]n|sign[-_]?in|recover|recovery|confirm|unlock|otp"
    r"|one[-_]?time|confirm[-_]?(?:e?mail|account)|invit(?:e|es|ations?))(?![a-z])"
    r"|/join/(?=\d*[a-z])\w{16}|sign[-_]?up\w{0,20}/?\?(?:t|key|code)="
)
_LOOSE_PURPOSE = re.compile(r"auth(?!or)|confirmation|sso|session|callback|validat|sign[-_]?up")
_PUBLIC_PATH = re.compile(
    r"/(?:commits?|blob|tree|pull|issues|compare|wiki|blog|docs|help|articles?|questions|orders?"
    r"|products?|(?:un)?subscribe|track(?:ing)?/?\Z|invoices?|receipts?|calendar|events?)(?:/|\Z)"
)
_LIST_ADDRESS = re.compile(r"subscri|opt[-_]?out|preferences|list-manage\.com/(?:profile|vcard)")
_LONG_TOKEN = re.compile(
    r"(?:[\w-]{0,12}?(?:\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z])){4}|(?=\d{0,30}[a-f])[\da-f]{20}"
)
_SHARED_PAGE = re.compile(
    r"(?:[\w-]+\.)*(?:(?:docs|drive|meet|calendar|maps|play)\.google|zoom|teams\.microsoft|youtube"
    r"|dropbox|sharepoint|apps\.apple|facebook|twitter|linkedin|instagram)\."
)
_EXPIRES = re.compile(
    r"link (?:\w+ ){0,3}(?:expire|valid|once)|(?:not|n't|n’t) (?:request|ask|try)|ignore this"
)
_GATHERING = re.compile(r"webinar|meeting|party|rsvp")
_EVENT = re.compile(rf"\d[:.h]\d\d|\d ?[ap]m\b|{_GATHERING.pattern}")
_LINE_END = re.compile(r"[ )>\]|*.]{0,6}\n")
_MAX_BUTTONS = 2
_LINKS_OF_A_NEWSLETTER = 6
_SECRET_PARAMETER = re.compile(
    r"[?&#;][\w.-]{0,30}?(?:token|code|key|otp|secret|ticket|nonce|hash|sig|signature|jwt)=([^&#]+)",
    re.IGNORECASE,
)
_RUN = re.compile(r"[A-Za-z0-9]{6,}")
_WORDS = re.compile(r"[A-Z]?[a-z]{2,15}(?:[A-Z][a-z]{2,15})*\d?|[A-Z]{6,9}")
_WHOLE_TOKEN = re.compile(r"(?<=[/=])(?=[\w-]*\d)[\w-]{8,}+(?![^/?&#])", re.ASCII)
_LABEL = re.compile(r"\[([^\[\]]*)\]\(\Z")
_POINTING_LABEL = re.compile(r"here|link|button|continue|hier|ici|aqu[ií]|qui|\x01")
_HARMLESS = re.compile(
    r"(?:subscribe|preferences|privacy|terms|help|support|contact|faq|learn more|\bin browser"
    r"|track|order|invoice|receipt|abbestellen|désabonner|datenschutz|impressum)[^\n.\x01]{0,20}\n?\Z"
)


def secret_links_in(passage: Passage) -> Iterator[str]:
    """Yield each secret link and its token, which may stand in the text by itself too."""
    labels: set[int] = set()  # where a secret address ends
    for end, url, values in _bare_links(passage):
        labels.add(end)
        yield from _with_values(f"https://{url}", values)
    if not passage.urls:
        return
    link_cues = passage.find(cues.LINK)
    buttons: Counter[bool] = Counter()
    for position, written in passage.urls:
        url, rest, values = _dissect(written)
        has_token = bool(values) or not all(map(_WORDS.fullmatch, _RUN.findall(rest)))
        if not has_token and not (position + 1 in passage.cuts and _starts_token(rest)):
            continue
        before = passage.lower[max(position - 120, 0) : position]
        label = _LABEL.search(before)
        lead = before.rpartition("\1")[2][-80:]
        if label and not _POINTING_LABEL.search(label[1]):
            lead = label[1]
        is_near_cue = bool(
            link_cues.before(position, _NEAR)
            or link_cues.after(position, 30 if label else 80)
            or (link_cues and (values or not label))
        )
        is_harmless = _is_harmless(lead, rest) or bool(_SHARED_PAGE.match(url.lower()))
        if _LIST_ADDRESS.search(url.lower()) and not _PURPOSE.search(rest.replace("confirm", "")):
            continue
        is_introduced = _is_introduced(passage, position, lead) and not (
            label and not values and _is_way_to_the_site(passage, position, lead)
        )
        is_button = not is_harmless and _is_button(passage, position, rest, bool(values))
        # A logo and a menu may come before the button, so they are counted apart from it.
        is_likely = position in passage.links_after_prose or _names_an_account_step(lead)
        buttons[is_likely] += is_button
        if (
            _says_purpose(url, rest, bool(values))
            or (is_button and buttons[is_likely] <= _MAX_BUTTONS + is_likely)
            or (position - 2 in labels and before.endswith("]("))
            or (label and cues.LINK.search(label[1]))
            or ((is_near_cue or is_introduced) and not is_harmless)
            or (is_near_cue and values and "subscribe" not in f"{lead} {rest}")
        ):
            labels.add(position + 1)
            yield from _with_values(written, values)


def _bare_links(passage: Passage) -> Iterator[tuple[int, str, list[str]]]:
    """Yield secret addresses with no scheme. Paths look alike, so more evidence is needed."""
    for start, end in bare_url_spans(passage.text):
        written = passage.text[start:end].partition("\1")[0]
        url, rest, values = _dissect(written)
        if not (values or _WHOLE_TOKEN.search(rest)):
            continue
        lead = passage.lower[max(start - 80, 0) : start].replace(":\n", ": ").rpartition("\n")[2]
        is_introduced = cues.LINK.search(lead) or cues.LINK_BESIDE.search(lead)
        is_harmless = _is_harmless(lead, rest)
        if _says_purpose(url, rest, bool(values)) or (is_introduced and not is_harmless):
            yield end, written, values


def _dissect(written: str) -> tuple[str, str, list[str]]:
    """The address, what follows its host less any campaign tags, and its secret parameters."""
    url = canonical_url(written)
    rest = _CAMPAIGN.sub("&", _ORIGIN.sub("", url, count=1))
    return url, rest, _SECRET_PARAMETER.findall(rest)


def _is_harmless(lead: str, rest: str) -> bool:
    return bool(_HARMLESS.search(lead) or _PUBLIC_PATH.search(rest.partition("?")[0]))


def _with_values(url: str, values: list[str]) -> list[str]:
    return [url, *(value for value in values if len(value) > 5 and re.search(r"\d", value))]


def _says_purpose(url: str, rest: str, has_secret_parameter: bool) -> bool:
    if has_secret_parameter:
        return bool(_PURPOSE.search(url.lower()) or _LOOSE_PURPOSE.search(url.lower()))
    path = rest.lower().partition("?")[0]
    return bool(_PURPOSE.search(rest.lower())) and not _PUBLIC_PATH.search(path)


def _is_introduced(passage: Passage, position: int, lead: str) -> bool:
    following = passage.lower[position + 1 : position + 20]
    return bool(
        cues.LINK_BESIDE.search(lead) or re.match(r"\W{1,3}to (?:sign|log)[ -]?in", following)
    )


def _is_way_to_the_site(passage: Passage, position: int, label: str) -> bool:
    """Return whether a "Log in" link is that of a newsletter or notice, and signs nobody in."""
    if _is_for_access(passage.subject) or _EXPIRES.search(passage.lower):
        return False
    if cues.OTHER_NUMBER.search(passage.subject) or cues.MONEY.search(passage.lower):
        return True
    is_in_a_sentence = len(label) < 12 and not _ends_line(passage, position)
    is_named = cues.LINK_BESIDE.match(label) is not None
    return (is_named and is_in_a_sentence) or len(passage.urls) >= _LINKS_OF_A_NEWSLETTER


def _is_button(passage: Passage, position: int, rest: str, has_values: bool) -> bool:
    """Return whether it looks like the one link that a short mail was sent to deliver."""
    stands_out = _ends_line(passage, position) or len(passage.urls) <= _MAX_BUTTONS
    is_brief = passage.is_short or _is_long_for_its_footer(passage, position)
    if not (is_brief and stands_out and _LONG_TOKEN.search(rest)):
        return False
    lead = passage.lower[max(position - 60, 0) : position].rpartition("\n")[2]
    if cues.OTHER_NUMBER.search(lead):
        return False
    if cues.PASSWORD.search(passage.subject):  # "pedido" is a request as well as an order
        return True
    if cues.OTHER_NUMBER.search(passage.subject) or cues.MONEY.search(passage.lower):
        return False
    if has_values and (passage.is_about_access or cues.INVITATION.search(passage.lower)):
        return True
    if _is_all_it_delivers(passage):
        return True
    if cues.CONFIRM.search(passage.subject) and cues.ACCOUNT.search(passage.subject):
        return not _GATHERING.search(passage.lower)
    near = f"{passage.subject} {passage.lower[max(position - 120, 0) : position + 40]}"
    if cues.CONFIRM.search(near) and cues.ACCOUNT.search(passage.lower):
        return not _EVENT.search(passage.lower)
    if cues.PASSWORD.search(near) and cues.ACCOUNT.search(passage.lower):
        return True
    if cues.CONFIRM.search(passage.subject) and passage.is_about_access:
        return not _EVENT.search(passage.lower)
    if cues.ACCOUNT.search(passage.subject) and _names_an_account_step(lead):
        return not _EVENT.search(passage.lower)
    is_invited = cues.INVITATION.search(passage.subject) and not _EVENT.search(passage.lower)
    return bool(is_invited) or _is_for_access(passage.subject) or "token=" in rest.lower()


def _is_long_for_its_footer(passage: Passage, position: int) -> bool:
    """Return whether the link opens a mail on access that small print has made long."""
    return (
        position < _OPENING
        and position in passage.links_after_prose
        and len(passage.links_after_prose) < _LINKS_OF_A_NEWSLETTER
        and _is_for_access(passage.subject)
    )


def _is_all_it_delivers(passage: Passage) -> bool:
    """Return whether layout and any one hint say that the mail was sent for a private link."""
    if len(passage.links_after_prose) > _MAX_BUTTONS + 1:
        return False
    is_unknown, names_step = (
        passage.is_in_an_unknown_language,
        _names_an_account_step(passage.lower),
    )
    if cues.IP_ADDRESS.search(passage.text):
        return is_unknown or names_step
    has_a_cue = names_step or passage.is_about_access or cues.ACCOUNT.search(passage.subject)
    return bool(is_unknown and has_a_cue and not _EVENT.search(passage.lower))


def _names_an_account_step(label: str) -> bool:
    return any(cue.search(label) for cue in (cues.CONFIRM, cues.PASSWORD, cues.INVITATION))


def _is_for_access(subject: str) -> bool:
    return any(cue.search(subject) for cue in (cues.ACCESS, cues.PASSWORD, cues.LINK))


def _ends_line(passage: Passage, position: int) -> bool:
    return _LINE_END.match(passage.text, position + 1) is not None


def _starts_token(rest: str) -> bool:
    """Return whether an address that was cut short ends in something other than a word."""
    return re.search(r"=|/[^/]*[\dA-Z][^/]*\Z", rest[-40:]) is not None
