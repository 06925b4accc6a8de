"""Everything that the product does for one account, put together."""

from mailward.desk.approvals import Approvals
from mailward.desk.attachments import Attachments
from mailward.desk.deletion import Deletion
from mailward.desk.downloads import Downloads
from mailward.desk.drafts import Drafts
from mailward.desk.filters import Filters
from mailward.desk.labels import Labels
from mailward.desk.letters import Letters
from mailward.desk.listing import Listing
from mailward.desk.organizing import Organizing
from mailward.desk.outbox import Outbox
from mailward.desk.pairing import Pairing
from mailward.desk.questions import Announce, Questions
from mailward.desk.reading import Reading
from mailward.desk.rows import Rows
from mailward.desk.searching import Searching
from mailward.desk.triage import Triage
from mailward.desk.undo import Undo
from mailward.desk.workspace import Workspace
from mailward.guard.capabilities import COMPOSE
from mailward.home import Home
from mailward.mailbox.protocol import Feature, Sender
from mailward.store.records import Kind


class Desk:
    def __init__(
        self, work: Workspace, sender: Sender | None, home: Home, announce: Announce
    ) -> None:
        self.work = work
        self.approvals = approvals = Approvals(work)
        self.labels = labels = Labels(work)
        self.rows = Rows(work, labels)
        self.searching = Searching(work, self.rows)
        self.reading = Reading(work, labels, self.rows)
        self.listing = Listing(work, self.reading)
        self.triage = Triage(work, labels, self.rows)
        self.attachments = Attachments(work)
        self.downloads = Downloads(work, self.attachments, home)
        self.letters = Letters(work, self.attachments, home)
        self.drafts = Drafts(work, self.letters)
        self.outbox = Outbox(work, approvals, self.letters, self.drafts, sender)
        self.organizing = Organizing(work, approvals, labels)
        self.filters = Filters(work, approvals, labels, self.organizing.selector)
        self.deletion = Deletion(work, approvals, labels)
        self.pairing = Pairing(work, approvals, home)
        self.questions = Questions(work, approvals, announce)
        self.undo = Undo(work, approvals, self.organizing, self.drafts, labels, self.filters)
        approvals.acts.update(
            {
                Kind.SEND: self.outbox,
                Kind.CHANGE: self.organizing,
                Kind.FILTER: self.filters,
                Kind.DELETE: self.deletion,
                Kind.PAIR: self.pairing,
                Kind.QUESTION: self.questions,
            }
        )

    @property
    def address(self) -> str:
        return self.work.address

    @property
    def asks(self) -> bool:
        return self.work.can(Feature.ASKS)

    @property
    def can_draft(self) -> bool:
        """Whether the login allows it, for the owner; what the model may do is another matter."""
        return self.work.can(Feature.CREATE_DRAFT) and self.work.permissions.has_scope(COMPOSE)

    async def close(self) -> None:
        await self.approvals.close()
        await self.work.directory.close()
