"""Finding codes by their shape and by standing alone, in any language.

Mail that delivers a code is short, and gives the code a line of its own. The less a word could be
anything but a code, the less the words around it have to say.
"""

import re
from collections.abc import Iterator

from mailward.view.masking import cues
from mailward.view.masking.codes import Shape, is_unpronounceable, shape_of
from mailward.view.masking.passage import Passage

_ANNOUNCEMENT = 320  # characters above a code in which a cue counts
_LONGEST_HEADING = 40
_MAX_LINES = 2_000
_FRAME = r"""[ *_`"'“”„«»「」【】\[\]()>#|]{0,8}+"""
# A line, or the end of one after a colon.
_SET_APART = re.compile(
    rf"(?:\n{_FRAME}(?:[-•] |\d\d?[.)] )?|(?P<colon>[:：])){_FRAME}"
    rf"(?P<code>[^\W_](?:[^\W_]|[ -](?=[^\W_])|(?<=\w)_(?=[^\W_])){{3,99}}+){_FRAME}\.?(?=\n)",
    re.ASCII,
)
_GROUPS = re.compile(r"([A-Z\d]{3,5})(?:-[A-Z\d]{3,5}){1,3}")
_SIX_TO_EIGHT_DIGITS = re.compile(r"\d{6,8}|\d{3}[ -]\d{3}")
_DATE = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d")
_WORD = re.compile(r"[a-z]{6,12}|[A-Z]{5,12}|[A-Za-z]*[a-z][A-Z][A-Za-z]*[a-z][A-Z][A-Za-z]*")
_PASSPHRASE = re.compile(r"[a-z]{2,12}(?:[ -][a-z]{2,12}){2,11}|[A-Z][a-z]+(?:-[A-Z][a-z]+){2,7}")
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w-]{6,}|[A-Za-z]{16,}|\d{9,12}|\d{3}(?:[ -]\d{3}){2}")
# As a password is made, and no order number: small letters, with digits among them, and not hex.
_GENERATED = re.compile(r".*\d[A-Za-z].*")
_LETTERS_AND_DIGITS = re.compile(r"(?=.*[g-z])[A-Za-z\d]{8,20}")
_NO_CODE = re.compile(
    r"\b(?:thanks?|cheers|regards|sincerely|team|support|the|you|your|and|this|with|from|here"
    r"|below|hello|verify|confirm|continue|login|important|warning|unsubscribe|security|minutes?)\b"
)
_NUMBERED = re.compile(r"[A-Z]{2,5}-?\d{3,}(?:-\d+)*")

_OFFER = re.compile(r"(?:[A-Z]{0,3}[AEIOU]){2,}[A-Z]{0,3}\d[05]")
# In a sentence: "Your sign-in code is oktameya."
_STATED = re.compile(
    r"(?:code|password|passphrase) is:? (?P<code>[a-z]{6,12}|[a-z]{3,12}(?:[ -][a-z]{3,12}){2,7})"
    r"(?=\.? ?\n|\. [A-Z])"
)
_PREDICATE = re.compile(
    r"(?:ed|ing|ive|[ai]ble|ly)\b|\b(?:not|now|still|too|very|for|only|(?:in)?valid|(?:in)?correct"
    r"|broken|secret|secure|strong|unique|private|temporary|different|personal)(?![\w-])"
)


def codes_standing_alone(passage: Passage) -> Iterator[str]:
    for stated in _STATED.finditer(passage.text):
        kind = passage.lower[max(stated.start() - 16, 0) : stated.start()]
        is_one_time = cues.ONE_TIME.search(kind) or kind.endswith(("new ", "initial "))
        if is_one_time and not (_NO_CODE.search(code := stated["code"]) or _PREDICATE.search(code)):
            yield code
    last_end, last_length = -9, 0
    for number, line in enumerate(_SET_APART.finditer(passage.text)):
        if number > _MAX_LINES:
            return
        code = line["code"]
        continues_a_list = line.start() - last_end < 2 and len(code) == last_length
        if (continues_a_list and _has_a_shape(code)) or _is_code(passage, line):
            last_end, last_length = line.end(), len(code)
            yield code


def _has_a_shape(code: str) -> bool:
    return bool(shape_of(code) or _TOKEN.fullmatch(code))


def _is_code(passage: Passage, line: re.Match[str]) -> bool:
    code, start = line["code"], line.start("code")
    if _is_generated_password(passage, line):
        return True
    is_wordy = bool(_WORD.fullmatch(code) or _PASSPHRASE.fullmatch(code))
    if not (is_wordy or _has_a_shape(code)) or _DATE.fullmatch(code) or _OFFER.fullmatch(code):
        return False
    if is_wordy and not (passage.names_a_code or _GROUPS.fullmatch(code)):
        return False
    above = passage.lower[max(start - _ANNOUNCEMENT, 0) : start].rpartition("\0")[2]
    lead = above.rstrip(" \n*_`>#|[(-").rpartition("\n")[2]
    is_announced = passage.names_a_code and any(map(_announces_a_code, (above, passage.subject)))
    says_access = passage.is_about_access and (
        (passage.is_short and not cues.OTHER_NUMBER.search(passage.subject))
        or any(cue.search(above) for cue in (cues.ACCESS, cues.PASSWORD))
    )
    if labels := list(cues.OTHER_NUMBER.finditer(lead[-60:])):
        names_code = _announces_a_code(lead[-80:]) and labels[-1].end() < len(lead[-60:]) - 2
        if not (says_access and names_code):
            return False
    last_cue = [cue.span() for cue in cues.CODE.finditer(above, max(len(above) - 40, 0))][-1:]
    if last_cue and cues.is_other_kind(above, *last_cue[0]):
        return False
    is_about_access = is_announced and says_access
    if is_wordy and not _GROUPS.fullmatch(code):
        # A word of the language may stand alone too, but not right below a sentence about a code.
        if line["colon"] and not _announces_a_code(lead):
            return False
        is_heading = len(lead) < _LONGEST_HEADING and _announces_a_code(lead)
        follows_a_sentence = is_heading or cues.SENTENCE_END.search(lead)
        goes_on = re.match(r"\n[a-z]+ ", passage.text[line.end() : line.end() + 20])
        is_prose = _NO_CODE.search(code.lower()) or goes_on
        is_last = passage.text.startswith("\n\0", line.end())  # as a person's name may be
        is_meant = is_about_access or (is_announced and passage.is_short and not is_last)
        return bool(is_meant and follows_a_sentence and not is_prose)
    if is_about_access and (not line["colon"] or _announces_a_code(lead)):
        return not re.fullmatch(r"(?:19|20)\d\d|0\d{8,}", code)
    if cues.OTHER_NUMBER.search(passage.subject) and not says_access:
        return False
    if is_announced and passage.is_short and not line["colon"] and _is_random(code):
        return True
    if not passage.is_short or not _could_only_be_a_code(code):
        return False
    if line["colon"] or len(lead) < 16:  # it has a label, which may be any language's "Order"
        return bool(
            (is_announced and (not line["colon"] or _announces_a_code(passage.subject)))
            or (passage.is_about_access and len(lead) > 30)
            or (_GROUPS.fullmatch(code) and not re.search(r"\d", code) and not line["colon"])
        )
    return says_access or not cues.MONEY.search(passage.lower)


def _is_generated_password(passage: Passage, line: re.Match[str]) -> bool:
    """Return whether it is labelled and made like a password, in a language without cues."""
    code, start = line["code"], line.start("code")
    lead = passage.lower[max(start - 60, 0) : start].rstrip(" \n*_`").rpartition("\n")[2]
    return bool(
        passage.is_short
        and lead.endswith((":", "："))
        and (_GENERATED.fullmatch(code) or (code.islower() and is_unpronounceable(code)))
        and _LETTERS_AND_DIGITS.fullmatch(code)
        and not (cues.OTHER_NUMBER.search(lead) or cues.USER_NAME.search(lead))
        and passage.is_in_an_unknown_language
        and not cues.MONEY.search(passage.lower)
    )


def _is_random(code: str) -> bool:
    return shape_of(code) in {Shape.MIXED, Shape.LETTERS} or (
        code.isupper() and len(code) in {6, 8}
    )


def _could_only_be_a_code(code: str) -> bool:
    if _SIX_TO_EIGHT_DIGITS.fullmatch(code):
        return True
    if _NUMBERED.fullmatch(code) or len(code) < 6 or not code.isupper():
        return False
    if _GROUPS.fullmatch(code):
        return len(set(map(len, code.split("-")))) == 1 and shape_of(code) is not None
    return shape_of(code) in {Shape.MIXED, Shape.LETTERS} and code.isalnum() and len(code) <= 8


def _announces_a_code(text: str) -> bool:
    return any(
        not cues.is_other_kind(text, *cue.span())
        for pattern in (cues.CODE, cues.PASSPHRASE)
        for cue in pattern.finditer(text)
    )
