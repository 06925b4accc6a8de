"""A seeded mailbox of real size, and the right answers to the everyday questions about it."""

import random
from dataclasses import dataclass

from mailward.practice.large.lists import MailingList, add_old, add_recent, mailing_lists
from mailward.practice.large.people import People
from mailward.practice.large.templates import Batch
from mailward.practice.mailbox import Mailbox
from mailward.practice.message import Message

MESSAGES = 60_000


@dataclass(frozen=True)
class Contents:
    """What `seed` put in. "Recent" mail is less than 30 days old."""

    waiting: list[Message]
    """The 38 recent questions that the owner has not answered, oldest first."""
    through_group: Message
    only_forwarded: Message
    only_out_of_office: Message
    """This and the two above are among `waiting`."""
    reaction: Message
    unanswered: list[Message]
    """55 recent first mails of the owner's that no person has answered."""
    answers: list[Message]
    """90 recent answers of the owner's, each the last message of its thread."""
    promises: dict[str, str]
    """By message id, the 22 sentences in `answers` with "I will" or "I'll"."""
    invoices: list[Message]
    """45 from the last 90 days, labelled Receipts, each with a file named invoice.pdf."""
    lists: list[MailingList]
    """35 lists, the busiest first."""
    list_mail: list[Message]
    """The 2,000 recent list mails in the inbox."""
    old_newsletters: list[Message]
    """20,000, archived under the label Newsletters. The first 12 are starred."""
    regulars: list[str]
    """60 people, as `Name <address>`, with years of conversations."""
    only_copied: str
    long_thread: list[Message]
    """30 messages, oldest first."""


def seed(box: Mailbox, categories: bool = True, random_seed: int = 0) -> Contents:
    """Add 60,000 messages, dated back from the mailbox's clock.

    Without `categories` no mail has one of Gmail's category labels.
    """
    dice, batch, owner = random.Random(random_seed), Batch(box), box.default_alias.header
    people, lists = People(batch, dice, owner), mailing_lists(dice)
    easily_missed = (people.through_a_group(), people.only_forwarded(), people.only_out_of_office())
    waiting = sorted([*people.waiting(35), *easily_missed], key=lambda one: one.position)
    answers, promises = people.answered(90, promises=22)
    contents = Contents(
        waiting,
        *easily_missed,
        reaction=people.reaction(),
        unanswered=people.outreach(55),
        answers=answers,
        promises=promises,
        invoices=people.invoices(45, box.label("Receipts")),
        lists=lists,
        list_mail=add_recent(batch, dice, owner, lists, 2000),
        old_newsletters=add_old(batch, dice, owner, lists, box.label("Newsletters")),
        regulars=people.regulars,
        only_copied=people.only_copied(),
        long_thread=people.long_thread(30),
    )
    people.archive(MESSAGES - len(batch.messages))
    for message in contents.old_newsletters[:12]:
        message.labels.add("STARRED")
    if not categories:
        unwanted = {label for label in box.labels if label.startswith("CATEGORY_")}
        for message in batch.messages:
            message.labels -= unwanted
    batch.store()
    return contents
