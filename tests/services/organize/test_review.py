"""What the owner reads before deciding on a change."""

import pytest
from support.organizing import ids, review_of

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def everything_waits(world):
    world.configure(approval={"changes_over": 0})


async def test_a_change_is_told_in_plain_words(world, box):
    mail = box.fill(40, labels=["INBOX", "Old"])
    titles = {
        "Move 40 messages to Trash": {"actions": ["trash"]},
        "Move 40 messages to Spam": {"add_labels": ["spam"]},
        "Move 40 messages to the inbox": {"actions": ["inbox"]},
        "Archive 40 messages, mark them read and star them": {
            "actions": ["star", "read", "archive"]
        },
        "Take 40 messages out of Trash": {"remove_labels": ["TRASH"]},
        "Move 40 messages to the Social tab": {"add_labels": ["CATEGORY_SOCIAL"]},
        "Label 40 messages “{0}” and “New” and take “Old” off them": {
            "add_labels": ["{0}", "New"],
            "remove_labels": ["old"],
        },
        "Change 40 messages": {"add_labels": ["x" * 200]},
        "Archive 1 message and mark it unread": {
            "message_ids": ids(mail[:1]),
            "actions": ["archive", "unread"],
        },
    }
    async with world.serve() as assistant:
        for title, how in titles.items():
            waiting = await assistant.organize_mail(**{"message_ids": ids(mail), **how})
            assert (await review_of(world, waiting)).title == title


async def test_harmless_bulk_does_not_bury_what_matters(world, box):
    box.fill(900)
    alert = box.receive("no-reply@accounts.google.com", subject="New sign-in")
    precious = box.fill(3, "boss@example.org", subject="Contract")
    changes = [
        {"query": "from:news@example.net\nOR from:accounts.google.com", "actions": ["archive"]},
        {"message_ids": ids(precious), "actions": ["trash"]},
    ]
    async with world.serve() as assistant:
        review = await review_of(world, await assistant.organize_mail(changes=changes))
    assert (review.title, "INBOX" in alert.labels) == ("Change 904 messages in 2 steps", True)
    assert review.details[:4] == (
        "Archive 901 messages.",
        "Move 3 messages to Trash.",
        "Found by the search: from:news@example.net OR from:accounts.google.com",
        "Picked by the assistant, with no search: 3 messages",
    )
    assert [(row[1], row[3]) for row in review.table[:5]] == [
        ("Subject", "Change"),
        ("New sign-in", "Archive it"),
        *[("Contract", "Move it to Trash")] * 3,
    ]


async def test_changes_to_one_message_are_told_in_the_order_in_which_they_happen(world, box):
    mail = box.receive()
    changes = [
        {"message_ids": [mail.id], "actions": [each]} for each in ("trash", "inbox", "trash")
    ]
    async with world.serve() as assistant:
        review = await review_of(world, await assistant.organize_mail(changes=changes))
    assert review.table[1][3] == "Move it to Trash; Move it to the inbox; Move it to Trash"


async def test_which_mail_is_shown_cannot_be_known_beforehand(world, box):
    mail, samples = ids(box.fill(200)), []
    async with world.serve() as assistant:
        for action in ("archive", "read"):
            waiting = await assistant.organize_mail(message_ids=mail, actions=[action])
            samples += [(await review_of(world, waiting)).table for _ in range(2)]
    assert samples[0] == samples[1] != samples[2] == samples[3]


async def test_the_change_is_still_told_when_gmail_is_out_of_reach(world, box, google):
    mail = box.receive(labels=["INBOX", "Old"])
    world.configure(gmail={"deadline_seconds": 0.5})
    async with world.serve() as assistant:
        waiting = await assistant.organize_mail(
            message_ids=[mail.id], actions=["archive"], remove_labels=["Old"]
        )
    google.fail("labels.list", 503, times=None)
    first, last = (await review_of(world, waiting)).details
    assert (first.startswith("Archive 1 message"), last.startswith("No sample")) == (True, True)
