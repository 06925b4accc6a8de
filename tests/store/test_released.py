"""What the first release stored opens whole. See released/README.md."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from support.harness import World
from support.letters import subjects_sent

from mailward.practice import Message
from mailward.practice.google import EVERY_SCOPE
from mailward.practice.labels import Label
from mailward.practice.oauth import Grant
from mailward.practice.store import Change

pytestmark = pytest.mark.anyio

RELEASED = Path(__file__).parent / "released"
CONTENTS = json.loads((RELEASED / "contents.json").read_text())
ITEMS, MAIL = CONTENTS["items"], CONTENTS["mail"]
ME = "me@example.com"
TIMES = {
    "items": ("created", "expires", "closed", "lease_until"),
    **dict.fromkeys(("steps", "spending", "own_mail", "audit"), ("at",)),
}


@pytest.fixture
def world(home, google, box):
    """The stored folder and its mailboxes, as if they had been written just now."""
    world = World(home, google)
    shutil.copytree(RELEASED / "state", home.path, dirs_exist_ok=True)
    for path in (home.path, *home.path.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)
    shift = time.time() - CONTENTS["written"]
    with closing(sqlite3.connect(home.path / "mailward.db")) as database, database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
        for table, columns in TIMES.items():
            later = ", ".join(f"{name} = {name} + {shift}" for name in columns)
            database.execute(f"UPDATE {table} SET {later}")
    mailboxes = json.loads((RELEASED / "mailboxes.json").read_text())
    for account in json.loads((home.path / "accounts.json").read_text())["accounts"]:
        restored = google.account(account["address"], "Sam Rivers")
        restore(restored, mailboxes[account["address"]], shift)
        secret = json.loads((home.path / f"secrets/login-{account['entry']}.json").read_text())
        grant = Grant(restored, frozenset(EVERY_SCOPE))
        google.oauth.new_refresh_token(grant, secret["refresh_token"])
    return world


def restore(box, stored, shift):
    for number in range(len(stored["labels"])):
        box.label(f"Placeholder {number}")  # so that new labels get new ids
    box.labels |= {key: Label(key, name) for key, name in stored["labels"].items()}
    box.filters |= stored["filters"]
    for one in stored["messages"]:
        raw, received = one["raw"].encode(), one["received"] + int(shift * 1000)
        box.keep(Message(one["id"], one["thread_id"], set(one["labels"]), raw, received))
    box.drafts |= {key: box.messages[message] for key, message in stored["drafts"].items()}
    box.restore_history(map(history_record, stored["history"]))


def history_record(line):
    number, kind, message_id, thread_id, *labels = line.split(" ")
    after, changed = (tuple(filter(None, each.split(","))) for each in labels)
    return Change(int(number), kind, message_id, thread_id, after, changed)


async def printed(world, *command):
    result = await world.run(*command, "--json")
    assert result.returncode == 0, result.stderr
    return result.stdout


def id_of(name):
    return ITEMS[name]["id"]


def unfinished(item):
    """It was approved, so a later release may go on with it, and may name its state otherwise."""
    return item["phase"] in ("running", "stalled")


def labels_of(box, name):
    return [{box.labels[one].name for one in box.messages[key].labels} for key in MAIL[name]]


async def test_the_commands_show_all_that_was_stored(world):
    log = map(json.loads, (await printed(world, "log")).splitlines())
    entries = [[one["action"], one["outcome"], one["item"], one["subject"]] for one in log]
    assert [entry for entry in CONTENTS["log"] if entry not in entries] == []

    outbox = {row["id"]: row for row in json.loads(await printed(world, "outbox"))["items"]}
    assert set(CONTENTS["outbox"]) <= set(outbox)
    for name, item in ITEMS.items():
        if item["id"] in CONTENTS["outbox"]:
            assert outbox[item["id"]]["kind"] == item["kind"], name
            assert unfinished(item) or outbox[item["id"]]["state"] == item["state"], name

    undoable = json.loads(await printed(world, "undo", "--list"))["changes"]
    assert set(CONTENTS["undoable"]) <= {row["id"] for row in undoable}


async def test_the_tools_show_the_accounts_budgets_and_sends(world):
    async with world.serve() as assistant:
        sends = {row["send_id"]: row for row in (await assistant.list_outbox())["sends"]}
        mine, hosted = (await assistant.mailbox_status())["accounts"]
    assert (mine["address"], hosted["address"]) == (ME, "hosted@example.com")
    assert mine["budgets"]["send"] <= CONTENTS["budgets"]["send"]
    assert mine["budgets"]["drafts"] == CONTENTS["budgets"]["drafts"]
    for name, item in ITEMS.items():
        if item["kind"] == "send":
            assert unfinished(item) or sends[item["id"]]["state"] == item["state"], name


async def test_a_waiting_send_delivers_the_stored_bytes(world, box):
    waiting = [item for item in ITEMS.values() if "raw" in item]
    for item in waiting:
        await world.approve(item["id"])
    sent = {each.raw.decode(): each.thread_id for each in box.submissions}
    assert len(waiting) == 4
    assert {item["raw"] for item in waiting} <= set(sent)
    assert sent[ITEMS["send of a draft waiting"]["raw"]] == MAIL["reply"]["thread_id"]
    assert MAIL["reply"]["draft_id"] not in box.drafts


async def test_approved_sends_finish_and_none_is_repeated(world, box):
    async with world.serve() as assistant:
        await assistant.list_outbox()
        world.age(31)
        for name in ("running", "stalled", "claimed", "unknown", "done", "prepared"):
            item = ITEMS[f"send {name}"]
            await assistant.confirm_send(send_id=item["id"], digest=item["digest"])
        for name in ("send unknown", "send claimed"):
            text = f"Olá. This is the text of {name}."
            again = {"to": ["ana@example.org"], "subject": name, "body": text}
            refusal = await assistant.refused("prepare_send", messages=[again], account=ME)
            assert refusal["error"] == "conflict"
    assert sorted(subjects_sent(box)) == ["send after the claimed", "send running", "send stalled"]


async def test_what_waited_can_be_approved(world, box):
    for kind in ("change", "delete", "delete label", "filter", "pair", "question"):
        await world.approve(id_of(f"{kind} waiting"))
    assert labels_of(box, "change waiting") == [{"Filed"}] * 4
    assert MAIL["delete waiting"][0] not in box.messages
    assert box.label_named("Old") is None
    assert {"subject": "filter waiting"} in [rule["criteria"] for rule in box.filters.values()]
    paired = json.loads(await printed(world, "pair", "list"))
    assert {"pair.done@example.org", "pair.waiting@example.org"} <= set(paired)


async def test_changes_and_edits_can_be_undone(world, box):
    edits = ("draft revised", "draft made", "draft discarded", "label renamed", "filter deleted")
    async with world.serve() as assistant:
        for name in ("change done", "change trashed", "filter done", *(f"edit {e}" for e in edits)):
            undone = await assistant.undo_change(change_id=id_of(name))
            assert undone["changed"], (name, undone)
    assert labels_of(box, "change done") == [{"INBOX", "UNREAD"}] * 4
    assert labels_of(box, "change trashed") == [{"INBOX", "UNREAD"}] * 2
    assert b"My own words." in box.drafts[MAIL["edited draft"]].raw
    subjects = {draft.header("Subject") for draft in box.drafts.values()}
    assert "Discarded" in subjects and "edit draft made" not in subjects
    assert box.label_named("Before")
    criteria = [rule["criteria"] for rule in box.filters.values()]
    assert {"from": "shop@example.net"} in criteria and {"subject": "filter done"} not in criteria


async def test_a_draft_made_under_a_fence_is_still_inside_it(world, google):
    google.account("hosted@example.com").label("Leads")
    async with world.serve(label="Leads") as assistant:
        found = await assistant.search_mail(query="in:drafts", account=ME)
    assert {row["subject"] for row in found["threads"]} == {"fenced draft"}
