"""Beliefs about lists. Of the owner's mail they use only ids, labels and dates."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

from mailward.admin.doctor.live.trial import LiveRun, Mismatch, Probe, Skipped, expect
from mailward.errors import NotFound
from mailward.mail.types import DRAFT, SPAM, TRASH
from mailward.providers.protocol import Detail, Query
from mailward.view.fence import require_all

SAMPLE = 20
_THREADS = 5
_MAX_PAGES = 5
_NO_SUCH_ID = "00000000000000ab"


async def _ids(trial: LiveRun, query: Query, count: int, page_size: int = 0) -> list[str]:
    """A page may be short, even empty, and still lead to another."""
    ids: list[str] = []
    token = ""
    for _ in range(_MAX_PAGES):
        page = await trial.mailbox.list_messages(query, page_size or count, token)
        ids += [ref.id for ref in page.items]
        if len(ids) >= count or not (token := page.next_token):
            break
    return ids[:count]


def _require_newest_first(dates: Sequence[datetime], kind: str) -> None:
    if len(dates) < 2:
        raise Skipped(f"The mailbox has fewer than two {kind}s.")
    wrong = sum(later > earlier for earlier, later in pairwise(dates))
    expect(not wrong, f"{wrong} of {len(dates)} came after an older {kind}.")


async def _message_order(trial: LiveRun) -> None:
    ids = await _ids(trial, Query(), SAMPLE)
    found = require_all(await trial.mailbox.get_messages(ids, Detail.LABELS))
    _require_newest_first([each.received for each in found.values()], "message")


async def _thread_order(trial: LiveRun) -> None:
    page = await trial.mailbox.list_threads(Query(), _THREADS)
    threads = require_all(await trial.mailbox.get_threads(page.items, Detail.LABELS)).values()
    dates = (
        [each.received for each in thread.messages if not each.labels & {DRAFT, SPAM, TRASH}]
        for thread in threads
        if not any(DRAFT in each.labels for each in thread.messages)  # may or may not lift it
    )
    _require_newest_first([max(each) for each in dates if each], "thread")


async def _paging(trial: LiveRun) -> None:
    for _ in range(2):  # mail may arrive between the two lists
        whole = await _ids(trial, Query(), 4)
        if len(whole) < 3:
            raise Skipped("The mailbox has fewer than three messages.")
        if whole == await _ids(trial, Query(), 4, page_size=2):
            return
    raise Mismatch("Two short pages did not add up to one long one.")


async def _dates(trial: LiveRun) -> None:
    if not (ids := await _ids(trial, Query(), 1)):
        raise Skipped("The mailbox is empty.")
    second = int((await trial.message(ids[0], Detail.LABELS)).received.timestamp())
    around = await _ids(trial, Query(f"after:{second - 60} before:{second + 60}"), SAMPLE)
    expect(ids[0] in around, "A message was not found by its own minute.")
    later = await _ids(trial, Query(f"after:{second + 60} before:{second + 600}"), SAMPLE)
    expect(ids[0] not in later, "A message was found by a later minute.")


async def _nothing_found(trial: LiveRun) -> None:
    absent = await _ids(trial, Query(f"subject:absent{trial.tag}"), 1)
    expect(not absent, "A search for a made-up word found mail.")
    fetched = await trial.mailbox.get_messages([_NO_SUCH_ID], Detail.LABELS)
    expect(not fetched.found, "A made-up id gave a message.")
    if not isinstance(error := fetched.missing[_NO_SUCH_ID], NotFound):
        raise error


BELIEFS = (
    Probe(
        "list-order",
        "Messages are listed newest first.",
        "A search may leave the newest mail off its first page.",
        _message_order,
        ways=("api", "imap"),
    ),
    Probe(
        "thread-order",
        "Threads are listed by their newest message.",
        "A search may leave the newest thread off its first page.",
        _thread_order,
    ),
    Probe(
        "paging",
        "One page goes on where the last one ended.",
        "A long search or a bulk change may miss mail.",
        _paging,
    ),
    Probe(
        "dates",
        "after: and before: take a time to the second.",
        "Searches by date may miss mail.",
        _dates,
    ),
    Probe(
        "not-found",
        "What does not exist is reported as absent, not as a failure.",
        "Mail that has been deleted may make a whole call fail.",
        _nothing_found,
    ),
)
