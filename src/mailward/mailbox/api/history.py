"""Reading Gmail's history of changes."""

import asyncio
from collections.abc import Sequence
from operator import itemgetter

from mailward.errors import NotFound
from mailward.mailbox.api import shapes
from mailward.mailbox.api.client import Client
from mailward.mailbox.api.methods import Call, Json, Method
from mailward.mailbox.protocol import Event, History

_PAGE, _MOST_PAGES = 500, 100
_GAINS, _LOSSES = ("messageAdded", "labelAdded"), ("messageDeleted", "labelRemoved")

Records = list[tuple[int, Event]]
"""Each event with the id of its record, which rises with time."""


async def read_history(client: Client, marker: str, apart: bool) -> History | None:
    """`apart`: gains and losses are two lists, whose pages share their round trips."""
    kinds = [_GAINS, _LOSSES] if apart else [()]
    answers = await asyncio.gather(*(_read(client, marker, each) for each in kinds))
    lists = [answer for answer in answers if answer]
    if len(lists) < len(kinds):
        return None
    # One list may reach further than the other. What lies beyond is left for the next reading.
    end = min(latest for _, latest in lists)
    merged = [each for records, _ in lists for each in records if each[0] <= end or not apart]
    merged = sorted(dict.fromkeys(merged), key=itemgetter(0))  # a record may be in both lists
    return History([event for _, event in merged], str(end))


async def _read(client: Client, marker: str, kinds: Sequence[str]) -> tuple[Records, int] | None:
    def read(answer: Json) -> tuple[Records, str, int]:
        history = answer.get("history", ())
        found = [(int(each["id"]), event) for each in history for event in shapes.events(each)]
        return found, answer.get("nextPageToken", ""), int(answer.get("historyId", marker))

    records: Records = []
    query: Json = {"startHistoryId": marker, "maxResults": _PAGE, "historyTypes": kinds}
    for _ in range(_MOST_PAGES):
        try:
            found, token, latest = await client.call(Call(Method.HISTORY_LIST, query=query), read)
        except NotFound:
            return None
        records += found
        if not token:
            return records, latest
        query = {**query, "pageToken": token}
    return None  # so much has happened that starting afresh is the cheaper way
