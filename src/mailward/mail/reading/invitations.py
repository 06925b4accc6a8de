"""Calendar invitations as a few lines of text.

Only the content lines are parsed. Resolving a sender's own time zone rules can take without end,
so a time is shown as written, with the name of its zone.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta

from mailward.mail.text import one_line

MAX_EVENTS = 20
MAX_ATTENDEES = 20

_TITLES = {"REQUEST": "Invitation", "CANCEL": "Cancelled event", "REPLY": "Reply to invitation"}
_MOMENT = re.compile(r"(\d{4})(\d\d)(\d\d)(?:T(\d\d)(\d\d)\d{0,2}(Z?))?", re.ASCII)
# RFC 5545, 3.1. Importing icalendar for this alone would cost 4 MB.
_PARAMETER = r""";\s*+([\w.-]++)\s*+=((?:"[^"]*+"|\\.|[^";:])*+)"""
_CONTENT_LINE = re.compile(rf"([\w.-]++)\s*+(?P<parameters>(?:{_PARAMETER})*+);?:(?P<value>.*)")
_IN_VALUE, _IN_PARAMETER = r"\\[nN,;:\\]", r"\^[n'^]|\\[,;:]"  # the carets are RFC 6868's
_ESCAPED = {"n": "\n", "N": "\n", "'": '"'}

_Property = tuple[str, dict[str, str]]  # value, parameters


@dataclass(slots=True)
class Event:
    method: str
    properties: dict[str, list[_Property]] = field(default_factory=dict)

    @property
    def description(self) -> str:
        return self._first("DESCRIPTION")[0]

    def summary(self) -> str:
        is_cancelled = self._first("STATUS")[0].upper() == "CANCELLED"
        attendees = [_person(entry) for entry in self.properties.get("ATTENDEE", [])]
        if len(attendees) > MAX_ATTENDEES:
            attendees[MAX_ATTENDEES:] = [f"and {len(attendees) - MAX_ATTENDEES} more"]
        title = _TITLES.get("CANCEL" if is_cancelled else self.method, "Event")
        lines = {
            title: self._first("SUMMARY")[0] or "(no title)",
            "When": self._when(),
            "Repeats": self._first("RRULE")[0],
            "Where": self._first("LOCATION")[0],
            "Organizer": _person(self._first("ORGANIZER")),
            "Attendees": ", ".join(attendees),
        }
        return "\n".join(f"{name}: {one_line(value)}" for name, value in lines.items() if value)

    def _first(self, name: str) -> _Property:
        return self.properties.get(name, [("", {})])[0]

    def _when(self) -> str:
        start, start_zone = _moment(self._first("DTSTART"))
        end, end_zone = _moment(self._first("DTEND"), is_end=True)
        if end and end_zone != start_zone:
            return f"{start}{start_zone} to {end}{end_zone}"
        if end and end != start:
            return f"{start} to {end.removeprefix(start[:10] + ' ')}{start_zone}"
        duration = self._first("DURATION")[0]
        return start + start_zone + (f" for {duration}" if duration else "")


def events_in(calendar: str) -> list[Event]:
    """A damaged line is skipped, and a calendar that is cut off gives what it has."""
    events: list[Event] = []
    method, inside = "", []
    for name, (value, parameters) in _properties(calendar):
        if name == "BEGIN":
            inside.append(value.upper())
            if inside[-1] == "VEVENT":
                events.append(Event(method))
        elif name == "END":
            del inside[-1:]
        elif name == "METHOD":
            method = value.upper()
        elif inside[-1:] == ["VEVENT"]:
            events[-1].properties.setdefault(name, []).append((value, parameters))
    return events


def _properties(calendar: str) -> Iterator[tuple[str, _Property]]:
    for line in re.sub(r"\r?\n[ \t]", "", calendar).split("\n"):
        if parts := _CONTENT_LINE.fullmatch(line.strip()):
            parameters = {
                name.upper(): _unescaped(_IN_PARAMETER, value.replace('"', ""))
                for name, value in re.findall(_PARAMETER, parts["parameters"])
            }
            yield parts[1].upper(), (_unescaped(_IN_VALUE, parts["value"]), parameters)


def _unescaped(escape: str, text: str) -> str:
    return re.sub(escape, lambda found: _ESCAPED.get(found[0][1], found[0][1]), text).strip()


def _moment(entry: _Property, *, is_end: bool = False) -> tuple[str, str]:
    value, parameters = entry
    if not (moment := _MOMENT.fullmatch(value)):
        return value, ""
    day = "-".join(moment.groups()[:3])
    if moment[4]:
        zone = "UTC" if moment[6] else parameters.get("TZID")
        return f"{day} {moment[4]}:{moment[5]}", f" ({zone})" if zone else ""
    try:  # an all-day event names the day after its last
        return str(date.fromisoformat(day) - timedelta(days=is_end)), " (all day)"
    except (ValueError, OverflowError):
        return value, ""


def _person(entry: _Property) -> str:
    value, parameters = entry
    address, name = re.sub("(?i)^mailto:", "", value), parameters.get("CN", "")
    person = f"{name} <{address}>" if name and name != address else address
    answer = parameters.get("PARTSTAT", "").lower()
    return f"{person} ({answer})" if answer in {"accepted", "declined", "tentative"} else person
