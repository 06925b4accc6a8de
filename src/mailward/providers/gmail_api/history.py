"""Reading Gmail's history of changes."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from operator import itemgetter

from mailward.errors import Invalid, NotFound
from mailward.providers.gmail_api import codec
from mailward.providers.gmail_api.client import Client
from mailward.providers.gmail_api.methods import Call, Json, Method
from mailward.providers.protocol import Event, History

_PAGE, _MAX_PAGES = 500, 100
_GAINS, _LOSSES = ("messageAdded", "labelAdded"), ("messageDeleted", "labelRemoved")

Records = list[tuple[int, Event]]
"""Each event with the id of its record, which rises with time."""


async def read_history(client: Client, marker: str, apart: bool) -> History | None:
    """`apart`: gains and losses are two lists, whose pages share their round trips."""
    if apart:
        with suppress(Invalid):  # then the one list decides
            gains, losses = await asyncio.gather(
                _read(client, marker, _GAINS), _read(client, marker, _LOSSES)
            )
            if not (gains and losses):
                return None
            # One may reach further than the other. What lies beyond is left for the next reading.
            if end := min(gains[1], losses[1]):
                return _history([each for each in gains[0] + losses[0] if each[0] <= end], end)
    if not (whole := await _read(client, marker, ())):
        return None
    records, end = whole
    return _history(records, end or max((id_ for id_, _ in records), default=int(marker)))


def _history(records: Records, end: int) -> History:
    ordered = sorted(dict.fromkeys(records), key=itemgetter(0))  # a record may be in both lists
    return History([event for _, event in ordered], str(end))


async def _read(client: Client, marker: str, kinds: Sequence[str]) -> tuple[Records, int] | None:
    """Also how far the list reaches: 0 if Gmail does not say."""

    def read(answer: Json) -> tuple[Records, str, int]:
        history = answer.get("history", ())
        found = [(int(each["id"]), event) for each in history for event in codec.events(each)]
        return found, answer.get("nextPageToken", ""), int(answer.get("historyId", 0))

    records: Records = []
    query: Json = {"startHistoryId": marker, "maxResults": _PAGE, "historyTypes": kinds}
    for _ in range(_MAX_PAGES):
        try:
            found, token, latest = await client.call(Call(Method.HISTORY_LIST, query=query), read)
        except NotFound:
            return None
        records += found
        if not token:
            return records, latest
        query = {**query, "pageToken": token}
    return None  # so much has happened that starting afresh is the cheaper way
