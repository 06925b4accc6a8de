"""Reading messages, drafts and threads. It never marks anything as read."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from mailward.config import Capability
from mailward.errors import LimitReached, MailwardError, NotFound, Unavailable
from mailward.mail.types import DRAFT
from mailward.providers.protocol import Detail, ThreadRef
from mailward.services.organize.labels import Labels
from mailward.services.read.bodies import ThreadText, needs_its_thread
from mailward.services.read.summaries import ThreadSummaries
from mailward.view.account import AccountView
from mailward.view.safe import SafeMessage


@dataclass(frozen=True)
class Read:
    messages: Mapping[str, SafeMessage]  # by the id that was asked for, in that order
    draft_ids: Mapping[str, str]  # by message id
    missing: Mapping[str, MailwardError] = field(default_factory=dict)
    threads: Mapping[str, ThreadText] = field(default_factory=dict)  # by message id


class MailReader:
    def __init__(self, view: AccountView, labels: Labels, rows: ThreadSummaries) -> None:
        self._view = view
        self._labels = labels
        self._rows = rows

    async def messages(self, ids: Sequence[str], detail: Detail = Detail.FULL) -> Read:
        """Fetch messages or drafts by id. One that cannot be had does not fail the others."""
        mail = self._view.mail
        self._view.permissions.require(Capability.READ)
        fetched = await mail.get_messages(ids, detail)
        found, missing = dict(fetched.found), dict(fetched.missing)
        if unknown := [each for each, error in missing.items() if isinstance(error, NotFound)]:
            try:
                for asked, message in (await mail.draft_messages(unknown, detail)).items():
                    found[asked] = message
                    del missing[asked]
            except MailwardError as error:
                if isinstance(error, Unavailable | LimitReached):  # they may well be drafts
                    missing |= dict.fromkeys(unknown, error)
        return await self._read({each: found[each] for each in ids if each in found}, missing)

    async def message(self, message_id: str, body: bool = True) -> SafeMessage:
        read = await self.messages([message_id], Detail.FULL if body else Detail.HEADERS)
        if read.missing:
            raise read.missing[message_id]
        return read.messages[message_id]

    async def thread(self, thread_id: str, bodies: bool = True) -> Read:
        """Fetch a thread's messages, oldest first."""
        self._view.permissions.require(Capability.READ)
        detail = Detail.FULL if bodies else Detail.HEADERS
        fetched = await self._view.mail.get_threads([ThreadRef(thread_id)], detail)
        if fetched.missing:
            raise fetched.missing[thread_id]
        read = await self._read({each.id: each for each in fetched.found[thread_id].messages}, {})
        thread = ThreadText(list(read.messages.values()))
        return replace(read, threads=dict.fromkeys(read.messages, thread))

    async def with_threads(self, read: Read) -> Read:
        """Add the thread of each reply whose history has no quote marks, if it has earlier mail.

        A thread that cannot be had now counts as one that holds none of the history, which stays.
        """
        replies = [each for each in read.messages.values() if needs_its_thread(each)]
        # Gmail names a thread after its first message.
        replies = [each for each in replies if each.id != each.thread_id]
        refs = [ThreadRef(each) for each in {one.thread_id: None for one in replies}]
        if not refs:
            return read
        found: dict[str, ThreadText] = {}
        with suppress(MailwardError):
            fetched = await self._view.mail.get_threads(refs, Detail.FULL)
            found = {own_id: ThreadText(each.messages) for own_id, each in fetched.found.items()}
        threads = {}
        for reply in replies:
            thread = found.get(reply.thread_id)
            if thread is None or thread.has_mail_before(reply):
                threads[reply.id] = thread or ThreadText([reply])
        return replace(read, threads=threads)

    async def note_shown(self, read: Read, shown: Sequence[SafeMessage]) -> str:
        """Record what the model was given. Return a note if the processed label was not put on."""
        view = self._view
        for message in shown:
            self._rows.previews.remember(message)
            if draft_id := read.draft_ids.get(message.id):
                view.own.note_draft(draft_id, message.id)
        name = view.rules().processed_label
        mail = [each for each in shown if DRAFT not in each.labels]
        if not (name and mail) or view.rules().dry_run:
            return ""
        if not view.can_label:
            return f"The label {name!r} was not put on: this login cannot change labels."
        try:
            label = await self._labels.ensure(name, Capability.READ, cost=None)
            if label.system:
                return f"The label {name!r} was not put on: it is one of Gmail's own."
            if unlabelled := [each.id for each in mail if label.id not in each.labels]:
                await self._labels.add_processed(label, unlabelled)
        except MailwardError as error:
            return f"The label {name!r} was not put on: {error.message}"
        return ""

    async def _read(
        self, messages: Mapping[str, SafeMessage], missing: Mapping[str, MailwardError]
    ) -> Read:
        return Read(messages, await self._rows.draft_ids(list(messages.values())), missing)
