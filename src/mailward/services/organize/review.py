"""A change to mail as its owner reads it: in plain words, with a sample of the mail."""

import random
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter

from mailward.errors import MailwardError
from mailward.jobs.context import JobContext
from mailward.jobs.kinds import ChangePayload, RelabelStep
from mailward.jobs.records import Job
from mailward.jobs.review import Review, sample_table
from mailward.mail.types import INBOX, SPAM, STARRED, TRASH, UNREAD
from mailward.plural import counted
from mailward.providers.protocol import Detail
from mailward.services.organize.labels import Labels
from mailward.services.organize.relabeller import relabelling_of
from mailward.services.organize.selection import PLACES, LabelChange

SAMPLE = 25
_SMALL_SAMPLE = 5
_LONGEST_TITLE = 100
_TABS = ("Personal", "Social", "Promotions", "Updates", "Forums")
_PHRASES = {  # for a label that is gained, and for one that is lost; the weightiest first
    TRASH: ("move {} to Trash", "take {} out of Trash"),
    SPAM: ("move {} to Spam", "take {} out of Spam"),
    INBOX: ("move {} to the inbox", "archive {}"),
    **{
        f"CATEGORY_{tab.upper()}": (f"move {{}} to the {tab} tab", f"take {{}} off the {tab} tab")
        for tab in _TABS
    },
    UNREAD: ("mark {} unread", "mark {} read"),
    STARRED: ("star {}", "unstar {}"),
    "IMPORTANT": ("mark {} important", "mark {} not important"),
}

Planned = tuple[Sequence[str], LabelChange]


def _joined(planned: Iterable[Planned]) -> list[Planned]:
    """Join equal changes, but only neighbours: where two meet in a message, the later wins."""
    runs = groupby((each for each in planned if each[0]), key=itemgetter(1))
    return [(list(dict.fromkeys(one for ids, _ in run for one in ids)), how) for how, run in runs]


async def names_in(labels: Labels, changes: Iterable[LabelChange]) -> Mapping[str, str]:
    """Return the names of the owner's own labels among those that are added or removed."""
    own = {label for how in changes for label in how.add + how.remove} - _PHRASES.keys()
    return await labels.names(own) if own else {}


def in_words(how: LabelChange, names: Mapping[str, str], count: int | None = None) -> str:
    """Return a phrase such as "Archive 40 messages". With no count, it speaks of "it"."""
    # Mail that enters one place leaves the others, which goes without saying.
    remove = set(how.remove) - (PLACES if PLACES.intersection(how.add) else set())
    parts = [
        (phrases[label in remove], "")
        for label, phrases in _PHRASES.items()
        if label in how.add or label in remove
    ]
    for form, ids, new in (
        ("label {0} {1}", how.add, how.create),
        ("take {1} off {0}", remove, ()),
    ):
        if own := [*sorted(names.get(each, each) for each in ids if each not in _PHRASES), *new]:
            parts.append((form, _listed([f"“{name}”" for name in own])))
    mail = "it" if count is None else counted(count, "message")
    again = "it" if count in (None, 1) else "them"
    text = _listed([form.format(again if n else mail, of) for n, (form, of) in enumerate(parts)])
    return text[:1].upper() + text[1:]


async def title_of(labels: Labels, planned: Iterable[Planned]) -> str:
    groups = _joined(planned)
    count, title = len({each for ids, _ in groups for each in ids}), ""
    if len(groups) == 1:
        how = groups[0][1]
        title = in_words(how, await names_in(labels, [how]), count)
    if 0 < len(title) <= _LONGEST_TITLE:
        return title
    ways = f" in {len(groups)} steps" if len(groups) > 1 else ""
    return f"Change {counted(count, 'message')}{ways}"


async def review_change(context: JobContext, labels: Labels, job: Job) -> Review:
    steps = [step.payload for step in context.jobs.steps(job, RelabelStep)]
    groups = _joined((step.ids, relabelling_of(step)) for step in steps)
    names: Mapping[str, str] = {}
    table: tuple[tuple[str, ...], ...] = ()
    failures = []
    try:
        names = await names_in(labels, (how for _, how in groups))
        table = await _table(context, names, groups, _sample(job, groups))
    except MailwardError as error:
        failures.append(f"No sample of the mail could be fetched: {error.message}")
    details = [f"{in_words(how, names, len(ids))}." for ids, how in groups]
    if queries := job.payload_as(ChangePayload).queries:
        details += [f"Found by the search: {' '.join(query.split())}" for query in queries]
        if by_id := job.payload_as(ChangePayload).by_id:
            details.append(f"Picked by the assistant, with no search: {counted(by_id, 'message')}")
    if not context.mail.traits.reads_spam and any(SPAM in how.add for _, how in groups):
        details.append("Mailward cannot undo a move to Spam here. Gmail empties it after 30 days.")
    elif any(how.bins for _, how in groups):
        details.append("Gmail empties Trash and Spam after 30 days. Until then this can be undone.")
    return Review(job, job.payload.title, details=(*details, *failures), table=table)


def draw(job: Job, ids: Sequence[str], size: int) -> list[str]:
    """Return a sample seeded by the job's id, which whoever chose the mail could not know."""
    picks = random.Random(job.id).sample(range(len(ids)), min(size, len(ids)))
    return [ids[n] for n in sorted(picks)]


def _sample(job: Job, groups: Sequence[Planned]) -> list[str]:
    """Return the ids to show: alerts and mail for the bins first, so that no bulk buries them."""
    binned = dict.fromkeys(each for ids, how in groups if how.bins for each in ids)
    rest = dict.fromkeys(each for ids, _ in groups for each in ids if each not in binned)
    sample = [*job.payload_as(ChangePayload).alert_ids, *draw(job, list(binned), SAMPLE)]
    sample += draw(job, list(rest), max(_SMALL_SAMPLE, SAMPLE - len(sample)))
    return list(dict.fromkeys(sample))


async def _table(
    context: JobContext, names: Mapping[str, str], groups: Sequence[Planned], sample: list[str]
) -> tuple[tuple[str, ...], ...]:
    found = (await context.mail.get_messages(sample, Detail.HEADERS)).found
    shown = [each for each in sample if each in found]
    table = sample_table([found[each] for each in shown])
    if len(groups) < 2 or not table:
        return table
    fates = [
        "; ".join(in_words(how, names) for ids, how in groups if each in ids) for each in shown
    ]
    return tuple((*row, fate) for row, fate in zip(table, ["Change", *fates], strict=True))


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
