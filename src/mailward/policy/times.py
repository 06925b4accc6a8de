"""Reads a time at which something is to happen, and puts times into words for the owner."""

import re
from datetime import UTC, datetime, tzinfo

from mailward import clock
from mailward.errors import Invalid
from mailward.plural import counted

MAX_AHEAD = 30 * 24 * 3600
_DATE_AND_TIME = re.compile(r"\d{4}-?\d\d-?\d\d[T ]\d\d.*")


def future_time(text: str, name: str, zone: tzinfo | None) -> float:
    """Return an ISO 8601 time as seconds since the epoch. With no offset it is in `zone`.

    `name` is what the error calls it. A zone of None is the machine's own.
    """
    text = text.strip().upper()
    try:
        given = datetime.fromisoformat(text if _DATE_AND_TIME.fullmatch(text) else "")
    except ValueError:
        raise Invalid(
            f"{name} is not a date with a time.", "Write it as in 2027-03-15T09:00."
        ) from None
    now = clock.now()
    # A year that is far off need not be converted, and on Windows cannot be.
    years = given.year - clock.today().year
    moment = _instant(given, name, zone) if abs(years) < 2 else now + years * MAX_AHEAD
    hint = f"It is now {time_in_words(now, zone)}."
    if moment <= now:
        raise Invalid(f"{name} is in the past.", hint)
    if moment > now + MAX_AHEAD:
        raise Invalid(f"{name} is over 30 days ahead.", hint)
    return moment


def _instant(given: datetime, name: str, zone: tzinfo | None) -> float:
    if given.tzinfo:
        return given.timestamp()
    first, second = (given.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    if first > second:
        raise Invalid(
            f"{name} is a time that a clock change skips.", "Give one an hour earlier or later."
        )
    if first < second:
        choices = " or ".join(iso_time(each, zone) for each in (first, second))
        raise Invalid(f"{name} is a time that a clock change repeats.", f"Give {choices}.")
    return first


def iso_time(seconds: float, zone: tzinfo | None) -> str:
    return _local(seconds, zone).isoformat(timespec="seconds")


def time_in_words(seconds: float, zone: tzinfo | None) -> str:
    """Return, for example, "Mon 15 Mar 2027 at 09:00 CET"."""
    return f"{_local(seconds, zone):%a %d %b %Y at %H:%M %Z}"


def duration_in_words(seconds: int) -> str:
    units = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
    unit = next(name for name, length in units.items() if seconds % length == 0)
    return counted(seconds // units[unit], unit)


def _local(seconds: float, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(seconds, UTC).astimezone(zone)
