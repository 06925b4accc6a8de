"""Finding passwords and API keys."""

import re
from collections.abc import Iterator

from mailward.view.masking import cues
from mailward.view.masking.codes import is_unpronounceable
from mailward.view.masking.passage import Passage

# Issuers mark their keys, so that scanners can find them.
_MARKED_KEY = re.compile(
    r"""(?<![\w/=.-])(?:
        (?:[sr]k_(?:live|test)_|sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xkeysib-|whsec_|npm_|hf_
          |pypi-|shp(?:at|ss)_|dop_v1_|key-|AIza|GOCSPX-)(?=[\w-]{0,80}\d|[\w-]{0,80}[A-Z])[\w-]{16,500}+
      | A[KS]IA[A-Z\d]{16}(?!\w)
      | (?:SG\.|eyJ)[\w-]{10,2000}+(?:\.[\w-]{10,2000}+){1,2}
    )""",
    re.VERBOSE | re.ASCII,
)
_FRAME = r"""[ *`"'“”„«»「」【】>#|]{0,8}+"""
_IS = (
    r" (?:is|ist|lautet|est|es|è|é|är|er|on|to|je|это|will be)(?: now)?(?= (?!below|as ))"
    r"|[は为是為는은]"
)
# From the end of a cue to its value: a few words and a colon, "is", a space or the end of the line.
_VALUE = re.compile(
    rf"(?:(?P<words>[^\n:：.!?\0\1]{{0,60}}?)(?:[:：=]|(?P<verb>{_IS}))[:： ]*+|\w{{0,8}} \|"
    r"| (?=[!-~]{0,40}\d)(?=[!-~]{0,40}[A-Za-z])(?=[!-~]{8})"
    rf"|(?P<sentence>[^\n\0\1]{{0,120}}+)(?=\n))"
    rf"{_FRAME}\n?{_FRAME}(?P<value>[!-~]{{4,500}}+)(?![^\W\u2e80-\uffff])(?P<last>{_FRAME}\n)?"
)
_NO_VALUE = re.compile(
    r"[\w.+-]+@[\w-]+\.[a-z.]{2,}|www\..*|[\[<({$%/~-].*|[^A-Za-z\d]*|\d{1,4}(?:[:/.-]\d{1,4})+\w?"
    r"|[\w.-]+\.(?:com|org|net|pdf|txt)|.*[:(]|[Xx*]+|.*\]\(.*"
)
_PLAIN = re.compile(
    r"[A-Z]?[a-z]+(?:[-'/][A-Za-z][a-z]*){0,2}|[A-Z]+|(?:[A-Z][a-z]{2,}){2}|\d{1,5}"
)
_NOT_GIVEN = re.compile(
    r"none|same|unchanged|hidden|required|optional|reset|changed|your|yours|password|null|true|false"
)


def credentials_in(passage: Passage) -> Iterator[str]:
    yield from _MARKED_KEY.findall(passage.text)
    for cue in (cues.PASSWORD, cues.KEY):
        for start, end in passage.find(cue).all:
            found = _VALUE.match(passage.text, end)
            if not found or cues.is_other_kind(passage.lower, start, end):
                continue
            value = found["value"].rstrip("*`\"'|")
            bare = value.rstrip(".,;)")
            if _NO_VALUE.fullmatch(bare) or len(bare) < 4:
                continue
            if _is_key(bare) if cue is cues.KEY else _is_password(bare, found):
                yield bare


def _is_key(value: str) -> bool:
    return len(value) >= 16 and bool(re.search(r"\d|[a-z][A-Z]{2}", value))


def _is_password(value: str, found: re.Match[str]) -> bool:
    words, is_plain = found["words"] or "", bool(_PLAIN.fullmatch(value.rstrip("!?")))
    if cues.OTHER_NUMBER.search(words.lower()) or cues.USER_NAME.search(words.lower()):
        return False
    if found["sentence"] is not None:
        return bool(found["last"]) and len(value) >= 8 and not is_plain and not value.isdigit()
    if is_plain and len(value) >= 8 and value.islower() and is_unpronounceable(value):
        return bool(found["last"])
    if is_plain:  # only a form's "Password: sunshine" says that a word is one
        is_labelled = not found["verb"] and len(words) < 4 and "\n" not in found[0].rstrip("\n")
        return is_labelled and bool(found["last"]) and not _NOT_GIVEN.fullmatch(value.lower())
    return len(value) >= 6
