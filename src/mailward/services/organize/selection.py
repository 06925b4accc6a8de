"""From a change as it was asked for to exactly which messages gain and lose which labels."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mailward.config import Capability
from mailward.errors import Invalid, LimitReached, NotFound
from mailward.features import Feature
from mailward.jobs.context import JobContext
from mailward.mail.text import visible
from mailward.mail.types import DRAFT, INBOX, SENT, SPAM, STARRED, TRASH, UNREAD
from mailward.policy.label_names import check_label_name, find_label, tidy_label_name
from mailward.providers.protocol import Detail, Ref
from mailward.services.organize.labels import Labels
from mailward.view.fence import FEW, is_from
from mailward.view.fetching import require_all
from mailward.view.queries import Search
from mailward.view.safe import SafeMessage

MAX_MESSAGES = 200_000
_MAX_ON_DAILY_QUOTA = 400  # nine searches, which fit in a call
MAX_IDS = 5000
MAX_THREADS = 100
_PHRASE = re.compile(r'"([^"]*)"')
_EMPTY_TERM = re.compile(r"^[\s*-]*$|[({][\s*-]*[)}]|(?:^|[\s({])-?\w+:(?:[\s)}]|$)")
# Gmail may read these as a message's id, though it never gives one out so spelled.
_RESPELLED_ID = re.compile(r"(?![1-9a-f][0-9a-f]*\Z)(?i:[-+]?(?:0x)?[0-9a-f]+)|[^:=]*[:=](?s:.*)")

BINS = frozenset({TRASH, SPAM})
PLACES = BINS | {INBOX}
"""A message is in at most one of these."""

_SIDE_TABS = {"CATEGORY_PROMOTIONS", "CATEGORY_SOCIAL", "CATEGORY_UPDATES", "CATEGORY_FORUMS"}

ACTIONS: dict[str, tuple[set[str], set[str]]] = {
    "archive": (set(), {INBOX}),
    "inbox": ({INBOX}, {TRASH, SPAM}),
    "read": (set(), {UNREAD}),
    "unread": ({UNREAD}, set()),
    "star": ({STARRED}, set()),
    "unstar": (set(), {STARRED}),
    "trash": ({TRASH}, {INBOX}),
    "spam": ({SPAM}, {INBOX}),
}
"""The labels that each action adds and removes."""


@dataclass(frozen=True)
class LabelChange:
    """The guards judge this, so it does not matter how a change was asked for."""

    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    create: tuple[str, ...] = ()  # names of labels that are to be made, then added

    @property
    def bins(self) -> bool:
        return bool(BINS.intersection(self.add))

    @property
    def hides(self) -> bool:
        """Whether the owner is less likely to see the mail afterwards."""
        quietens = INBOX in self.remove or UNREAD in self.remove
        return self.bins or quietens or bool(_SIDE_TABS.intersection(self.add))


@dataclass(frozen=True)
class Change:
    message_ids: Sequence[str] | None = None
    thread_ids: Sequence[str] | None = None
    query: str | None = None
    actions: Sequence[str] = ()
    add_labels: Sequence[str] = ()
    remove_labels: Sequence[str] = ()
    spare: bool = False  # leave starred mail, and threads in which the owner has written
    labels_by_id: bool = False


@dataclass(frozen=True)
class Selected:
    ids: Sequence[str]
    not_found: Sequence[str] = ()
    search: Search | None = None
    spared: dict[str, int] = field(default_factory=dict)
    all_exist: bool = True
    alerts: frozenset[str] = frozenset()  # security alerts, among the messages that were read
    omitted: Mapping[str, int] = field(default_factory=dict)  # by the provider, by reason


class Selector:
    def __init__(self, context: JobContext, labels: Labels) -> None:
        self._context = context
        self._labels = labels

    async def relabelling(self, change: Change) -> LabelChange:
        add: set[str] = set()
        remove: set[str] = set()
        create: dict[str, str] = {}
        for action in change.actions:
            add |= ACTIONS[action][0]
            remove |= ACTIONS[action][1]
        labels = await self._labels.all() if change.add_labels or change.remove_labels else ()

        def id_of(name: str) -> str:
            label = None if change.labels_by_id else find_label(labels, name)
            label = label or self._labels.with_id(labels, name)
            return label.id if label else ""

        for name in change.add_labels:
            if label_id := id_of(name):
                add.add(label_id)
            elif change.labels_by_id:
                raise _no_such_label(name)
            else:
                name = tidy_label_name(name)
                check_label_name(name)
                create.setdefault(name.casefold(), name)
        for name in change.remove_labels:
            if not (label_id := id_of(name)):
                raise _no_such_label(name)
            remove.add(label_id)
        if not (add or remove or create):
            raise Invalid("Nothing is asked for.", "Give actions, add_labels or remove_labels.")
        if add & remove or len(add & PLACES) > 1:
            raise Invalid("These actions or labels contradict each other.", "Give one of them.")
        if (add | remove) & {SENT, DRAFT, "CHAT"}:
            raise Invalid("Gmail alone sets SENT, DRAFT and CHAT.", "Leave them out.")
        await self._context.mail.protect(*add, *remove)
        if not self._context.can(Feature.TRASH):
            if add & BINS:
                self._context.permissions.require(Capability.ORGANIZE, Feature.TRASH)
            remove -= BINS
        if not self._context.mail.traits.reads_spam and INBOX in add:
            remove.discard(SPAM)  # spam cannot be read there, so the journal would miss it
        return LabelChange(tuple(sorted(add)), tuple(sorted(remove)), tuple(create.values()))

    async def select(self, change: Change) -> Selected:
        given = (change.message_ids, change.thread_ids, change.query)
        if sum(each is not None for each in given) != 1 or not any(given):
            raise Invalid(
                "Say which mail, by exactly one of message_ids, thread_ids and query.",
                "None of them may be empty.",
            )
        if change.query is not None:
            return await self._by_query(change.query, change.spare)
        if change.spare:
            raise Invalid("`spare` goes with `query`.", "Leave out the ids that should be spared.")
        if change.thread_ids:
            return await self._by_thread(list(dict.fromkeys(change.thread_ids)))
        return await self.by_id(change.message_ids or ())

    async def by_id(self, given: Sequence[str]) -> Selected:
        ids = list(dict.fromkeys(given))
        if len(ids) > MAX_IDS:
            raise LimitReached(f"At most {MAX_IDS} ids at once.", "Use a query instead.")
        if len(ids) > FEW:
            # Hidden ids stay in the count of what did not change, as unknown ones do.
            drafts = await self._drafts()
            # These are not read, so the guards and the journal know them by their spelling alone.
            respelled = dict.fromkeys(filter(_RESPELLED_ID.fullmatch, ids))
            real = [each for each in ids if each not in drafts and each not in respelled]
            spared = {"drafts": len(drafts.intersection(ids))}
            return Selected(real, list(respelled), spared=spared, all_exist=False)
        found = require_all(await self._context.mail.get_messages(ids, Detail.HEADERS))
        return self._of_messages(list(found.values()), [each for each in ids if each not in found])

    async def _by_thread(self, ids: Sequence[str]) -> Selected:
        if len(ids) > MAX_THREADS:
            raise LimitReached(f"At most {MAX_THREADS} threads at once.", "Use a query instead.")
        refs = await self._context.mail.versioned(ids)
        threads = require_all(await self._context.mail.get_threads(refs, Detail.HEADERS))
        messages = [each for thread in threads.values() for each in thread.messages]
        return self._of_messages(messages, [each for each in ids if each not in threads])

    def _of_messages(self, messages: Sequence[SafeMessage], not_found: Sequence[str]) -> Selected:
        senders = self._context.rules().security_senders
        real = [each for each in messages if DRAFT not in each.labels]
        return Selected(
            ids=[each.id for each in real],
            not_found=not_found,
            spared={"drafts": len(messages) - len(real)},
            alerts=frozenset(each.id for each in real if is_from(each, senders)),
        )

    async def _by_query(self, query: str, spare: bool) -> Selected:
        search = self._context.read_query(query)
        refuse_empty_terms(search.text)
        most = self._most_by_query()
        finding = self._context.guarded_search.messages(search, most=most)
        matches, drafts = await asyncio.gather(finding, self._drafts())
        if not matches.complete:
            raise LimitReached(
                f"This query matches more than {most:,} messages, the most for one change now.",
                "Narrow it, as by date.",
            )
        refs = [ref for ref in matches.refs if ref.id not in drafts]
        spared = await self._to_spare(refs) if spare else {}
        left = set().union(*spared.values())
        counts = {why: len(ids) for why, ids in spared.items()}
        ids = [ref.id for ref in refs if ref.id not in left]
        return Selected(ids, search=search, spared=counts, omitted=matches.omitted)

    def _most_by_query(self) -> int:
        """Return how many messages to list at most, since listing can spend a daily quota too."""
        if not (cost := self._context.guarded_search.quota(_MAX_ON_DAILY_QUOTA)):
            return MAX_MESSAGES
        share = min(1, cost["requests_left_today"] / cost["requests_needed"])
        return max(FEW, int(share * _MAX_ON_DAILY_QUOTA))

    async def _drafts(self) -> set[str]:
        """Return the message ids of the drafts, which take no label and cannot be trashed."""
        return {
            ref.id for ref in (await self._context.guarded_search.messages(Search(), [DRAFT])).refs
        }

    async def _to_spare(self, refs: Sequence[Ref]) -> dict[str, set[str]]:
        starred, written_in = await asyncio.gather(
            self._context.guarded_search.messages(Search(spam_and_trash=True), [STARRED]),
            self._context.mail.outside.written_in({ref.thread_id for ref in refs}),
        )
        stars = {ref.id for ref in starred.refs} & {ref.id for ref in refs}
        answered = {ref.id for ref in refs if ref.thread_id in written_in}
        return {"starred": stars, "answered": answered - stars}


def refuse_empty_terms(query: str) -> None:
    """Refuse a term such as subject:(), with which a change would reach more than was meant."""
    if _EMPTY_TERM.search(_PHRASE.sub(lambda it: "x" if it[1].strip() else "()", visible(query))):
        raise Invalid(
            "The query, or a term of it, is empty.",
            "Say which mail, as in from:news@example.com. Quote a word that ends in a colon.",
        )


def _no_such_label(name: str) -> NotFound:
    return NotFound(f"There is no label {name[:100]!r}.", "mailbox_status lists them.")
