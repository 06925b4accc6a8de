"""Fixtures that connect `box`, or a second account, by each way in."""

import pytest

from mailward.auth.accounts import Account, Accounts
from support.dovecot import shared_dovecot
from support.imap import DovecotSite
from support.practice_imap import PracticeImap


def connect_imap(home, address, server, gmail):
    account = Account(address, "imap", host=server.host, port=server.port, tls=False, gmail=gmail)
    Accounts(home).save(account, {"password": server.password}, "file")


@pytest.fixture
def hosted(world, google, box):
    world.connect(box, via="hosted")
    google.hosted.of(box).allow_reading()


@pytest.fixture
def imap(world, box):
    with PracticeImap(box) as face:
        connect_imap(world.home, box.address, face, gmail=True)
        yield face


@pytest.fixture(params=["api", "hosted", "imap"])
def via(request):
    """`box`, reached by each way in."""
    if request.param != "api":
        request.getfixturevalue(request.param)
    return request.param


@pytest.fixture
def plain_imap(request, world):
    """A second account, on Dovecot."""
    with shared_dovecot(request.config).account() as account:
        connect_imap(world.home, account.address, account, gmail=False)
        yield DovecotSite(account)
