"""The IMAP adapter, logged in to a real Dovecot."""

from contextlib import aclosing, asynccontextmanager

from support.dovecot import shared_dovecot
from support.imap import DovecotSite
from support.rigs import Rig


@asynccontextmanager
async def start(request):
    with shared_dovecot(request.config).account() as account:
        async with aclosing(DovecotSite(account)) as site:
            yield Rig(site.open(), None, lambda raw, received: account.add(raw, received=received))
