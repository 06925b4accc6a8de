"""Cutting quoted history from a reply. Where in doubt, the text stays.

Each line is looked at a fixed number of times, and long lines are matched against nothing.
"""

import re
from typing import NamedTuple

from mailward.mail.mime.headers import subject_of
from mailward.mail.reading import quote_marks as marks
from mailward.mail.types import Headers

MAX_LINES = 50_000  # history is looked for in this many

_LONGEST_MARK = 400
_LONG_QUOTE = 1_500
_SHORT_QUOTE = 300
_QUOTE_PREFIX = re.compile(r"(?: {0,2}>)++")
_QUOTED_LINE = re.compile(r"\n {0,2}>")
_MAIL_LINK = re.compile(r"\[([^\[\]]*+)\]\(mailto:([^()]*+)\)")
_MID_SENTENCE = re.compile(r"\w [a-z]++\Z")
_NAME_WROTE = re.compile(r"(?:[^\sa-z]\S*+ ){1,4}(?:h?a )?[^\s:]++\s?:")


class _Line(NamedTuple):
    depth: int
    text: str  # without quote marks


def cut_history(text: str, headers: Headers) -> str:
    """`text` less the earlier messages that it repeats."""
    subject = _without_tags(subject_of(headers))
    is_threaded = headers.get("In-Reply-To") or headers.get("References")
    is_reply = bool(is_threaded or marks.REPLY_PREFIX.match(subject))
    if marks.FORWARD_PREFIX.match(subject) or not (is_reply or _QUOTED_LINE.search(text)):
        return text
    written = text.split("\n", MAX_LINES)
    body = _Body([_split(line) for line in written], subject, is_reply)
    start, end = body.history()
    if start == end or (end > MAX_LINES and not body.ends_in_history(written[-1])):
        return text
    above, below = "\n".join(written[:start]).rstrip(), "\n".join(written[end:]).strip("\n")
    if not above.strip() or marks.ANSWERS_INSIDE.search(body.own_words(start)):
        return text
    return f"{above}\n\n{below}" if below else above


def _split(line: str) -> _Line:
    prefix = _QUOTE_PREFIX.match(line)
    if not prefix or line.startswith(">From "):  # an mbox file's escape
        return _Line(0, line.strip())
    return _Line(prefix[0].count(">"), line[prefix.end() :].strip())


def _without_tags(subject: str) -> str:
    return marks.SUBJECT_TAGS.sub("", subject[:_LONGEST_MARK].strip(), count=1)


def _topic(subject: str) -> str:
    """Its letters and digits, without what replying and forwarding put in front."""
    subject = _without_tags(subject.strip("* "))
    while prefix := marks.REPLY_PREFIX.match(subject) or marks.FORWARD_PREFIX.match(subject):
        subject = _without_tags(subject[prefix.end() :])
    return "".join(filter(str.isalnum, subject.casefold()))


class _Body:
    def __init__(self, lines: list[_Line], subject: str, is_reply: bool) -> None:
        self._lines = lines
        self._subject = subject
        self._says_reply = marks.REPLY_PREFIX.match(subject) is not None
        self._is_reply = is_reply

    def history(self) -> tuple[int, int]:
        """The range of lines to cut, which may be empty."""
        index, has_quoted = 0, False
        while index < len(self._lines):
            depth, text = self._lines[index]
            if not depth and _matches(marks.FORWARD_MARKER, text):
                break
            if depth:
                end = self._end_of_quote(index)
                start = self._start_of_quote(index, end, has_quoted)
                if start is not None and self._is_top_posted(start, end, has_quoted):
                    return self._above_rules(start), end
                if self._opens_with_forward(index, end):
                    break
                index, has_quoted = end, True
                continue
            if text and (start := self._start_of_unmarked_history(index)) is not None:
                if self._is_pasted(index):
                    break
                return self._above_rules(start), len(self._lines)
            index += 1
        return 0, 0

    def own_words(self, end: int) -> str:
        return "\n".join(text for depth, text in self._lines[:end] if not depth)[:5_000]

    def ends_in_history(self, unread_rest: str) -> bool:
        """Whether the lines past the limit hold no answer below a marked quote."""
        return not self._lines[-1].depth or not re.search(r"\n[^>\n]", unread_rest)

    def _end_of_quote(self, index: int) -> int:
        while index < len(self._lines) and (self._lines[index].depth or not self._text(index)):
            index += 1
        return index

    def _start_of_quote(self, first: int, end: int, has_quoted: bool) -> int | None:
        """Where the history starts, with its attribution. None for a citation."""
        if self._opens_with_forward(first, len(self._lines)):
            return None
        before = self._previous_filled(first)
        if before is not None and (start := self._attribution_ending_at(before)) is not None:
            return start
        opening = range(first, min(first + 4, len(self._lines)))
        if any(self._attribution_ending_at(index) is not None for index in opening):
            return first
        lead = "" if before is None else self._text(before)[-_LONGEST_MARK:]
        is_introduced = lead.endswith((":", "：")) or (
            not has_quoted and _MID_SENTENCE.search(lead) and self._size(first, end) < _SHORT_QUOTE
        )
        is_code_prompt = self._lines[first].depth > 1  # as in ">>> import this"
        return first if self._is_reply and not (is_introduced or is_code_prompt) else None

    def _is_top_posted(self, start: int, end: int, has_quoted: bool) -> bool:
        """Whether what follows the quote, if anything, makes sense without it."""
        if end == len(self._lines):
            return True
        rest = self._lines[end : end + 60]
        if end + 60 < len(self._lines) or any(line.depth for line in rest):
            return False
        if has_quoted:  # among inline answers, only a signature's mark is sure not to be one
            return rest[0].text == "--"
        is_footer = marks.FOOTER_START.match(rest[0].text) is not None
        return is_footer or (self._size(0, start) > 40 and self._size(start, end) > _LONG_QUOTE)

    def _size(self, start: int, end: int) -> int:
        return sum(len(line.text) for line in self._lines[start:end])

    def _opens_with_forward(self, first: int, end: int) -> bool:
        texts = [line.text for line in self._lines[first : min(first + 3, end)] if line.text]
        before = self._previous_filled(first)
        is_attributed = before is not None and self._attribution_ending_at(before) is not None
        return not is_attributed and bool(texts) and _matches(marks.FORWARD_MARKER, texts[0])

    def _start_of_unmarked_history(self, index: int) -> int | None:
        """Outlook and others put the earlier message below a heading, without quote marks."""
        if not self._is_reply:
            return None
        text = self._text(index)
        after = self._next_filled(index)
        if after is None:
            return None
        is_heading = _matches(marks.ORIGINAL_MARKER, text)
        if is_heading or _matches(marks.REPLY_ABOVE_MARKER, text):
            is_marked_below = any(line.depth for line in self._lines[index : after + 3])
            is_ours = self._says_reply or self._repeats_subject(after) or not is_heading
            return index if is_ours and not is_marked_below else None
        if self._is_header_block(index):
            return index if self._says_reply or self._repeats_subject(index) else None
        if any(line.depth or line.text[:2] == "> " for line in self._lines[index : after + 1]):
            return None
        return self._attribution_ending_at(index, needs_detail=True)

    def _header_block(self, index: int) -> dict[str, str]:
        fields: dict[str, str] = {}
        misses = 0
        for line in self._lines[index : index + 16]:
            if field := marks.HEADER_FIELD.match(line.text):
                fields.setdefault(field.lastgroup or "", line.text[field.end() :][:_LONGEST_MARK])
                misses = 0
            elif not fields or (misses := misses + 1) > 2:
                break
        return fields

    def _is_header_block(self, index: int) -> bool:
        """Tickets and timetables also say From, To and Date, but hold no address or subject."""
        if not marks.HEADER_FIELD.match(self._text(index)):
            return False
        fields = self._header_block(index)
        if "from" not in fields or len(fields) < 3:
            return False
        return "subject" in fields or marks.ADDRESS.search(fields["from"]) is not None

    def _repeats_subject(self, index: int) -> bool:
        """Outlook threads a forward like a reply, so only the subject can tell them apart."""
        quoted = self._header_block(index).get("subject", "").strip("* ")
        topic = marks.REPLY_PREFIX.sub("", _without_tags(quoted), count=1)
        return bool(topic) and topic == self._subject

    def _is_pasted(self, heading: int) -> bool:
        """Another message in a reply: its subject differs, and the writer says that it follows."""
        block = self._header_block(heading) or self._header_block(self._next_filled(heading) or 0)
        theirs, ours = _topic(block.get("subject", "")), _topic(self._subject)
        differs = theirs not in ours and ours not in theirs
        return differs and marks.PASSING_ON.search(self.own_words(heading)) is not None

    def _attribution_ending_at(self, last: int, *, needs_detail: bool = False) -> int | None:
        """The first line of an "On Monday, Ann wrote:", which may be wrapped over three."""
        text = self._text(last)
        if len(text) > _LONGEST_MARK or not text:
            return None
        ends_open = text.rstrip("-* ").endswith((":", "："))
        if not ends_open and not (text.endswith(("---", "wrote")) and marks.WROTE.search(text)):
            return last if _matches(marks.ORIGINAL_MARKER, text) and not needs_detail else None
        first = last if marks.DATE.search(text) else self._wrapped_start(last)
        whole = " ".join(self._text(index) for index in range(first, last + 1))
        whole = _MAIL_LINK.sub(r"\1 <\2>", whole)
        verb, address = bool(marks.WROTE.search(whole)), bool(marks.ADDRESS.search(whole))
        date, time = bool(marks.DATE.search(whole)), bool(marks.TIME.search(whole))
        starts_right = bool(marks.ATTRIBUTION_START.match(whole))
        if verb and starts_right and (date or time) and (address or (date and time)):
            return first
        if address and date and (verb or starts_right) and (verb or whole.endswith(">:")):
            return first
        if needs_detail:
            return None
        if (date and time and (verb or address)) or (verb and address):
            return first
        is_likely = verb and ((starts_right and (date or time)) or _NAME_WROTE.fullmatch(whole))
        return first if self._is_reply and is_likely else None

    def _wrapped_start(self, last: int) -> int:
        for first in (last - 1, last - 2):
            text = self._text(first) if first >= 0 else ""
            if not 0 < len(text) <= _LONGEST_MARK or text.endswith(("!", "?")):
                break
            if self._lines[first].depth != self._lines[last].depth:
                break
            if marks.ATTRIBUTION_START.match(text) and marks.DATE.search(text):
                is_stamped = marks.TIME.search(text) or marks.ADDRESS.search(text) or "<" in text
                return first if is_stamped and not text.endswith(".") else last
        return last

    def _above_rules(self, start: int) -> int:
        """A dividing line above the history goes with it."""
        while (before := self._previous_filled(start)) is not None:
            text = self._text(before)
            if not (_matches(marks.RULE, text) or _matches(marks.ORIGINAL_MARKER, text)):
                break
            start = before
        return start

    def _text(self, index: int) -> str:
        return self._lines[index].text

    def _previous_filled(self, index: int) -> int | None:
        return next((i for i in range(index - 1, max(index - 5, -1), -1) if self._text(i)), None)

    def _next_filled(self, index: int) -> int | None:
        following = range(index + 1, min(index + 6, len(self._lines)))
        return next((i for i in following if self._text(i)), None)


def _matches(mark: re.Pattern[str], text: str) -> bool:
    return len(text) <= _LONGEST_MARK and mark.fullmatch(text) is not None
