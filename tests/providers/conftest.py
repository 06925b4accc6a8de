from importlib import import_module

import pytest
from support import rigs
from support.rigs.api import PracticeTokens, open_api

from mailward.store import Store


@pytest.fixture(params=rigs.names())
async def rig(request):
    async with import_module(f"support.rigs.{request.param}").start(request) as started:
        yield started


@pytest.fixture
def usage(home):
    """Gives the account's count of quota, as one more process would see it."""
    stores = []

    def open_usage(address="me@example.com"):
        stores.append(Store(home))
        return stores[-1].quota(address)

    yield open_usage
    for store in stores:
        store.database.close()


@pytest.fixture
def api_tokens(google, box):
    return PracticeTokens(google, box)


@pytest.fixture
async def connect_api(api_tokens):
    """Opens the REST adapter on `box`, as often as a test likes, and closes it afterwards."""
    opened = []

    def connect(tokens=api_tokens, **options):
        mailbox, sender = open_api(tokens, **options)
        opened.append(mailbox)
        return mailbox, sender

    yield connect
    for mailbox in opened:
        await mailbox.close()
