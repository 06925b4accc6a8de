"""Finding the one-time codes that a cue word points at or stands near.

A cue acts at a distance, but what speaks against a number must stand right beside it. So text
added elsewhere in a message can mask more, never less.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

from mailward.view.masking import cues
from mailward.view.masking.passage import Passage, Spans

_NEAR = 250
_BESIDE = 32

_TOKEN = re.compile(
    r"""(?<![A-Za-z\d_])(?:
        [A-Z\d](?:[ |]{1,3}[A-Z\d]\b){4,7}(?=[ |]*+\n)              # a character to a cell
      | \d(?:[ |\n]{1,5}\d(?!\d)){3,7}(?![A-Za-z\d]|[.,:/-]\d)       # a digit to a cell
      | \d++(?:\ \d++(?![A-Za-z]|[.,:/-]\d))++
      | [A-Za-z\d]++(?:(?:[-_]|(?<=\d)[.,:/](?=\d))[A-Za-z\d]++)*+ )""",
    re.VERBOSE,
)
_DIGITS = re.compile(r"\d{4,10}|\d{3}[ -]\d{3}|\d{4}[ -]\d{4}|\d\d \d\d \d\d|\d(?:[ |\n]+\d){3,7}")
_SIX_DIGITS = re.compile(r"(?<!\d)\d{3}[ -]?\d{3}(?!\d)")
_PREFIX = re.compile(r"(?:[A-Z]{1,2}|(?i:code|otp|pin))-(?=\d{5,8}\Z)")
_CHARACTERS = re.compile(r"[A-Za-z\d]{4,12}|[A-Za-z\d]{3,6}(?:-[A-Za-z\d]{3,6}){1,4}")
_YEAR = re.compile(r"(?:19|20)\d\d(?:[ -](?:19|20)\d\d|[01]\d[0-3]\d)?")
_WORD_AND_NUMBER = re.compile(
    r"(?i:[a-z]{0,3}[aeiou][a-z]*|sha|http|rfc|gmt|cve)-?\d+[A-Za-z]*"
    r"|\d+-?(?:[A-Za-z]{1,3}|[a-z]+|OFF)"
)
_UNPRONOUNCEABLE = re.compile(
    r"[b-df-hj-np-tv-xz]{5}|q[^u]|\A[^aeiouy]+\Z|[jx][jxzqkvw]|[kvwz][xzqj]"
)
_PLAIN_WORDS = re.compile(
    r"(?:IN)?VALID|EXPIRE[DS]|BELOW|REQUIRED|READY|HERE|NEVER|ONLY|PLEASE|ENTER|NOTE|TODO|HTTPS?"
    r"|HTML|SMTP|IMPORTANT|WARNING|BROKEN|WRONG|DONE|THIS|YOUR|CODE|VERIFY|SECURITY|LOGIN"
)

_MARKUP = r"[\s*_`\"'“”«»「」【】\[\]()>#|]"
_IS = r"(?:is|ist|lautet|est|es|è|é|är|er|on|to|je|adalah|là|это|هو|है|は|为|是|為|는|은|[:：=–—-])"
_LINKING = re.compile(rf"(?:{_MARKUP}|{_IS}|\bbelow\b|\bnow\b){{0,16}}")
_SAYS_IS = re.compile(rf"{_IS}|\n")
_IS_YOUR = re.compile(
    rf"{_MARKUP}{{0,5}}(?:[–—-] )?(?:(?:is|as|ist|est|es|è|é|är|er|to)"
    r" (?:your|the|dein|ihr|der|votre"
    r"|ton|le|tu|su|el|il|o|seu|je|uw|din|twój)|ваш|твой|是|为|は)[^\n.!?]{0,40}"
)
_PRESENTED_BEFORE = re.compile(
    rf"(?:(?<![a-z]){_IS}|[:：.!。\n]|\b(?:enter|use|type|input)|[\u3040-\u9fff]|\*\*){_MARKUP}*\Z"
)
_PRESENTED_AFTER = re.compile(r" [A-Z][a-z]")  # a snippet, which has lost its line breaks
_LINE_START = re.compile(rf"\n{_MARKUP}*\Z")
_LINE_END = re.compile(rf"(?:{_MARKUP}|\.)*?\n")
_SENTENCE_GOES_ON = re.compile(r"(?:[^.!?\n]|\.\d)*? (?:is|ist|lautet|est|es|è|é|är):? ")
_ENTER = re.compile(r"\b(?:enter|use|type) \**\Z")
_TO_SIGN_IN = re.compile(
    r"\** to (?:(?:finish|complete)(?: your)? )?"
    r"(?:verify|sign(?:ing)?[ -]?in|log(?:ging)?[ -]?in|authenticate|reset your|confirm)"
)

_CURRENCY = r"[$€£¥₹₽₩]|\b(?:usd|eur|gbp|chf|jpy|inr|cad|aud|sek|rs|kr)\b"
_GLUED_BEFORE = re.compile(rf"(?:(?:{_CURRENCY})\.? ?|[+#№@/\\=&]|\w\.|\d\) ?)\Z")
_GLUED_AFTER = re.compile(
    rf"[@%(/年円元원]|\.(?:com|org|net|pdf|py|js)\b| ?(?:{_CURRENCY})(?! ?\d)"
)
_LABEL_BEFORE = re.compile(
    r"(?:\b(?:order|invoice|receipt|ticket|case|ref|reference|tracking|parcel|shipment|booking"
    r"|reservation|transaction|customer|member|policy|claim|serial|model|item|sku|id|ending(?: in"
    r"| with)?|total|amount|price|balance|phone|tel|telephone|fax|call(?: us)?(?: at| on)?|mobile"
    r"|ext|zip|postcode|suite|box|room|flight|line|port|issue|bug|pr|commit|build|version|revision"
    r"|rfc|iso|error|status|copyright|promo|coupon|voucher|bestell\w*|rechnung\w*|kunden\w*|plz"
    r"|telefon|commande|facture|pedido|factura|ordine|заказ\w*|account(?= (?:n|#)))"
    r"(?: (?:number|no|nr|id|code|n°))?|©|〒|注文番号|订单号|주문번호)"
    r"(?:\.? is)?\.?[ :：#*|]{0,5}\n?[ #*]{0,3}\Z"
)
_IS_A_SENTENCE = re.compile(r"[a-z]{4}\.\s+\Z")
_UNIT_AFTER = re.compile(
    r" (?:lines|rows|files|tests|users|times|points|miles|items|bytes|[kmg]b|ms|seconds|dollars"
    r"|euros?|pounds|yen|руб)\b"
)
_OFFER_AFTER = re.compile(
    r"\W{1,4}(?:at (?:the )?checkout|(?:for|to get|and get|to save|and save) (?:an extra )?"
    r"(?:\W?\d+\W?(?: off|%)|free)|to save)"
)
_STREET_AFTER = re.compile(
    r",? (?:[\w.]+ ){0,3}"
    r"(?:St|Street|Ave|Avenue|Rd|Road|Blvd|Boulevard|Way|Drive|Parkway|Pkwy|Lane)\b"
)
_TOWN_BEFORE = re.compile(r"(?:\b(?!OTP|PIN)[A-Z]{2,3},?|, [A-Z][a-z]+(?: [A-Z][a-z]+)?(?: -)?) \Z")
_STREET_BEFORE = re.compile(r"(?:[^\W\d]\.? \d{1,3}[a-z]?(?:,? |,?\n)|[a-z], )\Z")


class Shape(Enum):
    DIGITS = auto()
    MIXED = auto()  # letters and digits, in no order that a person would choose
    LETTERS = auto()  # the same, without a digit
    WORDY = auto()  # could be a word, a year or a name like SAVE20
    CUT = auto()


def codes_in(passage: Passage) -> Iterator[str]:
    finder = _Finder(passage)
    says_access = passage.is_short and _SIX_DIGITS.search(passage.text) and passage.is_about_access
    if not (finder.cues or says_access or _TO_SIGN_IN.search(passage.lower)):
        return
    for token in _TOKEN.finditer(passage.text):
        for start, end in _candidates(token):
            code = passage.text[start:end]
            shape = shape_of(code) or (Shape.CUT if end in passage.cuts else None)
            if shape and finder.is_code(start, end, shape):
                yield " ".join(code.replace("|", " ").split())


def _candidates(token: re.Match[str]) -> Iterator[tuple[int, int]]:
    text = token[0]
    if " " in text and not _DIGITS.fullmatch(text) and not re.search("[A-Z]", text):
        # Not a grouped code, but one may stand next to another number. Phones start with 0.
        groups = list(re.finditer(r"\d+", text))
        if len(groups) == 2 and len(text) > 6 and len(groups[0][0]) != 5:
            yield from ((token.start() + g.start(), token.start() + g.end()) for g in groups)
            return
    prefix = _PREFIX.match(text) if "-" in text else None
    yield token.start() + (prefix.end() if prefix else 0), token.end()


def shape_of(code: str) -> Shape | None:
    """Return the token's shape, or None for what is no code in any context."""
    if code.isalpha() and (code.islower() or code.istitle()) and len(code) < 6:
        return None
    if _DIGITS.fullmatch(code):
        return Shape.WORDY if _YEAR.fullmatch(code) else Shape.DIGITS
    code = re.sub("[ |]", "", code)
    if not _CHARACTERS.fullmatch(code) or not re.search("[A-Za-z]", code):
        return None
    if re.search(r"\d", code):
        return Shape.WORDY if _WORD_AND_NUMBER.fullmatch(code) else Shape.MIXED
    groups = code.split("-")
    is_even = len(groups) > 1 and len(set(map(len, groups))) == 1
    if code.isupper():
        if any(map(_PLAIN_WORDS.fullmatch, groups)):
            return None
        return Shape.LETTERS if is_even or _UNPRONOUNCEABLE.search(code.lower()) else Shape.WORDY
    if any(map(_UNPRONOUNCEABLE.search, code.lower().split("-"))):
        return Shape.LETTERS if len(groups) > 2 else Shape.WORDY
    return Shape.WORDY if len(groups) > 3 or (is_even and len(groups) > 2) else None


def is_unpronounceable(word: str) -> bool:
    return _UNPRONOUNCEABLE.search(word) is not None


class _Finder:
    def __init__(self, passage: Passage) -> None:
        self._passage, self._text, self._lower = passage, passage.text, passage.lower
        self.cues = Spans(cue for cue in passage.find(cues.CODE).all if not self._is_other(*cue))
        self._one_time = {cue for cue in self.cues.all if self._is_one_time(*cue)}
        context = passage.find(cues.SIGNING_IN) if self.cues else Spans([])
        self._in_context = Spans(
            cue
            for cue in self.cues.all
            if cue in self._one_time
            or context.before(cue[0], _NEAR)
            or context.after(cue[0], _NEAR)
        )

    def is_code(self, start: int, end: int, shape: Shape) -> bool:
        code = self._text[start:end]
        if prefix := re.search(r"[A-Za-z]{1,4}-\Z", self._text[max(start - 5, 0) : start]):
            start -= len(prefix[0])
        before, after = self._lower[max(start - _BESIDE, 0) : start], self._lower[end : end + 48]
        is_short = len(code) < 6
        if (is_short and _UNIT_AFTER.match(after)) or _OFFER_AFTER.match(after):
            return False
        if self._is_named(start, end, shape, before, after):
            return True
        is_near = bool(
            self._follows_a_code_word(start, code)
            or self._is_in_a_sentence_on_access(start, end)
            or self._in_context.before(start, _NEAR)
            or self._in_context.after(end, _NEAR // 2)
            or (self._one_time and self._passage.starts.before(start, _NEAR))
        )
        if not (is_near or self._one_time) or self._is_something_else(start, end, before, after):
            return False
        is_alone = bool(_LINE_START.search(before) and _LINE_END.match(after))
        is_presented = is_near and bool(
            _PRESENTED_BEFORE.search(before) or _PRESENTED_AFTER.match(self._text, end)
        )
        match shape:
            case Shape.DIGITS:
                digits = sum(map(str.isdigit, code))
                return digits == 6 or (digits < 9 and (is_alone or is_presented))
            case Shape.MIXED:
                return is_alone or (is_presented and not is_short)
            case Shape.LETTERS:
                return is_near and (is_alone or (is_presented and not is_short))
            case Shape.WORDY:
                is_announced = re.search(rf"[:：]{_MARKUP}*\Z", before) is not None
                has_digit = re.search(r"\d", code) is not None
                is_below_cue = self._in_context.before(start, _NEAR // 2) is not None
                return is_alone and is_below_cue and (is_announced or has_digit)
            case Shape.CUT:
                return is_presented and re.fullmatch(r"[\dA-Z -]*\d[\dA-Z -]*", code) is not None

    def _is_in_a_sentence_on_access(self, start: int, end: int) -> bool:
        """Return whether six digits stand in a sentence like "use 482913 to sign in"."""
        if not (self._passage.is_short and _SIX_DIGITS.fullmatch(self._text, start, end)):
            return False
        before = re.split(r"[\n.!?。]", self._lower[max(start - 60, 0) : start])[-1]
        after = re.split(r"[\n.!?。]", self._lower[end : end + 60])[0]
        return cues.ACCESS.search(f"{before} {after}") is not None

    def _follows_a_code_word(self, start: int, code: str) -> bool:
        """Return whether six digits follow a weak cue, as in "the code for … is"."""
        cue = self.cues.before(start, 2 * _BESIDE) if re.fullmatch(r"\d{6}", code) else None
        return cue is not None and bool(
            self._lower.endswith(("your ", "following ", "this "), 0, cue[0])
            or self._lower.endswith((": ", "：", " : "), 0, start)
            or _SENTENCE_GOES_ON.fullmatch(self._lower, cue[1], start)
        )

    def _is_named(self, start: int, end: int, shape: Shape, before: str, after: str) -> bool:
        """Return whether a cue points straight at it: "your code is X", "X is your code"."""
        if _GLUED_AFTER.match(after) and not (after[0] == " " and end - start == 6):
            return False
        if shape is Shape.DIGITS and _ENTER.search(before) and _TO_SIGN_IN.match(after):
            return True
        cue = self.cues.before(start, _BESIDE)
        if cue and cue[1] > start:  # as in "OTP-482913"
            return cue[0] == start and shape is Shape.DIGITS
        if cue and _LINKING.fullmatch(self._lower, cue[1], start):
            says_is = _SAYS_IS.search(self._lower, cue[1], start) is not None
        else:
            cue, says_is = self.cues.after(end, 60), True
            if not cue or not _IS_YOUR.fullmatch(self._lower, end, cue[0]):
                return False
        code, lead = self._text[start:end], self._lower[max(cue[0] - 24, 0) : cue[0]]
        is_sure = cue in self._one_time
        is_likely = is_sure or self._in_context.before(cue[1], 0) == cue
        is_yours = says_is and lead.endswith("your ")
        match shape:
            case Shape.DIGITS:
                return True
            case Shape.MIXED | Shape.LETTERS:
                return is_likely or is_yours or (says_is and ("-" in code or code.islower()))
            case Shape.WORDY:
                has_digit = re.search(r"\d", code) is not None
                return says_is and (is_sure or (is_yours and (is_likely or has_digit)))
            case Shape.CUT:
                return says_is and (is_likely or is_yours) and code == code.upper()

    def _is_something_else(self, start: int, end: int, before: str, after: str) -> bool:
        if _GLUED_BEFORE.search(before) or _GLUED_AFTER.match(after):
            return True
        if _LABEL_BEFORE.search(before) and not _IS_A_SENTENCE.search(before):
            return True
        label = before.rstrip(" \n").rpartition("\n")[2]
        if cues.OTHER_NUMBER.search(label) and not cues.CODE.search(label):
            return not cues.SENTENCE_END.search(label.rstrip(":：")) and len(label) < _BESIDE - 2
        code = self._lower[start:end]
        if self._is_label_of_other_code(start, len(before)):
            return True
        if re.match(r"(?:inv|ord|ref|po|sku)-?\d", code):
            return True
        written_before = self._text[max(start - _BESIDE, 0) : start]
        return code.isdigit() and bool(
            _TOWN_BEFORE.search(written_before)
            or (len(code) < 6 and _STREET_AFTER.match(self._text, end, end + 60))
            or (
                len(code) < 6
                and _STREET_BEFORE.search(written_before)
                and _PRESENTED_AFTER.match(self._text, end)
            )
        )

    def _is_label_of_other_code(self, start: int, reach: int) -> bool:
        """Return whether it has a label like "promo code:" or "code postal"."""
        for cue in cues.CODE.finditer(self._lower, start - reach, start):
            kind = cues.OTHER_KIND_AFTER.match(self._lower, cue.end())
            rest = self._lower[kind.end() if kind else cue.end() : start]
            rest = re.sub(r"\A\w*", "", rest) if kind else rest
            if self._is_other(*cue.span()) and _LINKING.fullmatch(rest):
                return True
        return False

    def _is_other(self, start: int, end: int) -> bool:
        return cues.is_other_kind(self._lower, start, end)

    def _is_one_time(self, start: int, end: int) -> bool:
        """Return whether the cue, the word or two before it, or the few after it, say so."""
        before = re.split(r"[\n.!?]", self._lower[max(start - 20, 0) : start])[-1]
        after = re.split(r"[\n.!?:]", self._lower[end : end + 22])[0]
        return cues.ONE_TIME.search(before + self._lower[start:end] + after) is not None
