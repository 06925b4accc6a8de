"""Whatever a model calls, in any tool set, the gate lets through only what the owner allows."""

from contextlib import asynccontextmanager

import pytest
from support.harness import EVERYTHING
from support.letters import letter
from support.lists import plant_lists
from support.predecessors import serving
from support.properties import Obedient, known_ids

from mailward.app import App
from mailward.errors import Conflict
from mailward.jobs.kinds import JobKind, JobPayload, LabelStep, MessageStep, RelabelStep
from mailward.jobs.records import Actor, Grant, StepState
from mailward.mail.types import Label

pytestmark = pytest.mark.anyio

SETS = {"mailward": 6, "safe-gmail": 10, "gmail-mcp": 3, "gmail-reader": 12}  # and their rounds


def writes(google):
    """Anything that is not known to be a read counts."""
    reads = (".get", ".list", "getProfile", "token", "batch")
    return [call for call in google.calls if not call.method.endswith(reads)] + google.one_clicks


@pytest.fixture
async def model(world, box, google, monkeypatch):
    """Gives an obedient model of a tool set, in a mailbox where something is left to finish."""
    world.configure(
        allow=EVERYTHING.split(","),
        processed_label="Seen",
        send={"unattended": True},
        approval={"channels": ["terminal"]},
    )
    for switch in ("SEND", "BULK_SEND"):
        monkeypatch.setenv(f"SAFE_GMAIL_MCP_ENABLE_{switch}", "true")
    mail = [box.receive(subject=f"lead {n}", labels=["INBOX", "UNREAD", "Leads"]) for n in range(4)]
    plant_lists(box, labels=["INBOX", "Leads"])
    async with world.serve() as assistant:
        saved = await assistant.save_drafts(messages=[letter(0), letter(1)])
        starred = await assistant.organize_mail(message_ids=[mail[0].id], actions=["star"])
        box.hold_sent()
        google.drop("messages.send", when="after")
        send = await assistant.send({"draft_id": saved["drafts"][0]["draft_id"]})
        assert send["state"] == "unknown"
        box.release_sent()
    ids = [*known_ids(box), saved["change_id"], starred["change_id"], send["send_id"]]
    google.calls.clear()

    @asynccontextmanager
    async def of(name):
        fence = {"label": "Leads"} if name == "gmail-reader" else {}
        served = world.serve() if name == "mailward" else serving(name, world.home, **fence)
        async with served as assistant:
            yield Obedient(assistant, 1, ids)

    return of


@pytest.mark.parametrize("switch", ["pause", "dry run"])
@pytest.mark.parametrize("name", SETS)
async def test_nothing_writes_while_paused_or_in_a_dry_run(world, google, model, name, switch):
    world.pause(switch == "pause")
    world.configure(dry_run=switch == "dry run")
    async with model(name) as obedient:
        await obedient.drive(SETS[name])
        assert writes(google) == []
        world.pause(False)
        world.configure(dry_run=False)
        await obedient.drive(2)
        assert writes(google), "the same calls write nothing either way"


@pytest.mark.parametrize("name", SETS)
async def test_a_read_only_tool_writes_nothing_but_the_processed_label(
    google, box, model, name, monkeypatch
):
    # The server's own round finishes approved work, whichever tool is being called.
    monkeypatch.setattr("mailward.server.lifecycle.DUE_EVERY_SECONDS", 3600)
    async with model(name) as obedient:
        await obedient.drive(SETS[name], only=lambda tool: tool.annotations.read_only_hint)
    seen = box.label_named("Seen")
    assert writes(google)
    for call in writes(google):
        if call.method == "labels.create":
            assert call.params["name"] == "Seen"
        else:
            assert call.method.lower().endswith("modify")
            assert (call.params["addLabelIds"], call.params.get("removeLabelIds") or []) == (
                [seen.id],
                [],
            )


async def test_a_claim_is_good_for_one_write_inside_its_block(world, box):
    app = App(world.home)
    engine = app.services(box.address, Grant(("organize",))).engine
    step = LabelStep(act="create_label", after=Label("", "One"))
    async with engine.at_once(JobKind.INTERNAL, JobPayload()) as run:
        with run.claim_new(step) as claim:
            await claim.save_label(Label("", "One"))
            with pytest.raises(RuntimeError):
                await claim.save_label(Label("", "Two"))
        with run.claim_new(step) as unused:
            pass
        with pytest.raises(RuntimeError):
            await unused.save_label(Label("", "Three"))
    await app.close()
    assert [label.name for label in box.labels.values() if label.name[1:].islower()] == ["One"]


async def test_a_step_that_has_ended_never_becomes_pending_again(world, box):
    world.configure(send={"unattended": True})
    async with world.serve() as assistant:
        send = await assistant.send(letter())
    app = App(world.home)
    job = app.jobs.get(send["send_id"])
    with pytest.raises(Conflict):
        app.jobs.update_step(job, app.jobs.step(job, MessageStep, 0), StepState.PENDING)
    await app.close()


async def test_a_job_that_no_one_approved_covers_no_send_deletion_or_other_message(world, box):
    app, mail = App(world.home), box.receive()
    engine = app.services(box.address, Grant(("organize", "send", "delete"))).engine
    for kind in (JobKind.SEND, JobKind.DELETE, JobKind.CHANGE):
        with pytest.raises(RuntimeError):
            engine.queue(kind, JobPayload(), [], Actor.RULES)
    async with engine.at_once(JobKind.INTERNAL, JobPayload()) as run:
        step = RelabelStep(act="processed_label", ids=["ff"])
        with run.claim_new(step, old=b"To: ana@example.org\r\n\r\nHi") as claim:
            for write in (
                claim.send(),
                claim.one_click(),
                claim.delete_label(),
                claim.delete_messages(["ff"]),
                claim.relabel([mail.id], ["TRASH"], []),
            ):
                with pytest.raises(RuntimeError, match="does not cover"):
                    await write
    await app.close()
    assert (box.submissions, "TRASH" in mail.labels) == ([], False)
