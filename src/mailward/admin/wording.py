"""Errors and times as the owner reads them."""

import re
from datetime import datetime, tzinfo

from mailward import clock

_EXCEPTION_NAME = re.compile(r" \((?:[A-Z][a-z]*)+(?:Error|Timeout|Exception)\)")
_FOR_THE_MODEL = re.compile(
    r"(?i)tell the owner|tell them|ask them|so that the owner is"
    r"|\b(?:confirm_send|prepare_send|list_outbox|read_mail|[a-z]+_ids?)\b(?![@.]\w)"
)
_VERBS = {"has": " have", "approves": " approve"}
_SECOND_PERSON = {
    r"(?:The owner should|Ask the owner to) (\w)": lambda found: found[1].upper(),
    r"\b([Tt])he owner(?:'s)?(?: (has|approves)\b)?": lambda found: (
        ("Y" if found[1] == "T" else "y")
        + ("our" if "'s" in found[0] else "ou")
        + (_VERBS[found[2]] if found[2] else "")
    ),
    r"\bthey have not answered yet \(\w+\)": lambda found: "you have not answered yet",
    r"\btheir (?=mail program|Google Workspace)": lambda found: "your ",
}


def for_owner(text: str) -> str:
    """Address an error to the owner, without the advice that is meant for the model."""
    sentences = re.split(r"(?<=[.?]) ", _EXCEPTION_NAME.sub("", text))
    text = " ".join(each for each in sentences if not _FOR_THE_MODEL.search(each))
    for pattern, replacement in _SECOND_PERSON.items():
        text = re.sub(pattern, replacement, text)
    return text


def day_of(moment: datetime, zone: tzinfo | None) -> str:
    """Return "today", "yesterday", "tomorrow", or the date."""
    today = clock.today(zone).date()
    near = {-1: "yesterday", 0: "today", 1: "tomorrow"}.get((moment.date() - today).days)
    year = f" {moment.year}" if abs(moment.date() - today).days > 180 else ""
    return near or f"{moment:%a} {moment.day} {moment:%b}{year}"


def when(timestamp: float, zone: tzinfo | None) -> str:
    """Return a time as in "today at 15:02". No zone means the machine's own."""
    moment = datetime.fromtimestamp(timestamp, zone)
    return f"{day_of(moment, zone)} at {moment:%H:%M}"
