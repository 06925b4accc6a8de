"""Seeded mail for the benchmarks."""

import random
import textwrap
import time

_WORDS = (
    "the harbour map sign plan board visitor ferry route draft proof colour print week budget "
    "meeting review north gate path museum order delivery timber frame we should could will "
    "check move keep agree send change before after with about for and then"
)
HOUR = 3600


def prose(seed, words=31):
    dice = random.Random(seed)
    return " ".join(dice.choices(_WORDS.split(), k=words)).capitalize() + "."


def conversation(box, length, subject="Signs for the north gate", quoted=None):
    """Each message adds 31 words and quotes its parent whole, or only `quoted` lines of it."""
    messages, history = [], ""
    for number in range(length):
        body = textwrap.fill(prose(number), 72) + "\n" + history
        content = {"body": body, "received": time.time() - (length - number) * HOUR}
        content |= {"reply_to": messages[-1]} if messages else {"subject": subject}
        if number % 2:
            messages.append(box.write("Ana Reis <ana@example.org>", **content))
        else:
            messages.append(box.receive("Ana Reis <ana@example.org>", **content))
        last = messages[-1]
        lines = (
            f">{'' if line[:1] in '>' else ' '}{line}\n" for line in body.splitlines()[:quoted]
        )
        history = f"\nOn {last.received:%a, %d %b %Y at %H:%M}, {last.header('From')} wrote:\n"
        history += "".join(lines)
    return messages


def letters(box, count, topic, labels=("INBOX", "UNREAD"), **options):
    """One-message threads, each from another person."""
    sender, subject = f"Person {{n}} <{topic}{{n}}@example.org>", f"About the {topic}, part {{n}}"
    return box.fill(count, sender, labels, subject=subject, body=prose(topic, 120), **options)


def newsletters(box, count, senders=20, seconds_apart=600):
    """From `senders` lists at example.net, one list after the other."""
    headers = {"List-Unsubscribe": "<https://example.net/leave>", "Precedence": "bulk"}
    each, oldest = count // senders, time.time() - count * seconds_apart
    return [
        message
        for number in range(senders)
        for message in box.fill(
            each,
            f"List {number} <list{number}@example.net>",
            subject="News, issue {n}",
            body=prose(number),
            headers=headers,
            received=oldest + (number + 1) * each * seconds_apart,
            seconds_apart=seconds_apart,
        )
    ]
