"""Looking at a practice mailbox's labels, and taking a change through the owner's approval."""

from collections import Counter


def ids(messages):
    return [message.id for message in messages]


def names(box, message):
    return {box.labels[label].name for label in message.labels}


def snapshot(box):
    """Every message's labels."""
    return {key: set(message.labels) for key, message in box.messages.items()}


def own_labels(box):
    return {label.name for label in box.labels.values() if not label.is_system}


def methods(google):
    return Counter(call.method for call in google.calls)


async def approved(world, assistant, change):
    """The result of a change that had to wait, once the owner has said yes."""
    assert change["state"] == "waiting"
    await world.approve(change["change_id"])
    return await assistant.organize_mail(change_id=change["change_id"])


async def review_of(world, change):
    async with world.owner() as owner:
        return await owner.review(owner.get(change["change_id"]))
