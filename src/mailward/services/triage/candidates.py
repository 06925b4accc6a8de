"""The threads in which a reply may be owed, found without reading any mail.

Id lists say who wrote last in each thread, at 5 units for 500 messages. Where lists are costly they
come as whole threads, so one list of those says the same.
"""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from mailward import clock
from mailward.mail.types import DRAFT, INBOX, SENT
from mailward.providers.protocol import Query, Ref
from mailward.services.triage.correspondents import Correspondents
from mailward.services.triage.thread_list import ThreadList
from mailward.services.triage.verdict import FORWARD_PREFIXES, is_forward
from mailward.view.account import AccountView
from mailward.view.fence import FencedThread
from mailward.view.queries import Search, after_term
from mailward.view.safe import SafeMessage

_MAX_LISTED = 20_000
_BULK_CATEGORIES = ("category:promotions", "category:social")
_MIXED_CATEGORIES = ("category:updates", "category:forums")
_AWAY_WORDS = ("auto", "automatic", "autoreply", "away", "office", "ooo", "vacation", "holiday")
_AWAY_PHRASES = (
    "out of office", "out of the office", "am away", "m away", "on vacation", "on holiday",
    "on leave", "automatic reply", "abwesend", "absent", "absente", "ausente", "afwezig",
)  # fmt: skip
_NO_ANSWER_TERMS = (
    *(f"subject:{word}" for word in (*FORWARD_PREFIXES, *_AWAY_WORDS)),
    *(f'"{phrase}"' for phrase in _AWAY_PHRASES),
)
_AT_ONCE = 3  # a vacation responder answers within so many messages, even in a busy mailbox
_QUICKEST_CHECKED = 10


@dataclass(frozen=True)
class Candidate:
    newest: Ref
    likely: bool  # False: the newest message's headers may rule the thread out
    owner_wrote: bool = False
    alone: bool = False  # the message began its thread, and nothing has followed
    mostly_bulk: bool = False  # its category or its sender is mostly bulk, so it is read last
    read: SafeMessage | None = None  # the newest message, once its headers have been read
    found: tuple[FencedThread, SafeMessage] | None = None  # the thread, and its unanswered message


@dataclass(frozen=True)
class Queue:
    """The threads that have been neither shown nor ruled out, longest wait first."""

    awaiting: bool
    candidates: Sequence[Candidate]
    listed_all: bool
    binned: bool  # the query asked for spam or trash
    since: int
    listed_at: float
    versions: Mapping[str, str]  # of the threads that came whole with the list
    written_to: Mapping[str, bool]  # the addresses that were looked up while listing


@dataclass(frozen=True)
class _Period:
    mail: Sequence[Ref]  # newest first, without drafts
    hits: Collection[Ref]  # those that the query found
    sent: Collection[str]
    complete: bool
    bulk: Collection[str] = ()
    mostly_bulk: Collection[str] = ()
    no_answers: Collection[str] = ()  # may be forwards or out-of-office replies
    alone: Collection[str] = ()
    versions: Mapping[str, str] = field(default_factory=dict)


class _Timeline:
    """The order of a period's messages, by thread."""

    def __init__(self, period: _Period) -> None:
        self._sent = period.sent
        self._age = {ref.id: place for place, ref in enumerate(period.mail)}
        self._threads: dict[str, list[Ref]] = {}
        for ref in period.mail:
            self._threads.setdefault(ref.thread_id, []).append(ref)

    def newest(self, thread_id: str) -> Ref:
        return self._threads[thread_id][0]

    def owner_wrote(self, thread_id: str) -> bool:
        return any(ref.id in self._sent for ref in self._threads[thread_id])

    def age_of_last(self, thread_id: str, mine: bool) -> int:
        """Return the rank of the owner's newest message, or the others'. Greater is older."""
        refs = self._threads[thread_id]
        last = next((ref for ref in refs if (ref.id in self._sent) == mine), refs[0])
        return self._age[last.id]

    def answered_quickly(self, thread_ids: Sequence[str]) -> set[str]:
        """Return threads that the owner answered at a program's speed, and the next quickest."""
        delays = {
            one: self._age[refs[1].id] - self._age[refs[0].id]
            for one in thread_ids
            if len(refs := self._threads[one]) > 1 and refs[0].id in self._sent
        }
        quickest = sorted(delays, key=delays.__getitem__)[:_QUICKEST_CHECKED]
        return {*quickest, *(one for one, delay in delays.items() if delay <= _AT_ONCE)}


async def list_candidates(
    view: AccountView, people: Correspondents, awaiting: bool, search: Search, since: int
) -> Queue:
    folder = [SENT] if awaiting else [INBOX]
    if view.mail.label or (search.names_a_place and not awaiting):
        folder = []
    after, listed_at = after_term(since), clock.now()
    if view.mail.traits.lists_are_cheap:
        period = await _by_ids(view, awaiting, search, folder, after)
    else:
        period = await _by_threads(view, people, awaiting, search.narrowed(after), folder)
    timeline = _Timeline(period)
    threads = sorted(
        {ref.thread_id for ref in period.hits},
        key=lambda thread_id: timeline.age_of_last(thread_id, mine=awaiting),
        reverse=True,
    )
    if not awaiting:
        candidates = _perhaps_needing_reply(threads, timeline, period, in_inbox=bool(folder))
    elif view.mail.label:
        written_in = await view.mail.outside.replies_outside(since)
        candidates = [Candidate(timeline.newest(one), True) for one in threads if one in written_in]
    else:
        candidates = [
            Candidate(ref, ref.id in period.sent) for ref in map(timeline.newest, threads)
        ]
    return Queue(
        awaiting,
        candidates,
        period.complete,
        search.spam_and_trash,
        since,
        listed_at,
        period.versions,
        people.known,
    )


def _perhaps_needing_reply(
    threads: Sequence[str], timeline: _Timeline, period: _Period, in_inbox: bool
) -> list[Candidate]:
    quick = timeline.answered_quickly(threads)
    candidates = []
    for thread_id in threads:
        newest, owner_wrote = timeline.newest(thread_id), timeline.owner_wrote(thread_id)
        if newest.id in period.sent:
            # Mail that is both in Sent and delivered to the inbox may have a forged From.
            delivered = in_inbox and newest in period.hits
            if thread_id in quick or newest.id in period.no_answers or delivered:
                candidates.append(Candidate(newest, likely=False, owner_wrote=True))
        elif owner_wrote or newest.id not in period.bulk:
            candidates.append(
                Candidate(
                    newest,
                    likely=owner_wrote and not period.versions,  # listed threads lack most headers
                    owner_wrote=owner_wrote,
                    alone=newest.id in period.alone,
                    mostly_bulk=newest.id in period.mostly_bulk and not owner_wrote,
                )
            )
    return candidates


async def _by_ids(
    view: AccountView, awaiting: bool, search: Search, folder: Sequence[str], after: str
) -> _Period:
    async def ids(*label_ids: str, any_of: Sequence[str] = (), needed: bool = True) -> set[str]:
        if not needed:
            return set()
        text = f"{after} {{{' '.join(any_of)}}}".strip() if any_of else after
        pages = view.mail.pages(Query(text, label_ids, spam_and_trash=True))
        return {ref.id async for page in pages for ref in page}

    traits = view.mail.traits
    window = Search(after, spam_and_trash=True)  # an answer that was thrown away is an answer
    hits, everything, (sent, drafts, bulk, mostly_bulk, no_answers) = await asyncio.gather(
        view.guarded_search.messages(search.narrowed(after), folder, _MAX_LISTED, counted=False),
        view.guarded_search.messages(window, most=_MAX_LISTED),
        asyncio.gather(
            ids(SENT),
            ids(DRAFT),
            ids(*folder, any_of=_BULK_CATEGORIES, needed=traits.categories and not awaiting),
            ids(*folder, any_of=_MIXED_CATEGORIES, needed=traits.categories and not awaiting),
            ids(SENT, any_of=_NO_ANSWER_TERMS, needed=traits.has_quota and not awaiting),
        ),
    )
    refs = dict.fromkeys((*everything.refs, *hits.refs))
    alone: set[str] = set()
    if traits.web_link and not view.mail.hides_mail:  # in Gmail, a thread has its first mail's id
        alone = {ref.id for ref in refs if ref.id == ref.thread_id}
        alone -= {ref.thread_id for ref in refs if ref.id != ref.thread_id}
    return _Period(
        mail=[ref for ref in refs if ref.id not in drafts],
        hits={ref for ref in hits.refs if ref.id not in drafts},
        sent=sent,
        complete=hits.complete and everything.complete,
        bulk=bulk,
        mostly_bulk=mostly_bulk,
        no_answers=no_answers if traits.has_quota else sent,
        alone=alone,
    )


async def _by_threads(
    view: AccountView, people: Correspondents, awaiting: bool, search: Search, folder: Sequence[str]
) -> _Period:
    terms = [f"in:{label.lower()}" for label in folder]
    terms += [f"-{category}" for category in _BULK_CATEGORIES if not awaiting]
    listed = ThreadList(view, people, search.narrowed(*terms))
    await (listed.list_all() if awaiting else listed.list_without_bulk())
    threads = listed.threads.values()
    mail = [one for each in threads for one in each.messages if DRAFT not in one.labels]
    mail.sort(key=lambda one: (one.received, one.id), reverse=True)
    return _Period(
        mail=[Ref(one.id, one.thread_id) for one in mail],
        hits={Ref(one.id, one.thread_id) for one in mail if one.labels.issuperset(folder)},
        sent={one.id for one in mail if SENT in one.labels},
        complete=listed.complete,
        mostly_bulk=listed.mostly_bulk,
        no_answers={one.id for one in mail if is_forward(one)},
        versions={each.id: each.version for each in threads},
    )
