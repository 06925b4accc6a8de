"""Finding links that sign in, reset a password or confirm an address."""

import re
from collections.abc import Iterator

from mailward.mail.urls import bare_url_spans
from mailward.view.masking import cues
from mailward.view.masking.hiding import canonical_url
from mailward.view.masking.passage import Passage

_NEAR = 300

_ORIGIN = re.compile(r"[^/?#]*")
_CAMPAIGN = re.compile(r"[?&](?:utm_\w+|mc_[ce]id|[fg]b?clid|ref|trk\w*|lang|locale|hl)=[^&#]*")
_PURPOSE = re.compile(
    r"reset|passw(?:or)?d|magic[-_]?(?:link|token)|verif(?:y|ication)|oobcode|activat(?:e|ion)"
    r"|(?<![a-z])(?:magic|log[-_]?[io]n|sign[-_]?in|recover|recovery|confirm|unlock|otp"
    r"|one[-_]?time|confirm[-_]?(?:e?mail|account))(?![a-z])"
)
_LOOSE_PURPOSE = re.compile(r"auth(?!or)|confirmation|sso|session|callback|validat|sign[-_]?up")
_PUBLIC_PATH = re.compile(
    r"/(?:commits?|blob|tree|pull|issues|compare|wiki|blog|docs|help|articles?|questions|orders?"
    r"|products?|unsubscribe)(?:/|\Z)"
)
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
    r"(?:unsubscribe|preferences|privacy|terms|help|support|contact|faq|learn more|in browser"
    r"|track|order|invoice|receipt|abbestellen|désabonner|datenschutz|impressum)[^\n.\x01]{0,20}\n?\Z"
)


def secret_links_in(passage: Passage) -> Iterator[str]:
    """Each link, and the value of its token, which may stand in the text by itself too."""
    labels: set[int] = set()  # where a secret address ends
    for end, url, values in _bare_links(passage):
        labels.add(end)
        yield from _with_values(f"https://{url}", values)
    if not passage.urls:
        return
    link_cues = passage.find(cues.LINK)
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
        is_harmless = _is_harmless(lead, rest)
        if (
            _says_purpose(url, rest, bool(values))
            or (position - 2 in labels and before.endswith("]("))
            or (label and cues.LINK.search(label[1]))
            or ((is_near_cue or _is_introduced(passage, position, lead)) and not is_harmless)
            or (is_near_cue and values and "unsubscribe" not in f"{lead} {rest}")
        ):
            labels.add(position + 1)
            yield from _with_values(written, values)


def _bare_links(passage: Passage) -> Iterator[tuple[int, str, list[str]]]:
    """Paths, packages and signatures look like these too, so more is asked of them."""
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


def _starts_token(rest: str) -> bool:
    """Whether an address that was cut short ends in something other than a word."""
    return re.search(r"=|/[^/]*[\dA-Z][^/]*\Z", rest[-40:]) is not None
