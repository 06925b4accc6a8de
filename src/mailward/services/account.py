"""The service API of one account: all that a tool can ask for."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo

from mailward.home import Home
from mailward.jobs import recovery
from mailward.jobs.context import Announce, JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.handler import JobHandler, Undone
from mailward.jobs.kinds import JobKind
from mailward.jobs.prompts import ProviderPrompts
from mailward.jobs.records import Actor, Job, S, Step
from mailward.jobs.writer import Writer
from mailward.mail.types import Alias
from mailward.policy.budgets import BudgetName
from mailward.policy.capabilities import Permissions
from mailward.services.compose.composer import Composer
from mailward.services.compose.delivery import Cleanup
from mailward.services.compose.drafts import Drafts
from mailward.services.compose.list_addresses import list_addresses
from mailward.services.compose.pairing import PairHandler, Pairing
from mailward.services.compose.send import Outbox, SendHandler
from mailward.services.compose.unsubscribe import MailingLists, UnsubscribeHandler
from mailward.services.organize.changes import ChangeHandler, Organizer
from mailward.services.organize.deletion import DeleteHandler, Deletion
from mailward.services.organize.edits import Edits
from mailward.services.organize.filters import FilterHandler, Filters
from mailward.services.organize.labels import Labels
from mailward.services.organize.relabeller import LateJournal
from mailward.services.read.attachments import Attachments
from mailward.services.read.bulk_downloads import BulkDownloads
from mailward.services.read.downloads import Downloads
from mailward.services.read.listing import Listing
from mailward.services.read.messages import MailReader
from mailward.services.read.people import People
from mailward.services.read.reveal import RevealHandler, Reveals
from mailward.services.read.search import Searcher
from mailward.services.read.summaries import ThreadSummaries
from mailward.services.requests import Requests
from mailward.services.triage.views import Triage
from mailward.services.triage.watcher import Watcher
from mailward.store.presence import running_daemon


class AccountServices:
    """Reads mail and stages jobs. It cannot approve, and gives out no gate, store or handler."""

    def __init__(self, context: JobContext, writer: Writer, home: Home, announce: Announce) -> None:
        self.address, self.traits, self.rules = context.address, context.mail.traits, context.rules
        self.fence, self.tool_set = context.mail.label, context.grant.tool_set
        self._context = context
        self._engine = engine = Engine(context, writer, announce)
        self.labels = labels = Labels(context, engine)
        rows = ThreadSummaries(context, labels)
        self.searcher = Searcher(context, rows)
        self.reader = MailReader(context, labels, rows)
        self.listing = Listing(context, self.reader, labels, rows)
        self.triage = Triage(context, labels, rows)
        self.watcher = Watcher(context, rows)
        self.reveals = Reveals(context, engine)
        self.attachments = Attachments(context, self.reveals.covers_files_of)
        self.downloads = Downloads(context, self.attachments, home)
        self.bulk_downloads = BulkDownloads(context, self.attachments, self.downloads)
        self.people = People(context, rows.me, lambda: list_addresses(context))
        letters = Composer(context, self.attachments, home)
        self.drafts = Drafts(context, engine, letters)
        self.outbox = Outbox(context, engine, letters)
        self.mailing_lists = MailingLists(context, engine, letters)
        self.organizer = Organizer(context, engine, labels)
        self.filters = Filters(context, engine, labels, self.organizer.selector)
        self.deletion = Deletion(context, engine, labels)
        self.pairing = Pairing(context, engine, home)
        self.requests = Requests(engine)
        self._questions = ProviderPrompts(context, engine, announce)
        # Only the engine holds the handlers, since what they show the owner is not masked.
        changes = ChangeHandler(context, engine, labels, self.organizer)
        filters = FilterHandler(context, engine, labels)
        engine.handlers.update(
            {
                JobKind.SEND: SendHandler(context, engine),
                JobKind.CHANGE: changes,
                JobKind.WAKE: changes.snoozes,
                JobKind.FILTER: filters,
                JobKind.DELETE: DeleteHandler(context),
                JobKind.UNSUBSCRIBE: UnsubscribeHandler(context, engine),
                JobKind.REVEAL: RevealHandler(context),
                JobKind.PAIR: PairHandler(context, home),
                JobKind.QUESTION: self._questions,
                JobKind.EDIT: Edits(context, engine, self.drafts, labels, filters),
                JobKind.INTERNAL: JobHandler(),
                JobKind.JOURNAL: LateJournal(context, labels),
                JobKind.CLEANUP: Cleanup(context, self.drafts),
            }
        )

    @property
    def permissions(self) -> Permissions:
        return self._context.permissions

    @property
    def zone(self) -> tzinfo | None:
        return self._context.zone

    @property
    def asks(self) -> bool:
        """Whether the provider puts questions of its own to the owner."""
        return self.traits.asks_owner

    @property
    def masks(self) -> bool:
        return self._context.mail.redactor.masking

    @property
    def has_gaps(self) -> bool:
        return self._context.mail.has_gaps

    @property
    def paused(self) -> bool:
        return self._context.store.paused

    async def aliases(self) -> Sequence[Alias]:
        return await self._context.mail.aliases()

    async def fence_label_ids(self) -> tuple[str, ...]:
        """Return the id of the fence's label, if there is a fence. Raise if it is missing."""
        return await self._context.mail.label_ids()

    def budget_left(self, family: BudgetName) -> int | None:
        return self._context.budgets.left(family)

    def quota(self) -> Mapping[str, int]:
        return self._context.guarded_search.quota()

    def require_current_fence(self) -> None:
        self._context.require_current_fence()

    def stop_if_dry_run(self) -> None:
        self._context.stop_if_dry_run()

    def daemon_runs(self) -> bool:
        return running_daemon(self._context.store.home) is not None

    def has_job(self, job_id: str) -> bool:
        return self._context.jobs.account_of(job_id) == self.address

    def unfinished(self) -> list[Job]:
        return self._engine.unfinished()

    def steps(self, job: Job, payload: type[S]) -> list[Step[S]]:
        return self._context.jobs.steps(job, payload)

    def request(self, job: Job) -> Job:
        """Run a staged job if the owner's rules allow that, else ask the owner."""
        return self._engine.request(job)

    async def undo(self, change_id: str, only: Sequence[str] = ()) -> Undone:
        return await recovery.undo(self._context, self._engine, change_id, Actor.MODEL, only)
