"""The gate and the engine refuse by themselves what the services also refuse before them."""

import asyncio
from contextlib import contextmanager

import pytest
from support.harness import EVERYTHING
from support.later import HOUR, iso
from support.letters import confirming, letter

from mailward.app import App
from mailward.clock import now
from mailward.errors import Conflict, Invalid, NotAllowed, NotFound, RateLimited
from mailward.jobs import recovery
from mailward.jobs.duplicates import StillClaimed, claimant_lock
from mailward.jobs.kinds import DeleteStep, JobKind, JobPayload, MessageStep, RelabelStep
from mailward.jobs.records import Actor, Grant, NewStep, StepState
from mailward.jobs.writer import Lease
from mailward.mail.types import Criteria, Filter, Label

pytestmark = pytest.mark.anyio
FENCED = "not available here|cannot be added"
RAW = b"To: bo@example.org\r\nSubject: Mine\r\n\r\nMy own words"


class Gate:
    """An account's engine under the fence `Leads`, with no service in front of it."""

    def __init__(self, app, box):
        self.jobs = app.jobs
        self.mail = box.receive(labels=["INBOX", "Leads"])
        (self.fence_id,) = self.mail.labels - {"INBOX"}
        self.engine = app.services(box.address, Grant(tuple(EVERYTHING.split(",")), "Leads")).engine

    def staged(self, step):
        return self.engine.stage(JobKind.DELETE, JobPayload(), [NewStep(step)], 0)

    def leased(self, step):
        job = self.jobs.approve(self.staged(step), Actor.TERMINAL, now(), 60)
        return Lease(job, self.jobs.lease(job), ()), self.jobs.step(job, DeleteStep, 0)

    @contextmanager
    def claim(self, step):
        with self.engine.writer.claim(*self.leased(step)) as claim:
            yield claim


@pytest.fixture
async def app(world):
    app = App(world.home)
    yield app
    await app.close()


@pytest.fixture
def gate(app, box):
    return Gate(app, box)


@pytest.mark.parametrize(
    "write",
    [
        lambda claim, gate: claim.save_label(Label(gate.fence_id, "Renamed")),
        lambda claim, gate: claim.delete_label(),
        lambda claim, gate: claim.create_filter(Filter(Criteria(query="x"), ("STARRED",))),
        lambda claim, gate: claim.delete_filter("any"),
    ],
    ids=["save_label", "delete_label", "create_filter", "delete_filter"],
)
async def test_a_claim_makes_no_write_that_reaches_past_the_fence(gate, write):
    with (
        gate.claim(DeleteStep(label_id=gate.fence_id)) as claim,
        pytest.raises(NotAllowed, match=FENCED),
    ):
        await write(claim, gate)


async def test_a_claim_does_not_take_the_fences_label_off(gate):
    async with gate.engine.at_once(JobKind.INTERNAL, JobPayload()) as run:
        step = RelabelStep(act="processed_label", ids=[gate.mail.id])
        with run.claim_new(step) as claim, pytest.raises(NotAllowed, match=FENCED):
            await claim.relabel([gate.mail.id], [], [gate.fence_id])
    assert gate.fence_id in gate.mail.labels


async def test_a_claim_leaves_the_owners_drafts_alone_under_a_fence(gate, box):
    draft_id = box.add_draft(RAW)
    with gate.claim(DeleteStep()) as claim:
        with pytest.raises(NotFound):
            await claim.save_draft(RAW + b"!", "", replacing=draft_id)
        with pytest.raises(NotFound):
            await claim.delete_draft(draft_id)
    assert box.drafts[draft_id].raw == RAW


async def test_a_deletion_covers_only_the_messages_that_were_approved(gate, box):
    with gate.claim(DeleteStep(ids=["ff"])) as claim, pytest.raises(RuntimeError):
        await claim.delete_messages([gate.mail.id])
    assert gate.mail.id in box.messages


@pytest.mark.parametrize(
    "meanwhile", ["lease lost", "job cancelled", "step ended", "fence", "pause"]
)
async def test_a_claim_is_refused_for_what_has_happened_since_the_lease(world, gate, meanwhile):
    lease, step = gate.leased(DeleteStep(ids=[gate.mail.id]))
    if meanwhile == "lease lost":
        gate.jobs.release(lease.job.id, lease.token)
    elif meanwhile == "job cancelled":  # while its request was out, which was refused for rate
        gate.jobs.update_step(lease.job, step, StepState.CLAIMED)
        gate.jobs.cancel_rest(lease.job)
        gate.jobs.update_step(lease.job, step, StepState.PENDING)
    elif meanwhile == "step ended":
        gate.jobs.update_step(lease.job, step, StepState.CANCELLED)
    elif meanwhile == "fence":
        world.configure(label="Other")
    else:
        world.pause()
    refusal = pytest.raises((NotAllowed, Conflict), match=r"interrupted|was cancelled|rules|paused")
    with refusal, gate.engine.writer.claim(lease, step):
        pass


async def test_only_an_offered_choice_or_a_message_of_a_send_can_be_picked(gate):
    job = gate.engine.ask(gate.staged(DeleteStep(ids=[gate.mail.id])), ["Why"])
    with pytest.raises(Invalid, match="choices"):
        gate.engine.approve(job, job.digest, Actor.TERMINAL, choice="anything")
    with pytest.raises(Invalid, match="left out"):
        gate.engine.approve(job, job.digest, Actor.TERMINAL, skip=[0])


async def test_a_yes_holds_only_for_its_digest_and_by_a_channel_that_is_on(gate):
    job = gate.engine.ask(gate.staged(DeleteStep(ids=[gate.mail.id])), ["Why"])
    with pytest.raises(Invalid, match="digest"):
        gate.engine.approve(job, "0" * 64, Actor.TERMINAL)
    with pytest.raises(NotAllowed, match="switched off"):
        gate.engine.approve(job, job.digest, Actor.CLIENT)
    with pytest.raises(NotAllowed, match="switched off"):
        gate.engine.answer(job, gate.engine.issue_nonce(job, ()), False)


async def test_a_job_is_leased_only_once_it_is_approved(gate):
    with pytest.raises(Conflict):
        gate.jobs.lease(gate.staged(DeleteStep(ids=[gate.mail.id])))


async def test_a_message_that_has_ended_cannot_be_edited_settled_or_tried_again(world, app):
    async with world.serve() as assistant:
        job = app.jobs.get((await assistant.send(letter(0), letter(1)))["send_id"])
    step = app.jobs.update_step(job, app.jobs.step(job, MessageStep, 0), StepState.REJECTED)
    with pytest.raises(Conflict, match="no longer be changed"):
        app.jobs.replace_content(job, step, RAW, "digest")
    async with world.owner() as owner:
        with pytest.raises(Conflict, match="unknown"):
            owner.settle(job, True, Actor.TERMINAL)
        with pytest.raises(Conflict, match="tried again"):
            owner.try_again(job, Actor.TERMINAL)


async def test_only_so_many_jobs_wait_for_the_owner(world, monkeypatch):
    monkeypatch.setattr("mailward.jobs.engine.MAX_WAITING", 1)
    async with world.serve() as assistant:
        await assistant.send(letter(0))
        prepared = await assistant.prepare_send(messages=[letter(1)])
        refusal = await assistant.refused("confirm_send", **confirming(prepared))
    assert "already waiting" in refusal["message"]


@pytest.mark.parametrize("trait", ["masked", "unchecked", "edited"])
async def test_a_message_that_needs_a_person_does_not_leave_unattended(world, app, box, trait):
    world.configure(send={"unattended": True})
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()])
        job = app.jobs.get(prepared["send_id"])
        marked = {trait: ("body",) if trait == "edited" else True}
        app.jobs.update_step(job, app.jobs.step(job, MessageStep, 0), **marked)
        assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "waiting"
    assert box.submissions == []


@pytest.mark.parametrize("rules", [{"unattended": False}, {"blocked": ["ana@example.org"]}])
async def test_each_message_is_held_to_the_rules_in_force_at_its_claim(world, google, box, rules):
    world.configure(send={"unattended": True})
    google.on("messages.send", lambda call: world.configure(send=rules), times=1)
    async with world.serve() as assistant:
        await assistant.send(letter(0), letter(1))
    assert len(box.submissions) == 1


async def test_what_the_rules_approved_is_not_taken_up_once_they_ask(world, app, clock):
    world.configure(send={"unattended": True})
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[letter()], send_at=iso(clock.now() + 600))
        assert (await assistant.confirm_send(**confirming(prepared)))["state"] == "scheduled"
    world.configure(send={"unattended": False})
    clock.advance(601)
    assert [job.state for job in await app.run_due()] == ["waiting"]


async def test_undo_is_refused_while_running_in_a_pause_and_without_the_capability(world, app, box):
    world.configure(allow=EVERYTHING.split(","), approval={"changes_over": 0})
    async with world.serve() as assistant:
        change = await assistant.organize_mail(message_ids=[box.receive().id], actions=["archive"])
    job = app.jobs.get(change["change_id"])

    async def undo(job, *capabilities):
        services = app.services(box.address, Grant(capabilities))
        await recovery.undo(services.context, services.engine, job.id, Actor.MODEL)

    with pytest.raises(NotAllowed, match="organize"):
        await undo(job, "read")
    engine = app.services(box.address, job.grant).engine
    async with engine.at_once(JobKind.EDIT, JobPayload()) as run:
        with pytest.raises(Conflict, match="still running"):
            await undo(run.job, *EVERYTHING.split(","))
    world.pause()
    with pytest.raises(NotAllowed, match="paused"):
        await undo(job, "read", "organize")
    assert app.jobs.get(job.id).state == "waiting"


async def test_in_a_pause_nothing_is_asked_for_approved_or_begun(world, gate):
    job = gate.staged(DeleteStep(ids=[gate.mail.id]))
    world.pause()
    with pytest.raises(NotAllowed, match="paused"):
        gate.engine.request(job)
    with pytest.raises(NotAllowed, match="paused"):
        gate.engine.approve(job, job.digest, Actor.TERMINAL)
    with pytest.raises(NotAllowed, match="paused"):
        async with gate.engine.at_once(JobKind.EDIT, JobPayload()):
            pass


async def test_a_worker_that_is_closing_claims_nothing(gate):
    async with gate.engine.at_once(JobKind.INTERNAL, JobPayload()) as run:
        await gate.engine.close()
        with pytest.raises(asyncio.CancelledError):
            run.claim_new(RelabelStep(act="processed_label", ids=[]))


async def test_a_long_wait_is_not_sat_out_under_a_lease(gate, clock):
    async with gate.engine.at_once(JobKind.INTERNAL, JobPayload()) as run:
        await run.wait_as_told(RateLimited("Soon.", 60))
        with pytest.raises(RateLimited):
            await run.wait_as_told(RateLimited("Later.", 600))


async def test_a_late_job_goes_back_to_the_owner_without_being_started(gate, clock):
    job = gate.jobs.approve(gate.staged(DeleteStep(ids=[gate.mail.id])), Actor.TERMINAL, now(), 1e5)
    clock.advance(2 * HOUR)
    assert gate.engine.resume(job).state == "waiting"


async def test_a_change_is_not_settled_or_undone_while_its_claimant_lives(world, app, box):
    world.configure(allow=EVERYTHING.split(","), approval={"changes_over": 0})
    async with world.serve() as assistant:
        change = await assistant.organize_mail(message_ids=[box.receive().id], actions=["archive"])
    job = app.jobs.get(change["change_id"])
    services, step = app.services(box.address, job.grant), app.jobs.step(job, RelabelStep, 0)
    for state in (StepState.CLAIMED, StepState.UNKNOWN):
        app.jobs.update_step(job, step, state)
    app.jobs.close(job)
    with claimant_lock(world.home, job, step):
        assert StepState.UNKNOWN in (await services.engine.look(app.jobs.get(job.id))).counts
        with pytest.raises(StillClaimed):
            await recovery.undo(services.context, services.engine, job.id, Actor.MODEL)
    assert StepState.UNKNOWN not in (await services.engine.look(app.jobs.get(job.id))).counts


async def test_what_gmail_could_not_send_is_refused_before_anyone_is_asked(world, monkeypatch):
    monkeypatch.setattr("mailward.providers.gmail_api.methods.MAX_MESSAGE_BYTES", 100)
    async with world.serve() as assistant:
        refusal = await assistant.refused("prepare_send", messages=[letter()])
    assert "Gmail takes at most" in refusal["message"]


async def test_a_deletion_is_not_undone_or_ended_by_an_undo(app, gate, box):
    job = gate.staged(DeleteStep(ids=[gate.mail.id]))
    services = app.services(box.address, job.grant)
    with pytest.raises(Invalid, match="cannot be undone"):
        await recovery.undo(services.context, services.engine, job.id, Actor.MODEL)
    assert gate.jobs.get(job.id).undecided
