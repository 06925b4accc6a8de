"""The mailbox as services get it: mail outside the fence, or of a withheld sender, is not there.

Hidden and nonexistent mail give the same error. The model's queries go through `search`.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TypeVar

from mailward.config import Settings
from mailward.errors import Invalid, LimitReached, MailwardError, NotAllowed, NotFound, not_found
from mailward.lru import Lru
from mailward.mail.mime.headers import addresses_in, is_auto_reply
from mailward.mail.mime.parser import parse_message
from mailward.mail.mime.parts import attachments_of, file_of
from mailward.mail.outgoing.inspection import fingerprint
from mailward.mail.types import DRAFT, SENT, Alias, File, Filter, Headers, Label, Message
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
from mailward.view.queries import after_term, query_value
from mailward.view.redactor import Redactor
from mailward.view.safe import SafeMessage
from mailward.view.withholding import is_withheld, perhaps_withheld, surely_withheld

T = TypeVar("T")

PAGE = 500
_ADDRESSES_A_SEARCH = 40
_CLEARED_AT_ONCE = 100
FEW = 25
"""Up to this many messages are looked up one by one; more are found in id lists."""
MAX_HEADERS_READ = 200
"""Messages read in one call to tell whether they are withheld: two thirds of a minute's quota."""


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
        self._rules = rules
        self._own = own
        self.redactor = Redactor(rules, own)
        self._label_id = ""
        self._verdicts: Lru[tuple[str, tuple[str, ...]], bool] = Lru(50_000)
        self.label = label

    @property
    def withheld(self) -> Sequence[str]:
        return self._rules().withhold_from

    @property
    def hides_mail(self) -> bool:
        return bool(self.label or self.withheld)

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
        unchecked = await self._check_partial(shown) if detail is not Detail.FULL else {}
        inside = {message.id for message in shown if not self._withholds(message)}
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

    async def _check_partial(self, messages: Sequence[Message]) -> dict[str, MailwardError]:
        """Read the headers that a thread came without. Return, by thread, why some could not be."""
        if not (entries := tuple(self.withheld)):
            return {}
        threads = {
            each.id: each.thread_id
            for each in messages
            if each.partial_headers
            and not each.labels & {SENT, DRAFT}
            and self._verdicts.get((each.id, entries)) is None
        }
        fetched = await self.get_messages(list(threads), Detail.HEADERS)
        for each in fetched.found:
            self._verdicts.put((each, entries), False)
        failed = fetched.missing.items()
        return {threads[each]: error for each, error in failed if not isinstance(error, NotFound)}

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
        return await self.without_withheld(ids)

    async def without_withheld(self, ids: Collection[str], exactly: bool = False) -> list[str]:
        """Return those of `ids` that are not withheld, by their headers: no search sees them all.

        Of more than one call can read, only those are read that a search suspects. With `exactly`
        the call is refused instead, and the next one goes on from there.
        """
        if not (entries := tuple(self.withheld)):
            return list(ids)
        hidden: set[str] = set()
        unread = [each for each in ids if self._verdicts.get((each, entries)) is None]
        if len(unread) > MAX_HEADERS_READ and not exactly:
            hidden, suspects = await asyncio.gather(
                self._any_of(surely_withheld(entries)), self._any_of(perhaps_withheld(entries))
            )
            unread = [each for each in unread if each in suspects and each not in hidden]
        found = require_all(await self.get_messages(unread[:MAX_HEADERS_READ], Detail.HEADERS))
        for each in found:  # only here is one cleared: a thread may come with fewer headers
            self._verdicts.put((each, entries), False)
        if len(unread) > MAX_HEADERS_READ:
            raise LimitReached(
                "More messages must first be checked than one call reads.",
                "Ask again: the check goes on from here. Or narrow the query.",
            )
        hidden.update(each for each in unread if each not in found)
        return [one for one in ids if not (one in hidden or self._verdicts.get((one, entries)))]

    async def each_cleared(self, ids: Sequence[str]) -> list[str]:
        """Return those that are not withheld, reading every one. Only a job can wait so long."""
        batches = (
            ids[start : start + _CLEARED_AT_ONCE] for start in range(0, len(ids), _CLEARED_AT_ONCE)
        )
        return [each for batch in batches for each in await self.without_withheld(batch)]

    async def list_messages(self, query: Query, limit: int, token: str = "") -> Page[Ref]:
        return await self._mailbox.list_messages(await self._restricted(query), limit, token)

    async def list_threads(self, query: Query, limit: int, token: str = "") -> Page[ThreadRef]:
        return await self._mailbox.list_threads(await self._restricted(query), limit, token)

    async def pages(self, query: Query) -> AsyncIterator[Sequence[Ref]]:
        """Yield every match inside the fence, newest first. Not for the model's own query."""
        async for page in self._pages(await self._restricted(query)):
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

    async def replies_outside(self, since: int) -> set[str]:
        """Return the ids of the threads in which the owner has written. It looks past the fence."""
        sent = self._pages(Query(after_term(since), (SENT,)))
        return {ref.thread_id async for page in sent for ref in page}

    async def mail_since(
        self, since: int, senders: Collection[str] = (), pages: int = 1
    ) -> Page[Ref]:
        """Return the ids of the newest mail since then. It looks past the fence: for the owner."""
        named = " OR ".join(f"from:{query_value(each)}" for each in senders)
        query = Query(f"{after_term(since)} -in:drafts" + (f" ({named})" if named else ""))
        found = await self._mailbox.list_messages(query, PAGE)
        while found.next_token and (pages := pages - 1):
            page = await self._mailbox.list_messages(query, PAGE, found.next_token)
            found = Page([*found.items, *page.items], page.next_token)
        return found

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

    async def any_match(self, text: str, test: Callable[[Headers], bool]) -> bool:
        """Return whether a match of our own query passes `test`. It looks past the fence."""
        async for page in self._pages(Query(text.strip(), spam_and_trash=True)):
            for ref in page:  # one by one, since the first usually decides
                found = require_all(await self._mailbox.get_messages([ref.id], Detail.HEADERS))
                if any(test(message.headers) for message in found.values()):
                    return True
        return False

    async def any_later(
        self, thread_id: str, message_id: str, test: Callable[[Headers], bool]
    ) -> bool:
        """Return whether mail after that message passes `test`. It looks past the fence."""
        fetched = await self._mailbox.get_threads([ThreadRef(thread_id)], Detail.HEADERS)
        mail = [each for thread in require_all(fetched).values() for each in thread.messages]
        later = takewhile(lambda each: each.id != message_id, reversed(mail))
        return any(test(each.headers) for each in later)

    async def written_in(self, thread_ids: Collection[str]) -> set[str]:
        """Return ids that include each of these threads in which the owner has ever written.

        It looks past the fence. Where lists are dear it reads the threads instead of all of Sent.
        """
        if self.traits.lists_are_cheap or len(thread_ids) > 4 * FEW:
            return await self.replies_outside(0)
        fetched = await self._mailbox.get_threads(list(map(ThreadRef, thread_ids)), Detail.LABELS)
        mail = (each for thread in require_all(fetched).values() for each in thread.messages)
        return {each.thread_id for each in mail if SENT in each.labels}

    async def has_written_to(self, address: str) -> bool:
        """Return whether the owner has. It looks past the fence, so never show the model."""
        text = " OR ".join(f"{field}:{query_value(address)}" for field in ("to", "cc", "bcc"))
        return bool((await self._mailbox.list_messages(Query(text, (SENT,)), 1)).items)

    async def written_to_among(self, addresses: Collection[str]) -> set[str]:
        """Return those that the owner has written to, in few searches. Not for the model's eyes."""
        written: set[str] = set()
        waiting = sorted(addresses)
        while asked := waiting[:_ADDRESSES_A_SEARCH]:
            terms = [f"{name}:{query_value(one)}" for one in asked for name in ("to", "cc", "bcc")]
            page = await self._mailbox.list_threads(Query(" OR ".join(terms), (SENT,)), PAGE)
            threads = require_all(await self._mailbox.get_threads(page.items, Detail.HEADERS))
            sent = (one for each in threads.values() for one in each.messages if SENT in one.labels)
            named = (addresses_in(one.headers, "To", "Cc", "Bcc") for one in sent)
            found = {address.key for each in named for address in each}.intersection(asked)
            if page.next_token and not found:  # the provider matches more loosely: assume all
                found = set(asked)
            written |= found
            settled = found if page.next_token else asked
            waiting = [one for one in waiting if one not in settled]
        return written

    async def drafts(self, query: Query | None = None) -> list[DraftRef]:
        """Return the drafts that match, less those outside the fence or to a withheld sender."""
        refs = await self._drafts(query or Query())
        own = self._own.drafts() if self.label else None
        refs = [ref for ref in refs if own is None or ref.id in own]
        if not (refs and (entries := tuple(self.withheld))):
            return refs
        for ref in await self._drafts(Query(" OR ".join(perhaps_withheld(entries)), (), True)):
            if ref in refs and self._verdicts.get((ref.message_id, entries)) is None:
                with suppress(NotFound):
                    await self._get_draft(ref.id)
                    self._verdicts.put((ref.message_id, entries), False)
        return [ref for ref in refs if not self._verdicts.get((ref.message_id, entries))]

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
        found = (await self.get_messages([ref.message_id for ref in refs], detail)).found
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
        if self._withholds(draft.message):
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
        shown = [each for each in messages if not self._withholds(each)]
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

    def _withholds(self, message: Message) -> bool:
        """Return whether `withhold_from` hides it. A draft that the model wrote is its own."""
        if not (entries := tuple(self.withheld)):
            return False
        if DRAFT in message.labels and message.id in self._own.drafts().values():
            return False
        if is_withheld(message, entries):
            self._verdicts.put((message.id, entries), True)
        return bool(self._verdicts.get((message.id, entries)))

    async def _any_of(self, terms: Sequence[str]) -> set[str]:
        pages = self._pages(Query(" OR ".join(terms), await self.label_ids(), True))
        return {ref.id async for page in pages for ref in page}

    async def _drafts(self, query: Query) -> list[DraftRef]:
        page = await self._mailbox.list_drafts(query, PAGE, "")
        refs = list(page.items)
        while page.next_token:
            page = await self._mailbox.list_drafts(query, PAGE, page.next_token)
            refs += page.items
        return refs

    async def _pages(self, query: Query) -> AsyncIterator[Sequence[Ref]]:
        token = ""
        while True:
            page = await self._mailbox.list_messages(query, PAGE, token)
            yield page.items
            if not (token := page.next_token):
                return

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


def require_all(fetched: Fetched[T]) -> Mapping[str, T]:
    """Return what was found, or raise if anything is missing for a reason other than being gone."""
    for error in fetched.missing.values():
        if not isinstance(error, NotFound):
            raise error
    return fetched.found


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
