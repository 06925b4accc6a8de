"""The mailbox as services get it: mail outside the fence, or of a withheld sender, is not there.

Hidden and nonexistent mail give the same error. The model's queries go through `search`.
"""

from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

from mailward.config import Settings
from mailward.errors import Invalid, MailwardError, NotAllowed, NotFound, not_found
from mailward.mail.mime.headers import addresses_in, is_auto_reply
from mailward.mail.mime.parser import parse_message
from mailward.mail.mime.parts import attachments_of, file_of
from mailward.mail.outgoing.inspection import fingerprint
from mailward.mail.types import DRAFT, SENT, Alias, File, Filter, Label, Message
from mailward.policy.label_names import check_label_name, find_label, tidy_label_name
from mailward.providers.protocol import (
    Changes,
    Detail,
    Draft,
    DraftLookup,
    DraftRef,
    Fetched,
    FileReader,
    FilterReader,
    GapReporter,
    History,
    Page,
    Query,
    Reader,
    Ref,
    ThreadRef,
    UidLookup,
    supported,
)
from mailward.store.own_mail import OwnMail
from mailward.view.fetching import PAGE, all_pages, require_all
from mailward.view.outside import Outside
from mailward.view.redactor import Redactor
from mailward.view.safe import SafeMessage
from mailward.view.withholding import Withholding, perhaps_withheld, surely_withheld

FEW = 25
"""Up to this many messages are looked up one by one; more are found in id lists."""


@dataclass(frozen=True)
class FencedThread:
    id: str
    messages: tuple[SafeMessage, ...]  # those inside, oldest first
    answered_outside: bool = False  # the owner's reply is the newest message, and is hidden
    version: str = ""  # empty where mail is hidden, since it counts changes to that too
    later_outside: tuple[str, ...] = ()  # ids of others' mail outside, after all else


class MailView:
    def __init__(
        self, mailbox: Reader, label: str, rules: Callable[[], Settings], own: OwnMail
    ) -> None:
        self._mailbox = mailbox
        self.traits = mailbox.traits
        self._own = own
        self.redactor = Redactor(rules, own)
        self._label_id = ""
        self.withholding = Withholding(
            rules, own, partial(self.get_messages, detail=Detail.HEADERS), self._any_of
        )
        self.outside = Outside(mailbox)
        self.label = label

    @property
    def withheld(self) -> Sequence[str]:
        return self.withholding.entries

    @property
    def hides_mail(self) -> bool:
        return bool(self.label or self.withheld)

    @property
    def has_gaps(self) -> bool:
        """Whether lists and threads may lack mail that the server would not give out."""
        return isinstance(self._mailbox, GapReporter) and self._mailbox.has_gaps()

    async def labels(self) -> Sequence[Label]:
        """Return all labels, also those outside the fence."""
        return await self._mailbox.labels()

    async def aliases(self) -> Sequence[Alias]:
        return await self._mailbox.aliases()

    async def close(self) -> None:
        await self._mailbox.close()

    async def label_ids(self) -> tuple[str, ...]:
        """Return the fence's label, if any. A missing label is an error, not a wider view."""
        if not self.label:
            return ()
        if not self._label_id:
            check_label_name(tidy_label_name(self.label))
            found = find_label(await self._mailbox.labels(), self.label, loosely=False)
            if not found or found.system:
                raise Invalid(
                    f"The fence's label {self.label!r} is not a label of {self._mailbox.address}.",
                    "The owner should create it in Gmail, or correct its name.",
                )
            self._label_id = found.id
        return (self._label_id,)

    async def get_messages(self, ids: Sequence[str], detail: Detail) -> Fetched[SafeMessage]:
        fetched = await self._mailbox.get_messages(ids, self._enough(detail))
        found = {each.id: self._safe(each) for each in await self._inside(fetched.found.values())}
        return Fetched(found, _missing(ids, found, fetched.missing, "message"))

    async def get_message(self, message_id: str, detail: Detail) -> SafeMessage:
        fetched = await self.get_messages([message_id], detail)
        if message_id in fetched.missing:
            raise fetched.missing[message_id]
        return fetched.found[message_id]

    async def get_threads(self, refs: Sequence[ThreadRef], detail: Detail) -> Fetched[FencedThread]:
        fetched = await self._mailbox.get_threads(refs, self._enough(detail))
        everything = [message for thread in fetched.found.values() for message in thread.messages]
        shown = await self._inside(everything)
        unchecked = await self.withholding.check_partial(shown) if detail is not Detail.FULL else {}
        inside = {message.id for message in shown if not self.withholding.covers(message)}
        found, errors = {}, {**fetched.missing, **unchecked}
        for thread in fetched.found.values():
            if thread.id in unchecked:
                continue
            if messages := tuple(self._safe(one) for one in thread.messages if one.id in inside):
                answered = _answered_outside(thread.messages, inside)
                version = "" if self.hides_mail else thread.version
                later = _later_outside(thread.messages, inside) if self.label else ()
                found[thread.id] = FencedThread(thread.id, messages, answered, version, later)
        return Fetched(found, _missing([ref.id for ref in refs], found, errors, "thread"))

    async def versioned(self, thread_ids: Sequence[str]) -> list[ThreadRef]:
        """Return these with their versions, from one list, so that cached ones need no fetch."""
        known: dict[str, ThreadRef] = {}
        if len(thread_ids) > 2 and self.traits.thread_versions:
            page = await self._mailbox.list_threads(Query("", await self.label_ids()), PAGE)
            known = {ref.id: ref for ref in page.items}
        return [known.get(each) or ThreadRef(each) for each in thread_ids]

    async def _get_file(self, message: Message, part_id: str) -> File:
        assert message.root
        part = next(each for each in attachments_of(message.root) if each.id == part_id)
        data = part.data
        if data is None or part.transcoded:
            data = await supported(self._mailbox, FileReader).get_part(message.id, part_id)
        return file_of(part, data)

    async def _get_raw(self, message: Message) -> bytes:
        return await supported(self._mailbox, FileReader).get_raw(message.id)

    async def among(self, ids: Collection[str]) -> list[str]:
        """Return those of `ids` that are not hidden. Whether they exist is not asked."""
        if not self.hides_mail:
            return list(ids)
        if len(ids) <= FEW or not self.traits.lists_are_cheap:
            return list(require_all(await self.get_messages(list(ids), Detail.LABELS)))
        if self.label:
            everything = self.pages(Query(spam_and_trash=True))
            inside = {ref.id async for page in everything for ref in page} | self._own.sent()
            ids = [each for each in ids if each in inside]
        return await self.withholding.without(ids)

    async def list_messages(self, query: Query, limit: int, token: str = "") -> Page[Ref]:
        return await self._mailbox.list_messages(await self._restricted(query), limit, token)

    async def list_threads(self, query: Query, limit: int, token: str = "") -> Page[ThreadRef]:
        return await self._mailbox.list_threads(await self._restricted(query), limit, token)

    async def pages(self, query: Query) -> AsyncIterator[Sequence[Ref]]:
        """Yield every match inside the fence, newest first. Not for the model's own query."""
        async for page in all_pages(self._mailbox, await self._restricted(query)):
            yield page

    async def uids_of(self, ids: Sequence[str]) -> dict[str, int] | None:
        """Return these messages' IMAP UIDs in the fence's folder, or None if there are no UIDs."""
        return await self._mailbox.uids_of(ids) if isinstance(self._mailbox, UidLookup) else None

    async def ids_of(self, uids: Sequence[int]) -> dict[int, str] | None:
        return await self._mailbox.ids_of(uids) if isinstance(self._mailbox, UidLookup) else None

    async def drafts_folder(self) -> str:
        return await self._mailbox.drafts_folder() if isinstance(self._mailbox, UidLookup) else ""

    def quota(self, relabelling: int) -> Mapping[str, int]:
        return self._mailbox.quota(relabelling)

    async def own_matches(self, query: Query) -> list[Ref]:
        """Return the matching drafts and sends made under the fence, which lack its label."""
        if not self.label:
            return []
        refs = []
        if self._own.drafts():
            refs += [Ref(each.message_id, each.thread_id) for each in await self.drafts(query)]
        if sent := self._own.sent():
            in_sent = replace(query, label_ids=(*query.label_ids, SENT))
            page = await self._mailbox.list_messages(in_sent, PAGE)
            refs += [ref for ref in page.items if ref.id in sent]
        return refs

    async def later_outside(self, thread_id: str, message_id: str) -> list[str]:
        """Return the ids of others' hidden mail after that message. It looks past the fence."""
        if not self.hides_mail:
            return []
        fetched = await self._mailbox.get_threads([ThreadRef(thread_id)], Detail.HEADERS)
        mail = [each for thread in require_all(fetched).values() for each in thread.messages]
        ids = [each.id for each in mail]
        later = mail[ids.index(message_id) + 1 :] if message_id in ids else []
        inside = {each.id for each in await self._inside(later)}
        theirs = (one for one in later if _is_written(one) and SENT not in one.labels)
        return [one.id for one in theirs if one.id not in inside]

    async def drafts(self, query: Query | None = None) -> list[DraftRef]:
        """Return the drafts that match, less those outside the fence or to a withheld sender."""
        refs = await self._drafts(query or Query())
        own = self._own.drafts() if self.label else None
        refs = [ref for ref in refs if own is None or ref.id in own]
        if not (refs and (entries := self.withheld)):
            return refs
        for ref in await self._drafts(Query(" OR ".join(perhaps_withheld(entries)), (), True)):
            if ref in refs and self.withholding.verdict(ref.message_id) is None:
                with suppress(NotFound):
                    await self._get_draft(ref.id)
                    self.withholding.clear(ref.message_id)
        return [ref for ref in refs if not self.withholding.verdict(ref.message_id)]

    async def drafts_among(self, ids: Collection[str]) -> list[DraftRef]:
        """Those of Mailward's own drafts with these ids that are still there."""
        own = [each for each in self._own.drafts() if each in ids]
        if isinstance(self._mailbox, DraftLookup):
            return await self._mailbox.own_drafts(own)
        return [ref for ref in await self.drafts() if ref.id in own]

    async def find_draft(self, draft_id: str) -> DraftRef | None:
        """Return a draft's present ids, or None. Gmail lists 500 for a twelfth of one read."""
        if self.traits.lists_are_cheap:
            return next((ref for ref in await self.drafts() if ref.id == draft_id), None)
        try:
            return (await self._get_draft(draft_id)).ref
        except NotFound:
            return None

    async def draft_messages(
        self, draft_ids: Collection[str], detail: Detail
    ) -> dict[str, SafeMessage]:
        """Return the message in each of these that is a draft, by draft id."""
        refs = [ref for ref in await self.drafts() if ref.id in draft_ids]
        if not self.traits.drafts_are_messages:
            return {ref.id: await self.get_draft(ref.id) for ref in refs}
        found = require_all(await self.get_messages([ref.message_id for ref in refs], detail))
        return {ref.id: found[ref.message_id] for ref in refs if ref.message_id in found}

    async def get_draft_messages(self, message_ids: Sequence[str]) -> Fetched[SafeMessage]:
        """Fetch drafts in full, by the ids of their messages."""
        found, errors = {}, {}
        for ref in await self.drafts(Query(spam_and_trash=True)) if message_ids else ():
            if ref.message_id in message_ids:
                try:
                    found[ref.message_id] = await self.get_draft(ref.id)
                except MailwardError as error:
                    errors[ref.message_id] = error
        return Fetched(found, _missing(message_ids, found, errors, "draft"))

    async def get_draft(self, draft_id: str) -> SafeMessage:
        draft = await self._get_draft(draft_id)
        return self._safe(replace(draft.message, root=parse_message(draft.raw)))

    async def _get_draft(self, draft_id: str) -> Draft:
        self.require_own(draft_id)
        draft = await self._mailbox.get_draft(draft_id)
        if self.withholding.covers(draft.message):
            raise not_found("draft")
        return draft

    async def sync_token(self) -> str:
        return await supported(self._mailbox, History).sync_token()

    async def changes_since(self, sync_token: str) -> Changes | None:
        """Return what has changed, as ids and labels. It looks past the fence: use `among`."""
        return await supported(self._mailbox, History).changes_since(sync_token)

    async def protect(self, *label_ids: str) -> None:
        if set(label_ids) & set(await self.label_ids()):
            raise NotAllowed(
                f"The label {self.label!r} cannot be added, removed or changed.",
                "Nothing was changed. Use another label.",
            )

    def require_unfenced(self, act: str) -> None:
        """Refuse, under a fence, an act that reaches all mail."""
        if self.label:
            raise NotAllowed(f"{act} is not available here.", "Nothing was changed.")

    async def filters(self) -> Sequence[Filter]:
        self.require_unfenced("Working with filters")
        return await supported(self._mailbox, FilterReader).filters()

    async def _inside(self, messages: Iterable[Message]) -> list[Message]:
        shown = [each for each in messages if not self.withholding.covers(each)]
        if not self.label:
            return shown
        (label_id,) = await self.label_ids()
        unlabelled = [each for each in shown if label_id not in each.labels]
        own = set()
        if any(SENT in each.labels for each in unlabelled):
            own |= self._own.sent()
        if drafts := {each.id for each in unlabelled if DRAFT in each.labels}:
            own |= set(self._own.drafts().values())
            if own and drafts - own:  # one of ours may have been edited, and so have a new id
                own |= {ref.message_id for ref in await self.drafts()}
        return [each for each in shown if label_id in each.labels or each.id in own]

    async def _restricted(self, query: Query) -> Query:
        text = " ".join([*(f"-{term}" for term in surely_withheld(self.withheld)), query.text])
        return Query(
            text.strip(), (*query.label_ids, *await self.label_ids()), query.spam_and_trash
        )

    def _safe(self, message: Message) -> SafeMessage:
        return SafeMessage(message, self.redactor)

    def _enough(self, detail: Detail) -> Detail:
        return Detail.HEADERS if self.withheld and detail is Detail.LABELS else detail

    async def _any_of(self, terms: Sequence[str]) -> set[str]:
        pages = all_pages(self._mailbox, Query(" OR ".join(terms), await self.label_ids(), True))
        return {ref.id async for page in pages for ref in page}

    async def _drafts(self, query: Query) -> list[DraftRef]:
        page = await self._mailbox.list_drafts(query, PAGE, "")
        refs = list(page.items)
        while page.next_token:
            page = await self._mailbox.list_drafts(query, PAGE, page.next_token)
            refs += page.items
        return refs

    def require_own(self, draft_id: str) -> None:
        if self.label and draft_id not in self._own.drafts():
            raise not_found("draft")


def draft_key(raw: bytes, thread_id: str) -> str:
    """Return a key that is equal for the same message in the same thread."""
    return f"{fingerprint(raw)}/{thread_id}"


def is_from(message: SafeMessage, senders: Collection[str]) -> bool:
    """Return whether one of these sent it. A domain covers its subdomains."""
    return any(
        address.key == entry or f".{address.domain}".endswith(f".{entry}")
        for address in addresses_in(message._source.headers, "From", "Sender")
        for entry in senders
    )


def _answered_outside(thread: Sequence[Message], inside: Collection[str]) -> bool:
    """Return whether the owner has written since the last message that the model can see."""
    for message in reversed(thread):
        if message.id in inside and DRAFT not in message.labels:
            return message.answered
        if SENT in message.labels and _is_written(message):
            return True
    return False


def _later_outside(thread: Sequence[Message], inside: Collection[str]) -> tuple[str, ...]:
    newest_first = filter(_is_written, reversed(thread))
    later = takewhile(lambda each: not (each.id in inside or SENT in each.labels), newest_first)
    return tuple(each.id for each in later)


def _is_written(message: Message) -> bool:
    """Return whether it can be an answer: a draft or an out-of-office cannot."""
    return DRAFT not in message.labels and not is_auto_reply(message.headers)


def _missing(
    ids: Sequence[str], found: Collection[str], errors: Mapping[str, MailwardError], kind: str
) -> dict[str, MailwardError]:
    """Return an error for each id not found: one wording for what is hidden and what is gone."""
    failures = {each: error for each, error in errors.items() if not isinstance(error, NotFound)}
    return {each: failures.get(each) or not_found(kind) for each in ids if each not in found}
