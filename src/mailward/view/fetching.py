"""Reading whole lists and batches from a provider."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import TypeVar

from mailward.errors import NotFound
from mailward.providers.protocol import Fetched, Query, Reader, Ref

T = TypeVar("T")

PAGE = 500


async def all_pages(mailbox: Reader, query: Query) -> AsyncIterator[Sequence[Ref]]:
    token = ""
    while True:
        page = await mailbox.list_messages(query, PAGE, token)
        yield page.items
        if not (token := page.next_token):
            return


def require_all(fetched: Fetched[T]) -> Mapping[str, T]:
    """Return what was found, or raise if anything is missing for a reason other than being gone."""
    for error in fetched.missing.values():
        if not isinstance(error, NotFound):
            raise error
    return fetched.found
