"""What a tool is handed leads to no gate, store, engine or handler. Lint holds the imports."""

import pytest

from mailward.app import App
from mailward.jobs.engine import Engine
from mailward.jobs.handler import JobHandler
from mailward.jobs.table import JobTable
from mailward.jobs.writer import Writer
from mailward.services.compose.composer import Composer
from mailward.services.compose.review import SendReviewer
from mailward.store import Store
from mailward.store.database import Database
from mailward.view.account import AccountView
from mailward.view.fence import MailView

pytestmark = pytest.mark.anyio

BEHIND = (Engine, Writer, JobTable, Store, Database, AccountView, MailView)
UNMASKED = (JobHandler, SendReviewer, Composer)


def public_attributes(value, path, seen):
    yield path, value
    if id(value) not in seen and type(value).__module__.startswith("mailward."):
        seen.add(id(value))
        for name, each in getattr(value, "__dict__", {}).items():
            if not name.startswith("_"):
                yield from public_attributes(each, f"{path}.{name}", seen)


async def test_no_public_attribute_leads_behind_the_services(world):
    app = App(world.home)
    router = app.router()
    reached = dict(public_attributes(router, "router", set()))
    reached |= public_attributes(router.one(), "services", set())
    await app.close()
    assert "services.outbox" in reached
    assert [path for path, value in reached.items() if isinstance(value, BEHIND + UNMASKED)] == []
