"""Running a command with the owner's service open."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from mailward.home import Home

if TYPE_CHECKING:
    from mailward.desk.owner import Owner

T = TypeVar("T")


def as_owner(work: Callable[["Owner"], Awaitable[T]]) -> T:
    import asyncio

    from mailward.wiring import Wiring

    async def run() -> T:
        wiring = Wiring(Home.locate())
        try:
            return await work(wiring.owner)
        finally:
            await wiring.close()

    return asyncio.run(run())
