"""Runs a command with the app open, and closes it afterwards."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from mailward.home import Home

if TYPE_CHECKING:
    from mailward.admin.owner import OwnerService
    from mailward.app import App

T = TypeVar("T")


def with_app(work: Callable[["App"], Awaitable[T]]) -> T:
    import asyncio

    from mailward.app import App

    async def run() -> T:
        app = App(Home.locate())
        try:
            return await work(app)
        finally:
            await app.close()

    return asyncio.run(run())


def as_owner(work: Callable[["OwnerService"], Awaitable[T]]) -> T:
    from mailward.admin.owner import OwnerService

    return with_app(lambda app: work(OwnerService(app)))
