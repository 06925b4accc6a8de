"""Pages of search results, newest first, from servers that do not sort.

UIDs mostly rise with time, but mail that was moved or imported breaks that order. So the highest
UIDs give a first idea of how far back a page reaches, and a second search by date catches what
they missed. The number of commands does not depend on the number of messages.
"""

import re
from dataclasses import dataclass
from heapq import nlargest
from operator import attrgetter

from mailward.errors import Invalid
from mailward.providers.imap.translation import since
from mailward.providers.imap.view import Row, Search, View
from mailward.providers.protocol import Page, Query

MAX_QUERY_CHARACTERS = 8_000

_TOKEN = re.compile(r"([0-9]{1,9})_(-?[0-9]{1,12})_([0-9a-f]{0,32})")
_ROUNDS = 3
_Position = tuple[int, str]


@dataclass
class _Scan:
    """Every match from the newest back to `floor`, which is None once there is no more."""

    matches: list[Row]
    floor: int | None
    looked_at: list[int]  # when each candidate was received, matching or not


def page_of(view: View, query: Query, limit: int, token: str, by_thread: bool) -> Page[Row]:
    """Return a page of matches; with `by_thread`, only the newest of each thread."""
    if len(query.text) > MAX_QUERY_CHARACTERS:
        raise Invalid(
            f"The query is longer than {MAX_QUERY_CHARACTERS:,} characters.", "Split it in two."
        )
    passed, after = _read(token)
    name = attrgetter("thread_id" if by_thread else "id")
    step = 2 * limit + 20
    for _ in range(_ROUNDS):
        scan = _scan(view, query, passed + step)
        firsts = {name(row): row for row in sorted(scan.matches, key=_position)}
        rows = sorted(firsts.values(), key=_position, reverse=True)
        rows = [row for row in rows if not after or _position(row) < after]
        if len(rows) >= limit or scan.floor is None:
            break
        step *= 8
    if len(rows) > limit:
        end = _position(rows[limit - 1])
    elif scan.floor is not None:
        end = min((scan.floor, ""), after or (scan.floor, ""))
    else:
        return Page(rows)
    passed = sum(received >= end[0] for received in scan.looked_at)
    return Page(rows[:limit], f"{passed}_{end[0]}_{end[1]}")


def _scan(view: View, query: Query, depth: int) -> _Scan:
    scans = [_scan_folder(view, search, depth) for search in view.searches(query)]
    floor = max((scan.floor for scan in scans if scan.floor is not None), default=None)
    matches = [row for scan in scans for row in scan.matches]
    return _Scan(
        [row for row in matches if floor is None or row.received >= floor],
        floor,
        [received for scan in scans for received in scan.looked_at],
    )


def _scan_folder(view: View, search: Search, depth: int) -> _Scan:
    uids = view.session.search(search.keys)
    # Twice what is needed, so that a few old messages with new UIDs do not set the date.
    rows = view.rows(uids[-2 * depth :])
    floor = None
    if len(uids) > 2 * depth and rows:
        rest = (b"UID 1:%d" % uids[-2 * depth - 1], *since(_reach(rows, depth)), *search.keys)
        rows += view.rows(view.session.search(rest))
        floor = _reach(rows, depth)
        rows = [row for row in rows if row.received >= floor]
    return _Scan(search.sift(rows), floor, [row.received for row in rows])


def _reach(rows: list[Row], depth: int) -> int:
    return nlargest(depth, (row.received for row in rows))[-1]


def _position(row: Row) -> _Position:
    return row.received, row.id.zfill(24)


def _read(token: str) -> tuple[int, _Position | None]:
    """Return how many candidates earlier pages went through, and where the last one ended."""
    if not token:
        return 0, None
    if not (parts := _TOKEN.fullmatch(token)):
        raise Invalid("The cursor is not one that a search gave.", "Search again without it.")
    return int(parts[1]), (int(parts[2]), parts[3])
