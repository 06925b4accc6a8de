"""Calendar invitations as a few lines of text, with times in the owner's zone.

icalendar parses the lines and their values, but not the whole file. It would run a sender's time
zone rules without bound, and keep them for the next sender's invitation.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from mailward.mail.text import one_line

MAX_EVENTS = 20
MAX_LISTED = 20  # attendees or dates
_MAX_ZONE_RULES = 100

_TITLES = {
    "REQUEST": "Invitation",
    "CANCEL": "Cancelled event",
    "REPLY": "Reply to invitation",
    "COUNTER": "New time proposed",
}
_WEEKDAY = re.compile(r"([+-]?[1-5])?(MO|TU|WE|TH|FR|SA|SU)")
_Property = tuple[str, dict[str, str]]  # value, parameters


@dataclass(slots=True)
class _Component:
    properties: dict[str, list[_Property]] = field(default_factory=dict)

    def first(self, name: str) -> _Property:
        return self.properties.get(name, [("", {})])[0]

    def each(self, name: str) -> list[_Property]:
        """Return every value of a property that may list several on a line."""
        entries = self.properties.get(name, [])
        return [(one, parameters) for value, parameters in entries for one in value.split(",")]


@dataclass(slots=True)
class _Calendar:
    owner_zone: tzinfo | None
    method: str = ""
    zone_rules: dict[str, list[_Component]] = field(default_factory=dict)


@dataclass(slots=True)
class Event:
    _calendar: _Calendar
    _own: _Component

    @property
    def description(self) -> str:
        return self._own.first("DESCRIPTION")[0]

    def summary(self) -> str:
        own = self._own
        is_cancelled = own.first("STATUS")[0].upper() == "CANCELLED"
        method = "CANCEL" if is_cancelled else self._calendar.method
        attendees = own.properties.get("ATTENDEE", [])
        comments = [value for value, _ in own.properties.get("COMMENT", [])]
        comments += (parameters.get("X-RESPONSE-COMMENT", "") for _, parameters in attendees)
        lines = {
            _TITLES.get(method, "Event"): own.first("SUMMARY")[0] or "(no title)",
            "When": self._when(),
            "Occurrence": self._occurrence(method),
            "Repeats": self._rule(),
            "Also on": self._dates("RDATE"),
            "Except on": self._dates("EXDATE"),
            "Where": own.first("LOCATION")[0],
            "Organizer": _person(own.first("ORGANIZER")),
            "Attendees": _listed([*map(_person, attendees[:MAX_LISTED])], len(attendees)),
            "Comment": " ".join(dict.fromkeys(comments)).strip(),
        }
        return "\n".join(f"{name}: {one_line(value)}" for name, value in lines.items() if value)

    def _when(self) -> str:
        from icalendar import vDuration

        begins, ends = self._own.first("DTSTART"), self._own.first("DTEND")
        (start, zone), (end, end_zone) = self._moment(begins), self._moment(ends)
        if start is None:
            return begins[0]
        with suppress(ValueError, OverflowError):
            if end is None:
                end, end_zone = start + vDuration.from_ical(self._own.first("DURATION")[0]), zone
                if isinstance(end, datetime) and end.tzinfo:
                    end = end.astimezone(self._calendar.owner_zone)
            if not isinstance(end, datetime):  # an all-day event names the day after its last
                end -= timedelta(days=1)
        first, last = _written(start), _written(end or start)
        if end and end_zone != zone:
            return f"{first}{zone} to {last}{end_zone}"
        if (last <= first and not isinstance(end, datetime)) or last == first:
            return first + zone
        return f"{first} to {last.removeprefix(first[:10] + ' ')}{zone}"

    def _occurrence(self, method: str) -> str:
        entry = self._own.first("RECURRENCE-ID")
        if not entry[0]:
            return ""
        verb = {"CANCEL": "cancels", "REPLY": "answers for"}.get(method, "replaces")
        onward = entry[1].get("RANGE", "").upper() == "THISANDFUTURE"
        extent = "and all that follow" if onward else "only"
        return f"this {verb} the occurrence of {self._date(entry)} {extent}"

    def _rule(self) -> str:
        """Return the recurrence rule, with its first time where the organizer's zone differs."""
        rule, begins = self._own.first("RRULE")[0], self._own.first("DTSTART")
        start, written = self._moment(begins)[0], _parsed(begins[0])
        if not (rule and start and written) or _written(start) == _written(written):
            return rule
        return f"{rule}, from {_written(written)} in {begins[1].get('TZID', 'UTC')}"

    def _dates(self, name: str) -> str:
        entries = self._own.each(name)
        return _listed([self._date(entry) for entry in entries[:MAX_LISTED]], len(entries))

    def _date(self, entry: _Property) -> str:
        moment = self._moment(entry)[0]
        return _written(moment) if moment else entry[0]

    def _moment(self, entry: _Property) -> tuple[date | None, str]:
        """Return a date or time, in the owner's zone if it can be, and a remark on its zone."""
        moment, name = _parsed(entry[0]), entry[1].get("TZID", "")
        if not isinstance(moment, datetime):
            return moment, " (all day)"
        owner = self._calendar.owner_zone
        with suppress(ValueError, OverflowError, OSError):
            if zone := moment.tzinfo or (name and self._zone(name, moment)):
                local = moment.replace(tzinfo=zone).astimezone(owner)
                return local, f" ({owner or local.tzname()})"
        return moment, f" ({name}, an unknown zone)" if name else ""

    def _zone(self, name: str, moment: datetime) -> tzinfo | None:
        """Look a zone up in the world's database, the file's own rules, then Windows's names."""
        from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

        return (
            _known_zone(name)
            or _defined_zone(self._calendar.zone_rules.get(name, []), moment)
            or _known_zone(WINDOWS_TO_OLSON.get(name, "/".join(name.split("/")[-2:])))
        )


def events_in(text: str, zone: tzinfo | None = None) -> list[Event]:
    """Return the events, to be shown in `zone` or else in this computer's.

    A damaged line is skipped, and a calendar that is cut off gives what it has.
    """
    calendar, events, zone_name = _Calendar(zone), [], ""
    inside: list[_Component] = []
    for name, (value, parameters) in _properties(text):
        if name == "BEGIN":
            inside.append(_Component())
            if value.upper() == "VEVENT":
                events.append(Event(calendar, inside[-1]))
            elif value.upper() in {"STANDARD", "DAYLIGHT"}:
                calendar.zone_rules.setdefault(zone_name, []).append(inside[-1])
        elif name == "END":
            del inside[-1:]
        elif name == "METHOD":
            calendar.method = value.upper()
        elif name == "TZID":
            zone_name = value.strip('"')
        elif inside:
            inside[-1].properties.setdefault(name, []).append((value, parameters))
    return events


def _properties(text: str) -> Iterator[tuple[str, _Property]]:
    from icalendar.parser import Contentline

    for line in re.sub(r"\r?\n[ \t]", "", text).split("\n"):
        with suppress(ValueError):
            name, given, value = Contentline(line.strip()).parts()
            parameters = {
                key: each if isinstance(each, str) else ",".join(each)
                for key, each in given.items()
            }
            yield name.upper(), (value.strip(), parameters)


def _parsed(value: str) -> date | None:
    from icalendar import vDate, vDatetime

    with suppress(ValueError):
        moment: date = (vDatetime if "T" in value else vDate).from_ical(value.partition("/")[0])
        return moment
    return None


def _known_zone(name: str) -> tzinfo | None:
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    return None


def _defined_zone(rules: list[_Component], moment: datetime) -> tzinfo | None:
    """Return the offset of the rule that last came into force."""
    from icalendar import vUTCOffset

    onsets = [
        (onset, rule.first("TZOFFSETTO")[0])
        for rule in rules[-_MAX_ZONE_RULES:]
        for onset in _onsets(rule, moment.year)
        if onset <= moment
    ]
    return timezone(vUTCOffset.from_ical(max(onsets)[1])) if onsets else None


def _onsets(rule: _Component, year: int) -> Iterator[datetime]:
    """Yield a rule's listed onsets, and those that it makes in this year and the one before."""
    from dateutil.relativedelta import relativedelta, weekday

    entries = [rule.first("DTSTART"), *rule.each("RDATE")[-_MAX_ZONE_RULES:]]
    listed = [_parsed(value.removesuffix("Z")) for value, _ in entries]
    yield from (each for each in listed if isinstance(each, datetime))
    parts = dict(re.findall(r"(\w+)=([^;]*)", rule.first("RRULE")[0].upper()[:200]))
    if not isinstance(start := listed[0], datetime) or parts.get("FREQ") != "YEARLY":
        return
    month = int(parts.get("BYMONTH", start.month))
    day, named = min(map(int, parts.get("BYMONTHDAY", "0").split(","))), None
    if found := _WEEKDAY.fullmatch(parts.get("BYDAY", "")):
        nth = int(found[1] or parts.get("BYSETPOS", 1))
        named = weekday("MOTUWETHFRSASU".index(found[2]) // 2, nth)
        day = day or (1 if nth > 0 else 31)
    last = min(year, int(parts.get("UNTIL", "9999")[:4]))
    for each in range(max(last - 1, start.year), last + 1):
        yield start + relativedelta(year=each, month=month, day=day or start.day, weekday=named)


def _written(moment: date) -> str:
    return moment.isoformat().replace("T", " ")[:16]


def _listed(shown: list[str], total: int) -> str:
    return ", ".join(shown) + (f" and {total - len(shown)} more" if total > len(shown) else "")


def _person(entry: _Property) -> str:
    value, parameters = entry
    address, name = re.sub("(?i)^mailto:", "", value), parameters.get("CN", "")
    person = f"{name} <{address}>" if name and name != address else address
    answer = parameters.get("PARTSTAT", "").lower()
    return f"{person} ({answer})" if answer in {"accepted", "declined", "tentative"} else person
