"""One page of search results from a 20,000-message folder on a real Dovecot, over loopback.

Run it with: scripts/bench imap
A page is list_threads, then get_threads with headers and snippets. "First" is a new connection
with nothing remembered; "again" repeats it. Both are medians, after Dovecot has built its indexes.
"""

import asyncio
import base64
import statistics
import sys
import time
from contextlib import aclosing

import rig
from support.dovecot import find_dovecot, running_dovecot
from support.imap import DovecotSite

from mailward.providers.protocol import Detail, Query

MESSAGES = 20_000
RUNS = 3
NOW = int(time.time())
FILE = base64.encodebytes(bytes(30_000)).decode()
SEARCHES = [
    ("", 20),
    ("", 100),
    ("from:person7@example.org", 20),
    ("is:unread newer_than:7d", 20),
    (f"before:{NOW - 300 * 86_400}", 20),
    ("has:attachment", 20),
    ("zeppelin", 20),
]


def message(number):
    """Threads of three, one message every half hour; one in twenty has a 30 kB file."""
    root = number - number % 3
    text = f"Order {number}{' by zeppelin' * (number % 500 == 0)}. " + "More words here. " * 40
    lines = [
        f"From: Person <person{number % 200}@example.org>",
        "To: me@example.com",
        f"Subject: Topic {root}",
        f"Message-ID: <{number}.bench@example.org>",
        *[f"References: <{root}.bench@example.org>"] * (root != number),
        "MIME-Version: 1.0",
    ]
    if number % 20:
        lines += ["Content-Type: text/plain", "", text]
    else:
        lines += ["Content-Type: multipart/mixed; boundary=b", "", "--b", "", text, "--b"]
        lines += ["Content-Type: application/pdf; name=order.pdf"]
        lines += ["Content-Transfer-Encoding: base64", "", FILE, "--b--"]
    return "\n".join(lines).encode(), NOW - (MESSAGES - number) * 1_800


async def page(site, mailbox, text, limit):
    """Threads found, milliseconds, commands, and kilobytes received."""
    commands, received = len(site.commands), site.server.bytes_received
    started = time.perf_counter()
    listed = await mailbox.list_threads(Query(text), limit)
    threads = await mailbox.get_threads(listed.items, Detail.HEADERS)
    return (
        len(threads.found),
        (time.perf_counter() - started) * 1000,
        len(site.commands) - commands,
        (site.server.bytes_received - received) / 1000,
    )


async def measure(site, text, limit):
    runs = []
    for _ in range(1 + RUNS):
        mailbox = site.open("Big")
        await mailbox.labels()
        runs.append(
            [*await page(site, mailbox, text, limit), *await page(site, mailbox, text, limit)]
        )
        await mailbox.close()
    found, *first, _, ms, commands, kilobytes = map(statistics.median, zip(*runs[1:], strict=True))
    figures = " | ".join(f"{each:,.0f}" for each in (found, *first, ms, commands, kilobytes))
    print(f"| {text or '(none)'} | {figures} |", flush=True)


async def main():
    if not find_dovecot():
        sys.exit("This benchmark needs Dovecot: Debian's package is dovecot-imapd.")
    rig.print_machine()
    with running_dovecot() as server, server.account() as account:
        account.fill("Big", map(message, range(MESSAGES)))
        async with aclosing(DovecotSite(account)) as site:
            _, ms, _, _ = await page(site, site.open("Big"), "", 20)
            print(f"{MESSAGES:,} messages; the very first page, with no index yet: {ms:,.0f} ms\n")
            print("| Query | Threads | First: ms | commands | kB | Again: ms | commands | kB |")
            print("|---" * 8 + "|")
            for text, limit in SEARCHES:
                await measure(site, text, limit)


if __name__ == "__main__":
    asyncio.run(main())
