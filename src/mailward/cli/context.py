"""Running a command with the owner's service open."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from mailward.home import Home

if TYPE_CHECKING:
    from mailward.admin.owner import OwnerService

T = TypeVar("T")


def as_owner(work: Callable[["OwnerService"], Awaitable[T]]) -> T:
    import asyncio

    from mailward.app import App

    async def run() -> T:
        app = App(Home.locate())
        try:
            return await work(app.owner)
        finally:
            await app.close()

    return asyncio.run(run())
