"""Every fault, at every request of every kind of job and of its undo.

A clean run gives the requests, and the mailbox as it must end. Then each fault strikes each write
before and after it takes effect, and each read once, since it has no effect. Whatever was reported
as done must be so. After the owner and a second server have done what the reports ask of them, the
mailbox must be as in the clean run, and undo must bring back what it brought back then.
"""

import asyncio
import sqlite3
import threading
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime

import pytest
from support.harness import eventually, json_of
from support.letters import confirming, letter, parsed, subjects_sent, text_of
from support.organizing import names, own_labels

from mailward.admin.decisions import Decision, Verb
from mailward.admin.owner import OwnerService
from mailward.app import App
from mailward.errors import MailwardError
from mailward.jobs.kinds import JobKind
from mailward.jobs.records import Actor, Phase, StepState
from mailward.practice.errors import Refusal
from mailward.practice.wire import Dropped

pytestmark = pytest.mark.anyio
OWNER = Actor.TERMINAL
DRAFT = b"From: me@example.com\r\nTo: ana@example.org\r\nSubject: Mine\r\n\r\nAn hour's work.\r\n"
READS = ("list", "get", "getProfile")


def state_of(box):
    drafts = [(parsed(one.raw)["Subject"], text_of(one.raw).strip()) for one in box.drafts.values()]
    mail = [one for one in box.messages.values() if not one.labels & {"DRAFT", "SENT"}]
    return {
        "sent": sorted(subjects_sent(box)),
        "drafts": sorted(drafts),
        "mail": [names(box, one) for one in mail],
        "labels": own_labels(box),
        "filters": sorted(str(one["criteria"]) for one in box.filters.values()),
    }


class Scene:
    """A mailbox that is laid out afresh for each case, and its owner."""

    def __init__(self, world, box, clock):
        self.world, self.google, self.box, self.clock = world, world.google, box, clock
        # Approved work runs in the terminal's process, so another one must see its lease lapse.
        self.terminal, self.app = App(world.home), App(world.home)
        self.owner, self.page = OwnerService(self.terminal), OwnerService(self.app)

    def lay_out(self):
        box = self.box
        self.clock.advance(2 * 24 * 3600)  # past budgets, and past what the last case left
        box.delay_history(0)
        for message_id in list(box.messages):
            box.delete(message_id)
        for name in own_labels(box):
            box.delete_label(box.label(name))
        box.filters.clear()
        box.submissions.clear()
        headers = {"List-Unsubscribe": "<mailto:leave@club.example?subject=stop>"}
        places = (["INBOX", "Work"], ["Work/Acme"])
        self.mail = [box.receive(labels=each, headers=headers).id for each in places]
        self.draft = box.add_draft(DRAFT)
        self.filter = box.add_filter({"from": "old@example.org"}, {"removeLabelIds": ["INBOX"]})
        self.began = self.clock.now()

    def jobs(self, *kinds):
        recent = self.app.jobs.recent(kinds or list(JobKind), self.clock.now() - self.began)
        return [job for job in recent if job.created >= self.began]

    async def quiet(self):
        """Wait for all work to stop, also that of a worker which has lost its lease."""

        def is_quiet():
            claimed = self.google.in_flight or any(self.world.home.claims.glob("*"))
            return not (claimed or any(job.phase is Phase.RUNNING for job in self.jobs()))

        await eventually(is_quiet)

    async def approve(self, job_id):
        """Say yes to what waits. Return whether the job is then reported as done."""
        if (job := self.owner.get(job_id)).phase is Phase.WAITING:
            job = await self.owner.finish(self.owner.approve(job, job.digest, OWNER))
        return job.state in ("done", "sent")

    async def tend(self):
        """Let time pass, and do what the Outbox asks of its owner."""
        self.clock.advance(100)
        for job in await self.app.run_due():
            await self.page.finish(job)
        for job in self.jobs(JobKind.SEND, JobKind.UNSUBSCRIBE):
            with suppress(MailwardError):
                if StepState.UNKNOWN in (job := await self.page.look_in_sent(job)).counts:
                    self.page.settle(job, False, OWNER)  # the worst that a hasty owner can say
                if self.page.can_try_again(job := self.page.get(job.id)):
                    self.page.try_again(job, OWNER)

    async def undo_all(self):
        """Run a bare `mailward undo` until this case has nothing left to take back."""
        for _ in range(5):
            if job := next(filter(self.owner.can_undo, self.jobs()), None):
                undone = await self.owner.undo(job, OWNER)
                if undone.restoring:
                    await self.owner.finish(undone.restoring)
                    await self.approve(undone.restoring.id)
                if undone.incomplete:
                    self.clock.advance(300)


async def call(scene, assistant, tool, **arguments):
    """Call a tool, and approve what it asks for. Return whether it is reported as done."""
    reply = await assistant.call(tool, **arguments)
    result = json_of(reply)
    assert "internal error" not in str(result)
    if result.get("state") == "waiting":
        return await scene.approve(result.get("send_id") or result["change_id"])
    failed = reply.is_error or any("error" in each for each in result.get("drafts", ()))
    return not failed and result.get("state", "done") in ("done", "sent")


async def asked_to_send(scene, assistant, *letters):
    """Return the send that the owner has been asked about, once there is one."""
    if not (asked := [job for job in scene.jobs(JobKind.SEND) if job.phase is not Phase.PREPARED]):
        reply = await assistant.call("prepare_send", messages=list(letters))
        if not reply.is_error:
            await assistant.call("confirm_send", **confirming(json_of(reply)))
            asked = [scene.owner.get(json_of(reply)["send_id"])]
    return asked[0] if asked else None


async def send(scene, assistant):
    job = await asked_to_send(scene, assistant, letter(1), letter(2))
    return job and await scene.approve(job.id)


async def send_revised_draft(scene, assistant):
    job = await asked_to_send(scene, assistant, {"draft_id": scene.draft, "body": "Shorter."})
    sent = job and await scene.approve(job.id)
    return sent and not any(each.note for each in scene.owner.outcomes(scene.owner.get(job.id)))


async def keep_as_draft(scene, assistant):
    if not (job := await asked_to_send(scene, assistant, letter())):
        return False
    with suppress(MailwardError):
        await scene.owner.decide(job, Decision(Verb.KEEP, job.digest, frozenset({0})), OWNER)
    return scene.owner.outcomes(scene.owner.get(job.id))[0].label == "draft"


async def unsubscribe(scene, assistant):
    if not scene.jobs(JobKind.UNSUBSCRIBE):
        await assistant.call("unsubscribe", message_ids=scene.mail[:1])
    return any([await scene.approve(job.id) for job in scene.jobs(JobKind.UNSUBSCRIBE)])


async def snooze(scene, assistant):
    until = datetime.fromtimestamp(scene.clock.now() + 3600, UTC).isoformat(timespec="seconds")
    await assistant.organize_mail(message_ids=scene.mail, snooze_until=until)
    scene.clock.advance(3600)


async def end_snooze(scene, assistant):
    for job in await scene.terminal.run_due():
        await scene.owner.finish(job)
    return scene.jobs(JobKind.WAKE)[0].state == "done"


def tool(name, arguments):
    return lambda scene, assistant: call(scene, assistant, name, **arguments(scene))


UNDOABLE = {
    "save draft": tool("save_drafts", lambda it: {"messages": [letter()]}),
    "revise draft": tool(
        "save_drafts", lambda it: {"messages": [{"draft_id": it.draft, "body": "Shorter."}]}
    ),
    "discard draft": tool("discard_draft", lambda it: {"draft_id": it.draft}),
    "change": tool(
        "organize_mail",
        lambda it: {"message_ids": it.mail, "actions": ["trash"], "add_labels": ["Work"]},
    ),
    "rename label": tool("save_label", lambda it: {"name": "Work", "new_name": "Job"}),
    "create filter": tool("create_filter", lambda it: {"from": "a@b.org", "actions": ["star"]}),
    "delete filter": tool("delete_filter", lambda it: {"filter_id": it.filter}),
}
ACTS = UNDOABLE | {
    "create label": tool("save_label", lambda it: {"name": "New"}),
    "delete mail": tool("delete_forever", lambda it: {"message_ids": it.mail}),
    "delete label": tool("delete_forever", lambda it: {"label": "Work/Acme"}),
    "send": send,
    "send revised draft": send_revised_draft,
    "keep as draft": keep_as_draft,
    "unsubscribe": unsubscribe,
    "end snooze": end_snooze,
}


class Fault:
    """Strikes one request, in the mailbox's thread, while `during` runs an attempt."""

    def __init__(self, scene, kind, request, when):
        self.scene, self.kind = scene, kind
        self.struck, self.released = threading.Event(), threading.Event()
        self.disk = sqlite3.connect(":memory:", check_same_thread=False)
        scene.google.on(request[0], self.strike, when, times=1, skip=request[1])

    def strike(self, call):
        google = self.scene.google
        if self.kind == "outage":
            google.fail("*", 503, times=None)
        elif self.kind == "kill":  # nothing that the process does from now on counts
            google.fail("*", 400, times=None)
            with closing(sqlite3.connect(self.scene.world.home.database)) as database:
                database.backup(self.disk)
        elif self.kind == "late history":
            self.scene.box.delay_history(200)
        self.struck.set()
        if self.kind in ("cancel", "suspension"):
            self.released.wait(60)
        elif self.kind == "lost answer":
            raise Dropped
        elif status := {"refusal": 429, "outage": 503, "kill": 400}.get(self.kind):
            raise Refusal(status)

    async def during(self, attempt, meanwhile):
        """Return whether the attempt was reported as done."""
        scene, task = self.scene, asyncio.create_task(attempt)
        try:
            while not (self.struck.is_set() or task.done()):
                await asyncio.sleep(0.002)
            if self.kind == "cancel":
                task.cancel()
                await asyncio.wait([task])
                await asyncio.sleep(0.005)
            elif self.kind == "suspension":
                scene.world.lapse_leases()
                await scene.tend()
                await meanwhile()
        finally:
            self.released.set()
        await asyncio.wait([task])
        await scene.quiet()
        scene.google.clear_faults()
        assert self.struck.is_set()
        with closing(self.disk):
            if self.kind == "kill":
                with closing(sqlite3.connect(scene.world.home.database)) as database:
                    self.disk.backup(database)
                return False
        return not task.cancelled() and task.result()


def cases(methods):
    seen = Counter()
    kinds = ["outage", "lost answer", "cancel", "kill", "suspension"]
    kinds += ["late history"] * ("history.list" in methods)
    for method in methods:
        request = (method, seen[method])
        seen[method] += 1
        yield "refusal", request, "before"  # a refused request has no after
        for when in ["before"] if method.endswith(READS) else ["before", "after"]:
            yield from ((kind, request, when) for kind in kinds)


@pytest.mark.parametrize(
    ("name", "undoing"), [*((name, False) for name in ACTS), *((name, True) for name in UNDOABLE)]
)
async def test_every_fault_at_every_request(world, box, google, clock, name, undoing):
    world.configure(approval={"channels": ["terminal"]}, gmail={"backoff_seconds": 0.001})
    scene = Scene(world, box, clock)

    async def start():
        scene.lay_out()
        if name == "end snooze":
            await snooze(scene, first)
        if undoing:
            assert await ACTS[name](scene, first)

    async def attempt(assistant):
        if not undoing:
            return await ACTS[name](scene, assistant)
        change = [job for job in scene.jobs() if job.traits.undoable][-1]
        return await call(scene, assistant, "undo_change", change_id=change.id)

    async with world.serve() as first, world.serve() as second:
        try:
            for _ in range(2):  # the first run fills caches
                await start()
                before = state_of(box)
                google.reset_counts()
                assert await attempt(first)
                await scene.quiet()
                methods, done = [each.method for each in google.calls], state_of(box)
            assert done != before
            await scene.undo_all()
            undone = state_of(box)
            assert undone == before or undoing or name not in UNDOABLE

            for case in cases(methods):
                await start()
                reported = await Fault(scene, *case).during(attempt(first), lambda: attempt(second))
                assert not reported or state_of(box) == done, case
                for _ in range(0 if reported else 4):
                    await scene.tend()
                    reported = await attempt(second)
                    await scene.quiet()
                    if state_of(box) == done:
                        break
                    assert not reported, case
                assert state_of(box) == done, case
                await scene.undo_all()
                assert state_of(box) == undone, case
        finally:
            await scene.terminal.close()
            await scene.app.close()
