"""Reading Gmail's history of changes."""

from operator import itemgetter

from mailward.errors import NotFound
from mailward.providers.gmail_api import codec
from mailward.providers.gmail_api.client import Client
from mailward.providers.gmail_api.methods import Call, Json, Method
from mailward.providers.protocol import Changes, Event

_PAGE, _MAX_PAGES = 500, 100

Records = list[tuple[int, Event]]
"""Each event with the id of its record, which rises with time."""


async def read_history(client: Client, sync_token: str) -> Changes | None:
    """Return what has happened since the token, or None if Gmail cannot tell."""
    records: Records = []
    last = int(sync_token)
    query: Json = {"startHistoryId": sync_token, "maxResults": _PAGE}
    for _ in range(_MAX_PAGES):
        try:
            call = Call(Method.HISTORY_LIST, query=query)
            found, ids, token, latest = await client.call(call, _page)
        except NotFound:
            return None
        records += found
        last = max([last, *ids])
        if not token:
            ordered = sorted(dict.fromkeys(records), key=itemgetter(0))
            events, places = [event for _, event in ordered], [place for place, _ in ordered]
            return Changes(events, str(latest or last), places, last)
        query = {**query, "pageToken": token}
    return None  # so much has happened that starting afresh is cheaper


def _page(answer: Json) -> tuple[Records, list[int], str, int]:
    history = answer.get("history", ())
    found = [(int(each["id"]), event) for each in history for event in codec.events(each)]
    ids = [int(each["id"]) for each in history]
    return found, ids, answer.get("nextPageToken", ""), int(answer.get("historyId", 0))
