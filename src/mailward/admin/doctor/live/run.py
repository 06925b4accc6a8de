"""One account's trial: consent, each belief in turn, and cleaning up whatever happens."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

from mailward.admin.doctor.findings import Finding, Status, unexpected
from mailward.admin.doctor.live import drafts, labels, listing, mail
from mailward.admin.doctor.live.tidying import tidy
from mailward.admin.doctor.live.trial import LiveRun, Mismatch, Probe, Skipped
from mailward.admin.owner import OwnerService
from mailward.admin.verify import Unanswered, opened
from mailward.app import App
from mailward.auth.accounts import Account
from mailward.auth.tokens import Tokens, off_loop
from mailward.config import Capability
from mailward.errors import LimitReached, MailwardError, NotAllowed
from mailward.home import Home
from mailward.jobs.records import Grant, Job
from mailward.policy.capabilities import COMPOSE, MODIFY, READONLY, SEND
from mailward.providers.protocol import Feature, Question

BELIEFS = (*listing.BELIEFS, *drafts.BELIEFS, *mail.BELIEFS, *labels.BELIEFS)

# `allow` and the fence bound the model, and no model is here: the owner consents to each act.
# DELETE is for the test label alone. SEND is left out, so that this mailbox comes with no sender.
_ACTS = frozenset({Capability.READ, Capability.DRAFT, Capability.ORGANIZE, Capability.DELETE})
_GRANT = Grant((Capability.SEND,), "", "doctor", overrides={"approval": {"wait_seconds": 0}})
_GRANTED_BY = {READONLY: "read", COMPOSE: "draft", SEND: "send", MODIFY: "organize"}


class Person(Protocol):
    """The owner, at a real terminal."""

    async def consents(self, address: str, acts: Sequence[str]) -> bool: ...

    async def answer(self, question: Question) -> str:
        """Raises `Unanswered` if they make no choice."""

    async def decide(self, owner: OwnerService, job: Job) -> Job:
        """Shows the item whole, and returns it as their decision left it."""

    def watch(self, statement: str) -> None:
        """This belief is being tried now."""


class _Questions:
    """After one refusal the owner is asked nothing more, and nothing more is tried."""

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


async def try_beliefs(
    home: Home, account: Account, person: Person, report: Callable[[Finding], None]
) -> None:
    """Findings go to `report` as they come, so that an interrupted trial still tells its tale."""
    app, questions, address = App(home), _Questions(person), account.address
    try:
        account = app.accounts.get(address)  # with the scopes that the last refresh showed
        settings = app.settings.current(address).model_copy(update={"allow": _ACTS, "label": None})
        services = app.services(address, _GRANT.for_owner())
        key, usage = await _key(app, account), app.store.quota(account.address)
        async with opened(account, key, settings, questions.ask, usage) as mailbox:
            trial = LiveRun(
                account, settings, mailbox, services, lambda job: person.decide(app.owner, job)
            )
            if not await person.consents(address, _acts(trial)):
                report(Finding("live", Status.SKIPPED, "You did not consent.", about=address))
                return
            app.store.audit.record(address, "doctor --live", "consented")
            try:
                for belief in (each for each in BELIEFS if each.applies_to(trial)):
                    person.watch(belief.statement)
                    report(await _try(trial, belief, questions))
            finally:
                await tidy(trial, report)
    except MailwardError as error:
        report(Finding.of("live", error, address))
    finally:
        await app.close()


async def _key(app: App, account: Account) -> Tokens | str:
    if account.via == "imap":
        return (await off_loop(lambda: app.accounts.secret(account.address)))["password"]
    return Tokens(app.accounts, account.address)


def _acts(trial: LiveRun) -> list[str]:
    """What the owner consents to: only what this login and these rules make possible."""

    def can(scope: str, feature: Feature | None = None) -> bool:
        with suppress(Skipped, NotAllowed):
            _require_possible(trial, scope)
            return feature in (None, *trial.mailbox.features)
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
    if can(READONLY) and trial.mailbox.traits.asks_owner:
        acts.append("Put Google's own questions to you.")
    return acts


def _require_possible(trial: LiveRun, scope: str) -> None:
    for needed in (READONLY, scope):  # whatever is written is read back
        if not trial.has_scope(needed):
            cure = f"To try it, connect again with '{_GRANTED_BY[needed]}' allowed."
            raise Skipped("The login lacks the scope for it.", cure)
    if scope != READONLY:
        trial.services.work.require_writes_allowed()


async def _try(trial: LiveRun, belief: Probe, questions: _Questions) -> Finding:
    name, said, address = belief.name, belief.statement, trial.account.address
    try:
        if questions.refused:
            raise Skipped("You did not allow what Google asked.")
        _require_possible(trial, belief.scope)
        await belief.probe(trial)
    except Mismatch as seen:
        message = f"Not so: {said} {seen} {belief.at_stake or 'Mailward works either way.'}"
        status = Status.BROKEN if belief.at_stake else Status.NOTE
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
