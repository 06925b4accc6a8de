"""One quota for each account, shared by all processes, and one deadline for each tool call."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from mailward.errors import RateLimited
from mailward.jobs.kinds import JobKind, SendPayload
from mailward.jobs.records import Actor, Grant
from mailward.jobs.table import JobTable
from mailward.providers.pacing import approved_work, one_deadline
from mailward.providers.protocol import Detail
from mailward.store import Store
from mailward.store.cipher import Cipher

pytestmark = pytest.mark.anyio

RAW = b"To: ana@example.org\r\nSubject: Offer\r\n\r\nTen.\r\n"


@pytest.fixture
def process(clock, connect_api, usage):
    """Opens the account as one more process would, with 600 units a minute: 30 header reads."""

    def connect(address="me@example.com", **gmail):
        gmail = {"units_per_minute": 600, "deadline_seconds": 40} | gmail
        return connect_api(gmail=gmail, usage=usage(address))

    return connect


@pytest.fixture
def read(box):
    ids = [message.id for message in box.fill(100)]

    async def count_read(mailbox, wanted):
        return len((await mailbox.get_messages(ids[:wanted], Detail.HEADERS)).found)

    return count_read


async def test_a_batch_gives_what_fits_and_says_when_to_ask_for_the_rest(clock, box, process):
    mailbox, _ = process()
    ids = [message.id for message in box.fill(40)]
    got = await mailbox.get_messages(ids, Detail.HEADERS)
    assert (list(got.found), list(got.missing)) == (ids[:30], ids[30:])
    assert {type(error) for error in got.missing.values()} == {RateLimited}
    clock.advance(got.missing[ids[30]].retry_after)
    assert list((await mailbox.get_messages(ids[30:], Detail.HEADERS)).found) == ids[30:]


async def test_processes_share_an_accounts_minute_but_not_anothers(google, process, read):
    assert await read(process()[0], 20) == 20
    assert await read(process()[0], 20) == 10
    assert google.units == 600
    assert await read(process("other@example.com")[0], 20) == 20


async def test_the_minute_slides_and_a_call_waits_within_its_deadline(clock, process, read):
    mailbox, _ = process()
    await read(mailbox, 20)
    clock.advance(50)
    started = clock.now()
    assert await read(mailbox, 50) == 30
    assert 5 < clock.now() - started < 40


async def test_all_requests_of_a_tool_call_have_one_deadline(clock, process, read):
    mailbox, _ = process(deadline_seconds=100)
    with one_deadline():
        assert [await read(mailbox, 30) for _ in range(3)] == [30, 30, 0]
    assert await read(mailbox, 30) == 30


async def test_a_slow_google_cannot_stretch_a_call_but_a_slow_person_can(clock, google, process):
    mailbox, _ = process()
    google.on("labels.list", lambda _: clock.advance(10))
    with one_deadline():
        clock.advance(300)  # the owner reads a dialog
        for _ in range(5):
            await mailbox.labels()
        with pytest.raises(RateLimited, match="out of time"):
            await mailbox.labels()


async def test_a_task_that_outlives_its_call_is_not_held_to_that_deadline(clock, process, read):
    mailbox, _ = process()
    await read(mailbox, 30)
    with one_deadline():
        task = asyncio.create_task(read(mailbox, 10))
    clock.advance(45)
    assert await task == 10


async def test_room_is_kept_for_approved_work_while_it_is_under_way(clock, box, process, read):
    reader, _ = process(deadline_seconds=1)
    _, sender = process()
    started = clock.now()
    with approved_work():
        await sender.preflight()
    assert await read(reader, 100) == 20
    with approved_work():
        await sender.preflight()
        await sender.send(RAW, "")
    assert len(box.submissions) == 1
    assert clock.now() - started < 30
    clock.advance(10)
    assert await read(reader, 100) == 4  # all that the send has left


@pytest.mark.parametrize(("due_in", "read_now"), [(30, 20), (-30, 20), (3600, 30), (-3600, 30)])
async def test_room_is_kept_for_an_approved_job_that_is_due(
    home, clock, process, read, due_in, read_now
):
    with closing(Store(home).database) as database:
        jobs = JobTable(database, Cipher(lambda _: bytes(32)))
        job = jobs.add(
            account="me@example.com",
            kind=JobKind.SEND,
            grant=Grant(()),
            payload=SendPayload(),
            expires=clock.now() + 60,
            digest="d",
        )
        jobs.approve(job, Actor.PAGE, clock.now() + due_in, 60)
    reader, _ = process(deadline_seconds=1)
    assert await read(reader, 100) == read_now


async def test_approved_work_waits_out_a_whole_minute(box, process, read):
    mailbox, sender = process()
    await read(mailbox, 30)
    with pytest.raises(RateLimited):
        await sender.preflight()
    with approved_work():
        await sender.preflight()
        await sender.send(RAW, "")
    assert len(box.submissions) == 1


async def test_what_google_refused_for_rate_is_not_counted(google, process, read):
    mailbox, _ = process()
    google.fail("messages.get", 429, times=10)
    assert await read(mailbox, 30) == 30


async def test_a_clock_that_is_set_back_does_not_block_the_account(clock, process, read):
    mailbox, _ = process()
    await read(mailbox, 30)
    clock.advance(-3600)
    assert await read(mailbox, 30) == 30


async def test_without_a_database_reading_goes_on_within_the_quota(home, process, read):
    mailbox, _ = process()
    await mailbox.labels()
    with closing(sqlite3.connect(home.database)) as database:
        database.execute("DROP TABLE quota")
    assert await read(mailbox, 40) == 30


async def test_a_tool_error_says_how_long_to_wait(clock, world, box):
    world.configure(gmail={"units_per_minute": 200})
    mail = box.fill(4)
    for each in mail[:3]:
        async with world.serve() as assistant:
            await assistant.read_mail(message_ids=[each.id])
    async with world.serve() as assistant:
        error = await assistant.refused("read_mail", message_ids=[mail[3].id])
        clock.advance(error["retry_after"])
        await assistant.read_mail(message_ids=[mail[3].id])
