"""The difference that changes make to messages' labels: what the journal holds, and undo reads."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from mailward.jobs.kinds import RelabelStep
from mailward.jobs.records import Step
from mailward.providers.protocol import Event

LabelDiff = dict[str, dict[str, bool]]
"""For each message that changed, the labels that it gained (True) and lost (False)."""


def combined(changes: Iterable[tuple[str, Mapping[str, bool]]]) -> LabelDiff:
    """Return the net effect of changes in order: a label that came and went is no difference."""
    net: LabelDiff = {}
    accumulate(net, changes)
    return net


def accumulate(net: LabelDiff, changes: Iterable[tuple[str, Mapping[str, bool]]]) -> None:
    """Add later changes to `net`, at a cost that does not depend on its size."""
    for message_id, labels in changes:
        difference = net.setdefault(message_id, {})
        for label, gained in labels.items():
            if difference.get(label) is (not gained):
                del difference[label]
            else:
                difference[label] = gained
        if not difference:
            del net[message_id]


def as_difference(gained: Iterable[str], lost: Iterable[str]) -> dict[str, bool]:
    return dict.fromkeys(lost, False) | dict.fromkeys(gained, True)


def net_of(events: Iterable[Event], ids: Collection[str]) -> LabelDiff:
    """Return what history says has happened to these messages."""
    return combined(
        (event.ref.id, as_difference(event.added, event.removed))
        for event in events
        if event.ref.id in ids
    )


def first_turns(events: Iterable[Event], ids: Collection[str]) -> LabelDiff:
    """Return which way each label of these messages went first."""
    first: LabelDiff = {}
    for event in events:
        if event.ref.id in ids:
            earlier = first.get(event.ref.id, {})
            first[event.ref.id] = as_difference(event.added, event.removed) | earlier
    return first


def turns_in(events: Iterable[Event], ids: Collection[str]) -> Counter[tuple[str, str]]:
    """Count how often each label came or went, by message and label. History may repeat itself."""
    turns: Counter[tuple[str, str]] = Counter()
    last: dict[tuple[str, str], bool] = {}
    for event in events:
        if event.ref.id in ids:
            for label, gained in as_difference(event.added, event.removed).items():
                turns[event.ref.id, label] += last.get((event.ref.id, label)) is not gained
                last[event.ref.id, label] = gained
    return turns


def journalled(steps: Iterable[Step[RelabelStep]]) -> LabelDiff:
    """Return what these steps of a change have done, taken together."""
    return combined(entry for step in steps for entry in step.payload.diff.items())


def unconfirmed(steps: Iterable[Step[RelabelStep]]) -> set[str]:
    """Return the messages that these steps may have changed more than the history has shown."""
    return {each for step in steps if step.payload.awaits for each in unaccounted(step.payload)}


def unaccounted(chunk: RelabelStep) -> list[str]:
    """Return the messages for which the journal lacks something that was asked."""
    asked = as_difference(chunk.adding or (), chunk.remove).keys()
    return [each for each in chunk.ids if not asked <= chunk.diff.get(each, {}).keys()]


def unrecorded(steps: Iterable[Step[RelabelStep]]) -> int:
    """Return how many messages these steps wrote to without learning what it did to them."""
    return sum(step.payload.unrecorded for step in steps)
