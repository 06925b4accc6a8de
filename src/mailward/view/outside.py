"""Questions about the whole mailbox, past the fence and `withhold_from`.

They tell whether a thread was answered or an address written to, and return no mail: only ids, a
yes or no, or addresses that the caller named.
"""

from collections.abc import Callable, Collection
from itertools import takewhile

from mailward.mail.mime.headers import addresses_in
from mailward.mail.types import SENT, Headers
from mailward.providers.protocol import Detail, ListMemory, Page, Query, Reader, Ref, ThreadRef
from mailward.view.fetching import PAGE, all_pages, require_all
from mailward.view.queries import after_term, query_value

_ADDRESSES_A_SEARCH = 40


class Outside:
    def __init__(self, mailbox: Reader) -> None:
        self._mailbox = mailbox

    async def replies_outside(self, since: int) -> set[str]:
        """Return the ids of the threads in which the owner has written."""
        sent = all_pages(self._mailbox, Query(after_term(since), (SENT,)))
        return {ref.thread_id async for page in sent for ref in page}

    async def mail_since(
        self, since: int, senders: Collection[str] = (), pages: int = 1
    ) -> Page[Ref]:
        """Return the ids of the newest mail since then. For the owner."""
        named = " OR ".join(f"from:{query_value(each)}" for each in senders)
        query = Query(f"{after_term(since)} -in:drafts" + (f" ({named})" if named else ""))
        found = await self._mailbox.list_messages(query, PAGE)
        while found.next_token and (pages := pages - 1):
            page = await self._mailbox.list_messages(query, PAGE, found.next_token)
            found = Page([*found.items, *page.items], page.next_token)
        return found

    async def any_match(self, text: str, test: Callable[[Headers], bool]) -> bool:
        """Return whether a match of our own query passes `test`."""
        async for page in all_pages(self._mailbox, Query(text.strip(), spam_and_trash=True)):
            for ref in page:  # one by one, since the first usually decides
                found = require_all(await self._mailbox.get_messages([ref.id], Detail.HEADERS))
                if any(test(message.headers) for message in found.values()):
                    return True
        return False

    async def any_later(
        self, thread_id: str, message_id: str, test: Callable[[Headers], bool]
    ) -> bool:
        """Return whether mail after that message passes `test`."""
        fetched = await self._mailbox.get_threads([ThreadRef(thread_id)], Detail.HEADERS)
        mail = [each for thread in require_all(fetched).values() for each in thread.messages]
        later = takewhile(lambda each: each.id != message_id, reversed(mail))
        return any(test(each.headers) for each in later)

    async def written_in(self, thread_ids: Collection[str]) -> set[str]:
        """Return ids that include each of these threads in which the owner has ever written.

        Where the list that found them came with whole threads, it looks at those instead of Sent.
        """
        mailbox = self._mailbox
        if not isinstance(mailbox, ListMemory):
            return await self.replies_outside(0)
        fetched = await mailbox.get_threads(mailbox.just_listed(thread_ids), Detail.LABELS)
        mail = (each for thread in require_all(fetched).values() for each in thread.messages)
        return {each.thread_id for each in mail if SENT in each.labels}

    async def has_written_to(self, address: str) -> bool:
        """Return whether the owner has. Not for the model's eyes."""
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
