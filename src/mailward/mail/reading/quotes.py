"""Finding quoted history by its layout, and cutting it. Where in doubt, the text stays.

Each line is looked at a fixed number of times, and long lines are matched against nothing.
"""

import re

from mailward.mail.mime.headers import subject_of
from mailward.mail.reading import quote_marks as marks
from mailward.mail.reading.quote_lines import MAX_LINES, Line, lines_of, mark_quote_at
from mailward.mail.types import Headers

_LONGEST_MARK = 400
_LONG_QUOTE = 1_500
_SHORT_QUOTE = 300
_QUOTED_LINE = re.compile(r"\n {0,2}>")
_MAIL_LINK = re.compile(r"\[([^\[\]]*+)\]\(mailto:([^()]*+)\)")
_MID_SENTENCE = re.compile(r"\w [a-z]++\Z")
_ENDS_SENTENCE = re.compile(r"(?:[^\W\d]{5}\.|[!?:])\Z")
_SENTENCE = re.compile(r"[.?!。？！]\Z|(?:\w+ ){6}")
_YEAR_THEN_NAME = re.compile(r"\A\w+ \w+, .{4,24}20\d\d, \S")
_REPORTED_SPEECH = re.compile(r" (?:said|says|a dit) ?:\Z")
_ADDRESS_WROTE = re.compile(r"(?:[^\sa-z]\S*+ ){1,4}<[^\s<>]++> \w++:")
_MARKERS = marks.ORIGINAL_MARKER, marks.REPLY_ABOVE_MARKER
_NAME_WROTE = re.compile(r"(?:[^\sa-z]\S*+ ){1,4}(?:h?a )?[^\s:]++\s?:")


def cut_history(text: str, headers: Headers) -> str:
    """Return `text` less the earlier messages that its layout marks as history."""
    layout = _layout_of(text, headers)
    if layout is None:
        return text
    start, end = layout.history()
    written = [line.written for line in layout.lines]
    above, below = "\n".join(written[:start]).rstrip(), "\n".join(written[end:]).strip("\n")
    if start == end or not above.strip() or marks.ANSWERS_INSIDE.search(layout.own_words(start)):
        return text
    return f"{above}\n\n{below}" if below else above


def has_unmarked_history(text: str, headers: Headers) -> bool:
    """Return whether its history has no quote marks, so that new text could hide in it."""
    layout = _layout_of(text, headers)
    return layout is not None and layout.start_of_unmarked() is not None


def without_reply_prefix(subject: str) -> str:
    while prefix := marks.REPLY_PREFIX.match(subject):
        subject = subject[prefix.end() :]
    return subject


def _layout_of(text: str, headers: Headers) -> "Layout | None":
    """Return the layout, or None for a message that has no history to cut."""
    subject = _without_tags(subject_of(headers))
    is_threaded = bool(headers.get("In-Reply-To") or headers.get("References"))
    if not (is_threaded or marks.REPLY_PREFIX.match(subject) or _QUOTED_LINE.search(text)):
        return None
    layout = Layout(lines_of(text), subject, is_threaded)
    return None if layout.is_forward else layout


def _without_tags(subject: str) -> str:
    return marks.SUBJECT_TAGS.sub("", subject[:_LONGEST_MARK].strip(), count=1)


def _topic(subject: str) -> str:
    """Return the subject's letters and digits, without reply and forward prefixes."""
    subject = _without_tags(subject.strip("* "))
    while prefix := marks.REPLY_PREFIX.match(subject) or marks.FORWARD_PREFIX.match(subject):
        subject = _without_tags(subject[prefix.end() :])
    return "".join(filter(str.isalnum, subject.casefold()))


class Layout:
    """Where the quotes of one body are, and the headings that introduce them."""

    def __init__(self, lines: list[Line], subject: str, is_threaded: bool) -> None:
        self.lines = lines
        self._subject = subject = _without_tags(subject)
        self.is_forward = marks.FORWARD_PREFIX.match(subject) is not None
        self._says_reply = marks.REPLY_PREFIX.match(subject) is not None
        self._is_reply = is_threaded or self._says_reply
        self._mark_unusual_quote()

    def history(self) -> tuple[int, int]:
        """Return the range of lines to cut, which may be empty."""
        start, end = self._history()
        last = self.lines[-1]
        if end > MAX_LINES and last.depth and re.search(r"\n[^>\n]", last.written):
            return 0, 0  # an answer lies past the limit
        return start, end

    def end_of_own_message(self) -> int:
        """Return where a forwarded or enclosed message starts, or the number of lines."""
        for index, line in enumerate(self.lines):
            if not line.depth and _starts_other_message(line.text):
                return index
        return len(self.lines)

    def first_quote(self) -> int | None:
        """Return the first line of the first quote or heading, whatever follows it."""
        unmarked = self.start_of_unmarked()
        for index in range(self.end_of_own_message() if unmarked is None else unmarked):
            if self.lines[index].depth:
                before = self._previous_filled(index)
                start = None if before is None else self._attribution_ending_at(before)
                return index if start is None else self._above_rules(start)
        return None if unmarked is None else self._above_rules(unmarked)

    def start_of_unmarked(self) -> int | None:
        """Return the first heading that has history below it with no quote marks."""
        for index in range(self.end_of_own_message()):
            if self._text(index) and not self.lines[index].depth:
                start = self._start_of_unmarked_history(index)
                if start is not None:
                    return start
        return None

    def own_lines(self, start: int, end: int) -> set[int]:
        """Return the lines of this range that stand beside marked quotes, so are the writer's."""
        unmarked = self.start_of_unmarked()
        beside = range(start, end if unmarked is None else min(unmarked, end))
        if not any(self.lines[index].depth for index in beside):
            return set()
        return {index for index in beside if not self.lines[index].depth}

    def heading_lines(self, start: int, end: int) -> set[int]:
        """Return the lines of this range that a mail program wrote to introduce a quote."""
        found: set[int] = set()
        for index in range(start, end):
            text = self._text(index)
            if not text or index in found:
                continue
            if any(_matches(mark, text) for mark in _MARKERS):
                found.add(index)
            elif self._is_header_block(index):
                found.update(range(index, self._end_of_header_block(index)))
            elif (first := self._attribution_ending_at(index)) is not None:
                found.update(range(first, index + 1))
        return found

    def _mark_unusual_quote(self) -> None:
        for index, line in enumerate(self.lines):
            if line.depth:
                return
            if self._attribution_ending_at(index) is not None:
                if (first := self._next_filled(index)) is not None:
                    mark_quote_at(self.lines, first)
                return

    def _history(self) -> tuple[int, int]:
        index, has_quoted = 0, False
        while index < len(self.lines):
            depth, text, _ = self.lines[index]
            if not depth and _starts_other_message(text):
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
                return self._above_rules(start), len(self.lines)
            index += 1
        return 0, 0

    def own_words(self, end: int) -> str:
        return "\n".join(line.text for line in self.lines[:end] if not line.depth)[:5_000]

    def _end_of_quote(self, index: int) -> int:
        while index < len(self.lines) and (self.lines[index].depth or not self._text(index)):
            index += 1
        return index

    def _start_of_quote(self, first: int, end: int, has_quoted: bool) -> int | None:
        """Return where the history starts, with its attribution, or None for a citation."""
        if self._opens_with_forward(first, len(self.lines)):
            return None
        before = self._previous_filled(first)
        if before is not None and (start := self._attribution_ending_at(before)) is not None:
            return start
        opening = range(first, min(first + 4, len(self.lines)))
        if any(self._attribution_ending_at(index) is not None for index in opening):
            return first
        lead = "" if before is None else self._text(before)[-_LONGEST_MARK:]
        is_introduced = lead.endswith((":", "：")) or (
            not has_quoted and _MID_SENTENCE.search(lead) and self._size(first, end) < _SHORT_QUOTE
        )
        is_code_prompt = self.lines[first].depth > 1  # as in ">>> import this"
        return first if self._is_reply and not (is_introduced or is_code_prompt) else None

    def _is_top_posted(self, start: int, end: int, has_quoted: bool) -> bool:
        """Return whether what follows the quote, if anything, makes sense without it."""
        if end == len(self.lines):
            return True
        rest = self.lines[end : end + 60]
        if end + 60 < len(self.lines) or any(line.depth for line in rest):
            return False
        if has_quoted:  # among inline answers, only a signature's mark is sure not to be one
            return rest[0].text == "--"
        is_footer = marks.FOOTER_START.match(rest[0].text) is not None
        below = [line.text[-_LONGEST_MARK:] for line in rest if line.text]
        is_signature = not any(map(_SENTENCE.search, below))
        has_answered = _SENTENCE.search(self.own_words(start).rstrip()[-_LONGEST_MARK:])
        if is_footer or (is_signature and has_answered and len(below) > 1):
            return True
        least = _SHORT_QUOTE if is_signature else _LONG_QUOTE
        return self._size(0, start) > 40 and self._size(start, end) > least

    def _size(self, start: int, end: int) -> int:
        return sum(len(line.text) for line in self.lines[start:end])

    def _opens_with_forward(self, first: int, end: int) -> bool:
        texts = [line.text for line in self.lines[first : min(first + 3, end)] if line.text]
        before = self._previous_filled(first)
        is_attributed = before is not None and self._attribution_ending_at(before) is not None
        return not is_attributed and bool(texts) and _matches(marks.FORWARD_MARKER, texts[0])

    def _start_of_unmarked_history(self, index: int) -> int | None:
        """Return the start of a heading at this line that has history below it with no marks."""
        if not self._is_reply:
            return None
        text = self._text(index)
        after = self._next_filled(index)
        if after is None:
            return None
        is_heading = _matches(marks.ORIGINAL_MARKER, text)
        if is_heading or _matches(marks.REPLY_ABOVE_MARKER, text):
            is_marked_below = any(line.depth for line in self.lines[index : after + 3])
            is_ours = self._says_reply or self._repeats_subject(after) or not is_heading
            return index if is_ours and not is_marked_below else None
        if self._is_header_block(index):
            return index if self._says_reply or self._repeats_subject(index) else None
        if any(line.depth or line.text[:2] == "> " for line in self.lines[index : after + 1]):
            return None
        return self._attribution_ending_at(index, needs_detail=True)

    def _header_block(self, index: int) -> dict[str, str]:
        fields: dict[str, str] = {}
        misses = 0
        for line in self.lines[index : index + 16]:
            if field := marks.HEADER_FIELD.match(line.text):
                fields.setdefault(field.lastgroup or "", line.text[field.end() :][:_LONGEST_MARK])
                misses = 0
            elif not fields or (misses := misses + 1) > 2:
                break
        return fields

    def _end_of_header_block(self, index: int) -> int:
        """Return the line after the block's last field, which may be wrapped."""
        end = index + 1
        seen: set[str | None] = set()
        for number in range(index, min(index + 16, len(self.lines))):
            if field := marks.HEADER_FIELD.match(self._text(number)):
                if field.lastgroup in seen - {"to"}:
                    break
                seen.add(field.lastgroup)
                end = number + 1
            elif number - end >= 2 or (not self._text(number) and "subject" in seen):
                break
        following = [line.text for line in self.lines[end : end + 2]]
        is_wrapped = len(self._text(end - 1)) > 60 and len(following) == 2 and not following[1]
        return end + is_wrapped

    def _is_header_block(self, index: int) -> bool:
        """Return whether a header block starts here. A timetable has no address or subject."""
        if not marks.HEADER_FIELD.match(self._text(index)):
            return False
        fields = self._header_block(index)
        has_address = marks.ADDRESS.search(fields.get("from", "")) is not None
        if len(fields) < 3:
            return has_address and marks.DATE.search(fields.get("date", "")) is not None
        return has_address or {"from", "subject"} <= fields.keys()

    def _repeats_subject(self, index: int) -> bool:
        """Return whether the block has our subject, which tells Outlook's reply from a forward."""
        quoted = self._header_block(index).get("subject", "").strip("* ")
        topic = marks.REPLY_PREFIX.sub("", _without_tags(quoted), count=1)
        return bool(topic) and topic == self._subject

    def _is_pasted(self, heading: int) -> bool:
        """Return whether these are another message's header lines, which the writer put there."""
        around = self.lines[max(heading - 2, 0) : heading + 10]
        before = self._previous_filled(heading)
        lead = "" if before is None else self._text(before)
        if self._is_header_block(heading) and not _matches(marks.RULE, lead):
            is_raw = any(marks.RAW_FIELD.match(line.text) for line in around)
            if is_raw or (
                lead.endswith((":", "：")) and self._attribution_ending_at(before or 0) is None
            ):
                return True
        block = self._header_block(heading) or self._header_block(self._next_filled(heading) or 0)
        theirs, ours = _topic(block.get("subject", "")), _topic(self._subject)
        differs = theirs not in ours and ours not in theirs
        return differs and marks.PASSING_ON.search(self.own_words(heading)) is not None

    def _attribution_ending_at(self, last: int, *, needs_detail: bool = False) -> int | None:
        """Return the first line of an "On Monday, Ann wrote:", which may be wrapped over three."""
        text = self._text(last)
        if len(text) > _LONGEST_MARK or not text:
            return None
        ends_open = text.rstrip("-* ").endswith((":", "："))
        if not ends_open and not needs_detail and marks.DATED_NAME.fullmatch(text):
            return last
        ends_in_verb = text.endswith(("---", "wrote", "wrote..."))
        if not ends_open and not (ends_in_verb and marks.WROTE.search(text)):
            return last if _matches(marks.ORIGINAL_MARKER, text) and not needs_detail else None
        first = self._wrapped_start(last)
        whole = " ".join(self._text(index) for index in range(first, last + 1))
        whole = _MAIL_LINK.sub(r"\1 <\2>", whole)
        verb, address = bool(marks.WROTE.search(whole)), bool(marks.ADDRESS.search(whole))
        date, time = bool(marks.DATE.search(whole)), bool(marks.TIME.search(whole))
        starts_right = bool(marks.ATTRIBUTION_START.match(whole))
        is_detailed = address or (date and time) or _YEAR_THEN_NAME.search(whole)
        if needs_detail and not address and _REPORTED_SPEECH.search(whole):
            return None
        if verb and starts_right and (date or time) and is_detailed:
            return first
        if address and date and (verb or starts_right) and (verb or whole.endswith(">:")):
            return first
        if needs_detail:
            return first if verb and _ADDRESS_WROTE.fullmatch(whole) else None
        if (date and time and (verb or address)) or (verb and address):
            return first
        is_likely = verb and ((starts_right and (date or time)) or _NAME_WROTE.fullmatch(whole))
        return first if self._is_reply and is_likely else None

    def _wrapped_start(self, last: int) -> int:
        """Return the line above that has the date or the address which this one lacks, if any."""
        start, below = last, self._text(last)
        for first in (last - 1, last - 2, last - 3):
            text = self._text(first) if first >= 0 else ""
            if not 0 < len(text) <= _LONGEST_MARK or _ENDS_SENTENCE.search(text):
                break
            if self.lines[first].depth != self.lines[last].depth:
                break
            opens_paragraph = first > 0 and not self._text(first - 1)
            if _completes(text, below, opens_paragraph):
                start = first
            below = f"{text} {below}"
        return start

    def _above_rules(self, start: int) -> int:
        """Move the start up past dividing lines, or down past a line that the writer began."""
        first = self._text(start)[:_LONGEST_MARK]
        if not marks.ATTRIBUTION_START.match(first) and marks.GLUED_ATTRIBUTION.match(first):
            return start + (not self.lines[start].depth and not marks.HEADER_FIELD.match(first))
        while (before := self._previous_filled(start)) is not None:
            text = self._text(before)
            if not (_matches(marks.RULE, text) or _matches(marks.ORIGINAL_MARKER, text)):
                break
            start = before
        return start

    def _text(self, index: int) -> str:
        return self.lines[index].text

    def _previous_filled(self, index: int) -> int | None:
        return next((i for i in range(index - 1, max(index - 5, -1), -1) if self._text(i)), None)

    def _next_filled(self, index: int) -> int | None:
        following = range(index + 1, min(index + 6, len(self.lines)))
        return next((i for i in following if self._text(i)), None)


def _completes(above: str, below: str, opens_paragraph: bool) -> bool:
    """Return whether `above` is the start of an attribution that was wrapped onto `below`."""
    is_dated = marks.ATTRIBUTION_START.match(below) and marks.DATE.search(below)
    if is_dated and ("<" in below or marks.WROTE.search(below)):
        return False
    has_address = bool(marks.ADDRESS.search(above)) or above.endswith("<")
    adds_date = bool(marks.DATE.search(above)) and not marks.DATE.search(below)
    adds_address = has_address and "<" in above and "<" not in below
    if adds_date and (has_address or marks.TIME.search(above)):
        return True
    is_cut_off = len(above) > 45 or (opens_paragraph and marks.WROTE.search(above) is not None)
    if adds_address:
        return is_cut_off and not _NAME_WROTE.fullmatch(below)
    names_writer = _ADDRESS_WROTE.fullmatch(below) or _NAME_WROTE.fullmatch(below)
    return adds_date and opens_paragraph and is_cut_off and not names_writer


def _starts_other_message(text: str) -> bool:
    return text in (marks.ENCLOSED_HEADING, marks.RETURNED_HEADING) or _matches(
        marks.FORWARD_MARKER, text
    )


def _matches(mark: re.Pattern[str], text: str) -> bool:
    return len(text) <= _LONGEST_MARK and mark.fullmatch(text) is not None
