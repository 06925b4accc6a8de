"""Everything that the product does for one account, put together."""

from mailward.home import Home
from mailward.jobs.context import Announce, JobContext
from mailward.jobs.engine import Engine
from mailward.jobs.handler import JobHandler
from mailward.jobs.kinds import JobKind
from mailward.jobs.prompts import ProviderPrompts
from mailward.jobs.writer import Writer
from mailward.policy.capabilities import COMPOSE
from mailward.providers.protocol import Feature
from mailward.services.compose.composer import Composer
from mailward.services.compose.delivery import Cleanup
from mailward.services.compose.drafts import Drafts
from mailward.services.compose.pairing import Pairing
from mailward.services.compose.send import Outbox
from mailward.services.organize.changes import Organizing
from mailward.services.organize.deletion import Deletion
from mailward.services.organize.edits import Edits
from mailward.services.organize.filters import Filters
from mailward.services.organize.labels import Labels
from mailward.services.read.attachments import Attachments
from mailward.services.read.downloads import Downloads
from mailward.services.read.listing import Listing
from mailward.services.read.messages import Reading
from mailward.services.read.search import Searching
from mailward.services.read.summaries import ThreadSummaries
from mailward.services.triage.views import Triage


class AccountServices:
    def __init__(self, work: JobContext, writer: Writer, home: Home, announce: Announce) -> None:
        self.work = work
        self.engine = engine = Engine(work, writer, announce)
        self.labels = labels = Labels(work, engine)
        self.rows = ThreadSummaries(work, labels)
        self.searching = Searching(work, self.rows)
        self.reading = Reading(work, labels, self.rows)
        self.listing = Listing(work, self.reading)
        self.triage = Triage(work, labels, self.rows)
        self.attachments = Attachments(work)
        self.downloads = Downloads(work, self.attachments, home)
        self.letters = Composer(work, self.attachments, home)
        self.drafts = Drafts(work, engine, self.letters)
        self.outbox = Outbox(work, engine, self.letters)
        self.organizing = Organizing(work, engine, labels)
        self.filters = Filters(work, engine, labels, self.organizing.selector)
        self.deletion = Deletion(work, engine, labels)
        self.pairing = Pairing(work, engine, home)
        self.questions = ProviderPrompts(work, engine, announce)
        engine.handlers.update(
            {
                JobKind.SEND: self.outbox,
                JobKind.CHANGE: self.organizing,
                JobKind.FILTER: self.filters,
                JobKind.DELETE: self.deletion,
                JobKind.PAIR: self.pairing,
                JobKind.QUESTION: self.questions,
                JobKind.EDIT: Edits(work, engine, self.drafts, labels, self.filters),
                JobKind.INTERNAL: JobHandler(),
                JobKind.CLEANUP: Cleanup(work, self.drafts),
            }
        )

    @property
    def address(self) -> str:
        return self.work.address

    @property
    def asks(self) -> bool:
        return self.work.mail.traits.asks_owner

    @property
    def can_draft(self) -> bool:
        """Whether the login allows it, for the owner; what the model may do is another matter."""
        return self.work.can(Feature.CREATE_DRAFT) and self.work.permissions.has_scope(COMPOSE)

    async def close(self) -> None:
        await self.engine.close()
        await self.work.mail.close()
