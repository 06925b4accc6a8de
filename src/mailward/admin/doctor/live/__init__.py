"""Tests on the owner's own account what no document of Google's settles.

This module asks for consent, runs each probe and cleans up. `probes` has the probes, and `context`
what they work with.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Protocol

from mailward.admin.doctor.findings import Finding, Status, unexpected
from mailward.admin.doctor.live.context import NAME, LiveRun, Mismatch, Probe, Skipped
from mailward.admin.doctor.live.probes import PROBES
from mailward.admin.owner import OwnerService
from mailward.admin.verify import Unanswered, opened
from mailward.app import App
from mailward.auth.accounts import Account
from mailward.auth.tokens import Tokens, off_loop
from mailward.config import Capability
from mailward.errors import LimitReached, MailwardError, NotAllowed, NotFound
from mailward.features import Feature
from mailward.home import Home
from mailward.jobs.kinds import JobKind
from mailward.jobs.records import Actor, Grant, Job
from mailward.mail.types import INBOX, TRASH
from mailward.policy.capabilities import COMPOSE, MODIFY, READONLY, SEND
from mailward.providers.protocol import Question, supported
from mailward.providers.writes import Deleter, Labeler

# `allow` and the fence bound the model, and no model is here: the owner consents to each act.
# DELETE is for the test label alone. SEND is left out, so that this mailbox comes with no sender.
_ACTS = frozenset({Capability.READ, Capability.DRAFT, Capability.ORGANIZE, Capability.DELETE})
_GRANT = Grant((Capability.SEND,), "", "doctor", overrides={"approval": {"wait_seconds": 0}})
_GRANTED_BY = {READONLY: "read", COMPOSE: "draft", SEND: "send", MODIFY: "organize"}


class Person(Protocol):
    """The owner, at a real terminal."""

    async def consents(self, address: str, acts: Sequence[str]) -> bool: ...

    async def answer(self, question: Question) -> str:
        """Return the owner's choice, or raise `Unanswered`."""

    async def decide(self, owner: OwnerService, job: Job) -> Job:
        """Show the job whole, and return it as the owner's decision left it."""

    def watch(self, statement: str) -> None:
        """Tell the owner which statement is being tested."""


class _Questions:
    """Passes Google's questions to the owner, until the first refusal."""

    def __init__(self, person: Person) -> None:
        self._person = person
        self.refused = False

    async def ask(self, question: Question) -> str:
        if self.refused:
            raise Unanswered
        self.refused = True
        choice = await self._person.answer(question)
        self.refused = choice.startswith("DENY")
        return choice


async def run_probes(
    home: Home, account: Account, person: Person, report: Callable[[Finding], None]
) -> None:
    """Run the probes on one account. Each finding is reported at once, so Ctrl-C loses none."""
    app, questions, address = App(home), _Questions(person), account.address
    try:
        account = app.accounts.get(address)  # with the scopes that the last refresh showed
        settings = app.settings.current(address).model_copy(update={"allow": _ACTS, "label": None})
        services = app.services(address, _GRANT.for_owner())
        key, usage = await _key(app, account), app.store.quota(account.address)
        async with opened(account, key, settings, questions.ask, usage) as mailbox:
            run = LiveRun(
                account,
                settings,
                mailbox,
                services,
                lambda job: person.decide(OwnerService(app), job),
            )
            if not await person.consents(address, _acts(run)):
                report(Finding("live", Status.SKIPPED, "You did not consent.", about=address))
                return
            app.store.audit.record(address, "doctor --live", "consented")
            try:
                for probe in (each for each in PROBES if each.applies_to(run)):
                    person.watch(probe.statement)
                    report(await _try(run, probe, questions))
            finally:
                await _clean_up(run, report)
    except MailwardError as error:
        report(Finding.of("live", error, address))
    finally:
        await app.close()


async def _key(app: App, account: Account) -> Tokens | str:
    if account.via == "imap":
        return (await off_loop(lambda: app.accounts.secret(account.address)))["password"]
    return Tokens(app.accounts, account.address)


def _acts(run: LiveRun) -> list[str]:
    """Return the acts to ask consent for: those that this login and these rules make possible."""

    def can(scope: str, feature: Feature | None = None) -> bool:
        with suppress(Skipped, NotAllowed):
            _require_possible(run, scope)
            return feature in (None, *run.mailbox.features)
        return False

    def fate(removable: bool) -> str:
        return "then delete it" if removable else "which you will have to delete yourself"

    acts = []
    if can(READONLY):
        acts.append("List your newest mail, past any fence, using only ids, labels and dates.")
    if can(COMPOSE, Feature.CREATE_DRAFT):
        acts.append(f"Save a test draft, {fate(can(COMPOSE, Feature.DELETE_DRAFT))}.")
    if can(SEND, Feature.SEND):
        end = "It ends in Trash." if can(MODIFY) else "It stays in your inbox."
        acts.append(f"Show you one test mail to yourself, and send it if you approve. {end}")
    if can(MODIFY, Feature.RELABEL):
        acts.append(f"Make a test label, {fate(can(MODIFY, Feature.DELETE_FOREVER))}.")
    if can(READONLY) and run.mailbox.traits.asks_owner:
        acts.append("Put Google's own questions to you.")
    return acts


def _require_possible(run: LiveRun, scope: str) -> None:
    for needed in (READONLY, scope):  # whatever is written is read back
        if not run.has_scope(needed):
            cure = f"To try it, connect again with '{_GRANTED_BY[needed]}' allowed."
            raise Skipped("The login lacks the scope for it.", cure)
    if scope != READONLY:
        run.services.context.require_writes_allowed()


async def _try(run: LiveRun, probe: Probe, questions: _Questions) -> Finding:
    name, said, address = probe.name, probe.statement, run.account.address
    try:
        if questions.refused:
            raise Skipped("You did not allow what Google asked.")
        _require_possible(run, probe.scope)
        await probe.test(run)
    except Mismatch as seen:
        message = f"Not so: {said} {seen} {probe.at_stake or 'Mailward works either way.'}"
        status = Status.BROKEN if probe.at_stake else Status.NOTE
        return Finding(name, status, message, "Send this report to the project.", address)
    except Skipped as why:
        return Finding(name, Status.SKIPPED, f"Not tried: {said} {why.why}", why.cure, address)
    except (NotAllowed, LimitReached) as error:
        message = f"Not tried: {said} {error.message}"
        cure = error.hint if isinstance(error, LimitReached) else ""  # the others speak to a model
        return Finding(name, Status.SKIPPED, message, cure, address, quoted=True)
    except MailwardError as error:
        return Finding.of(name, error, address)
    except Exception as error:
        return unexpected(name, error, address)
    return Finding(name, Status.OK, said, about=address)


async def _clean_up(run: LiveRun, report: Callable[[Finding], None]) -> None:
    """Remove what the probes made, and report what is left, even if interrupted."""
    made = run.made
    anything = made.may_have_draft or made.draft or made.may_have_label or made.may_have_mail
    try:
        steps: tuple[Callable[[LiveRun], Awaitable[None]], ...] = (
            _delete_draft,
            _trash_mail,
            _delete_label,
            _cancel_questions,
        )
        for step in steps:
            with suppress(MailwardError):
                await step(run)
    finally:
        report(_what_is_left(run, bool(anything)))


async def _delete_draft(run: LiveRun) -> None:
    made = run.made
    if made.may_have_draft and made.draft and Feature.DELETE_DRAFT in run.mailbox.features:
        with suppress(NotFound):
            await supported(run.mailbox, Deleter).delete_draft(made.draft.id)
        made.may_have_draft = False


async def _trash_mail(run: LiveRun) -> None:
    made = run.made
    if made.mail_id and not made.mail_in_trash and run.has_scope(MODIFY):
        await supported(run.mailbox, Labeler).relabel([made.mail_id], [TRASH], [INBOX])
        made.mail_in_trash = True


async def _delete_label(run: LiveRun) -> None:
    """Delete the test label by name, which also finds a duplicate or one whose answer was lost."""
    if run.made.may_have_label and Feature.DELETE_FOREVER in run.mailbox.features:
        for label in await run.mailbox.labels():
            if label.name.lower() == run.title.lower():
                await supported(run.mailbox, Deleter).delete_label(label.id)
        run.made.may_have_label = False


async def _cancel_questions(run: LiveRun) -> None:
    """Cancel Google's open questions. Showing the test mail searches Sent, which can raise one."""
    engine = run.services.engine
    for job in engine.recent(JobKind.QUESTION):
        if job.undecided and job.grant.tool_set == run.services.context.grant.tool_set:
            engine.cancel(job, Actor.TERMINAL)


def _what_is_left(run: LiveRun, made_anything: bool) -> Finding:
    made, address = run.made, run.account.address
    things = (
        ("the test draft", made.may_have_draft, made.draft),
        ("the test label", made.may_have_label, made.label),
        ("the test mail", made.may_have_mail and not made.mail_in_trash, made.mail_id),
    )
    left = [name if certain else f"perhaps {name}" for name, there, certain in things if there]
    in_trash = " The test mail is in Trash." if made.mail_in_trash else ""
    if left:
        message = f"Left in the account: {', '.join(left)}.{in_trash}"
        cure = f"Delete what is left in Gmail. Each is named {NAME}, and ends in {run.tag}."
        return Finding("clean-up", Status.WARNING, message, cure, address)
    if made.mail_in_trash:
        return Finding(
            "clean-up", Status.OK, f"{in_trash} Nothing else is left.".strip(), "", address
        )
    message = "Nothing is left." if made_anything else "Nothing was made."
    return Finding("clean-up", Status.OK, message, about=address)
