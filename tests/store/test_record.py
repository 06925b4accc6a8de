"""What is stored, for how long, and what happens when the database cannot be trusted."""

import sqlite3
import stat
import sys
from contextlib import closing

import pytest
from support.harness import COMMAND
from support.letters import confirming, keep_as_drafts, letter

from mailward.app import App
from mailward.auth.accounts import Accounts
from mailward.errors import Unavailable
from mailward.store import wipe_account
from mailward.store.database import DAY, Database
from mailward.store.schema import MIGRATIONS

pytestmark = pytest.mark.anyio
BODY = "marmalade"
TABLES = ("items", "steps", "spending", "own_mail", "audit")


def query(home, sql):
    with closing(sqlite3.connect(home.database)) as database, database:
        return database.execute(sql).fetchall()


def on_disk(home):
    return b"".join(path.read_bytes() for path in home.path.rglob("mailward.db*"))


def log(home):
    store = App(home).store
    with closing(store.database):
        return store.audit.latest(None)


async def test_every_call_and_decision_is_logged_with_no_body_or_plain_query(world, home):
    async with world.serve() as assistant:
        await assistant.search_mail(query=BODY)
        await assistant.refused("read_mail", message_ids=["nope"])
        prepared = await assistant.prepare_send(messages=[letter(body=BODY)])
        await assistant.confirm_send(**confirming(prepared))
        assert BODY.encode() not in on_disk(home)
    await world.approve(prepared["send_id"])
    entries = log(home)
    assert [(entry.action, entry.outcome) for entry in entries] == [
        ("search_mail", "ok"),
        ("read_mail", "not_found"),
        ("prepare", "prepared"),
        ("prepare_send", "prepared"),
        ("ask", "waiting"),
        ("confirm_send", "waiting"),
        ("approve", "terminal"),
        ("send", "sending"),
        ("send", "sent"),
    ]
    last = entries[-1]
    assert (last.recipients, last.subject) == (["ana@example.org"], "Note 0")
    assert last.digest == prepared["digest"]
    assert Accounts(home).secret("me@example.com")["refresh_token"].encode() not in on_disk(home)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
async def test_only_the_owner_can_read_the_state(world, home):
    async with world.serve() as assistant:
        await assistant.prepare_send(messages=[letter()])
        modes = {stat.S_IMODE(path.stat().st_mode) for path in home.path.glob("mailward.db*")}
    assert (modes, stat.S_IMODE(home.path.stat().st_mode)) == ({0o600}, 0o700)


async def test_a_message_is_purged_once_it_is_no_longer_needed(world, home):
    def stored():
        return query(home, "SELECT count(content) FROM steps")[0][0]

    async with world.serve() as assistant:
        sent, cancelled, _ = [await assistant.send(letter(n)) for n in range(3)]
        await world.approve(sent["send_id"])
        await assistant.cancel_send(send_id=cancelled["send_id"])
        world.age(DAY + 3600)
        await assistant.list_outbox()
        assert stored() == 1  # the expired one can still be kept as a draft
        world.age(DAY)
        assert (await assistant.list_outbox())["sends"] == []
    assert stored() == 0


async def test_nothing_but_the_ids_of_drafts_is_kept_past_thirty_days(world, home, box):
    async with world.serve() as assistant:
        saved = await assistant.save_drafts(messages=[letter(0), letter(1)])
    world.age(29 * DAY)
    assert log(home)
    world.age(2 * DAY)
    assert log(home) == []
    assert {table for table in TABLES if query(home, f"SELECT 1 FROM {table}")} == {"own_mail"}
    box.delete_draft(saved["drafts"][0]["draft_id"])
    async with world.serve() as assistant:
        await assistant.save_drafts(messages=[letter(2)])
    assert {row[0] for row in query(home, "SELECT draft_id FROM own_mail")} == set(box.drafts)


async def test_an_unknown_send_loses_its_content_with_age_and_still_blocks(
    world, home, google, box
):
    world.configure(send={"unattended": True})
    google.drop("messages.send", when="before")
    async with world.serve() as assistant:
        send = await assistant.send(letter())
    world.age(400 * DAY)
    async with world.serve() as assistant, world.owner() as owner:
        assert (await assistant.refused("prepare_send", messages=[letter()]))["error"] == "conflict"
        assert (await assistant.list_outbox())["sends"][0]["state"] == "unknown"
        assert query(home, "SELECT facts, content FROM steps") == [("", None)]
        assert query(home, "SELECT facts FROM items") == [("",)]
        owner.settle(owner.get(send["send_id"]), False, "terminal")
        assert (await assistant.send(letter()))["state"] == "sent"


async def test_the_log_names_who_decided(world, home, box):
    box.fill(30)
    async with world.serve() as assistant, world.owner() as owner:
        change = await assistant.organize_mail(query="in:inbox", actions=["trash"])
        await owner.undo(owner.get(change["change_id"]), "terminal")
        job = owner.get((await assistant.send(letter()))["send_id"])
        await keep_as_drafts(owner, job)
    lines = {(entry.action, entry.outcome, entry.actor) for entry in log(home)}
    assert lines >= {
        ("ask", "waiting", "model"),
        ("cancel", "cancelled (terminal)", "terminal"),
        ("reject", "kept (page)", "page"),
    }


@pytest.mark.parametrize("keep_log", [False, True])
async def test_disconnecting_wipes_the_account(world, home, keep_log):
    async with world.serve() as assistant:
        await assistant.save_drafts(messages=[letter()])
        await assistant.send(letter())
    wipe_account(home, "me@example.com", keep_log)
    kept = {table for table in TABLES if query(home, f"SELECT 1 FROM {table}")}
    assert kept == ({"audit"} if keep_log else set())
    assert (b"ana@example.org" in on_disk(home)) == keep_log


async def test_stored_bytes_that_were_swapped_are_not_sent(world, home, box):
    async with world.serve() as assistant:
        send = await assistant.send(letter(1), letter(2))
    query(home, "UPDATE steps SET content = (SELECT content FROM steps WHERE position = 1)")
    await world.approve(send["send_id"])
    assert box.submissions == []


@pytest.mark.parametrize("damage", ["garbage", "emptied", "newer"])
async def test_a_database_that_cannot_be_trusted_stops_sending(world, home, box, damage):
    world.configure(send={"unattended": True}, limits={"send": "1/day"})
    async with world.serve() as assistant:
        await assistant.send(letter(1))
    if damage == "newer":
        query(home, "PRAGMA user_version = 99")
    else:
        home.database.write_bytes(b"not a database" * 500 if damage == "garbage" else b"")
    before = home.database.read_bytes()
    async with world.serve() as assistant:
        refusal = await assistant.refused("prepare_send", messages=[letter(2)])
        assert (await assistant.search_mail())["threads"]
    assert (refusal["error"], len(box.submissions)) == ("unavailable", 1)
    assert home.database.read_bytes() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.fresh_python
async def test_a_full_disk_stops_sending(world, home, box):
    world.configure(send={"unattended": True})
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()])
    full = ["sh", "-c", 'ulimit -f 1; exec "$@" 2>/dev/null', "sh", *COMMAND]
    # Under the limit, Python would leave truncated bytecode behind.
    async with world.stdio(command=full, env={"PYTHONDONTWRITEBYTECODE": "1"}) as assistant:
        assert (await assistant.refused("confirm_send", **confirming(prepared)))[
            "error"
        ] == "unavailable"
    assert box.submissions == []
    async with world.serve() as assistant:
        assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "sent"


def test_a_migration_keeps_the_rows_and_is_all_or_nothing(home):
    with closing(Database(home)) as database:
        database.run("INSERT INTO switches VALUES ('paused')")
    adding = "ALTER TABLE switches ADD COLUMN since REAL DEFAULT 7"
    with pytest.raises(Unavailable):
        Database(home, [*MIGRATIONS, f"{adding}; NOT SQL"]).rows("SELECT 1")
    assert query(home, "SELECT * FROM switches") == [("paused",)]
    with closing(Database(home, [*MIGRATIONS, adding])) as database:
        assert [tuple(row) for row in database.rows("SELECT * FROM switches")] == [("paused", 7)]
    with pytest.raises(Unavailable, match="newer"):
        Database(home).rows("SELECT 1")
