"""Rigs: each module here puts one adapter in front of an empty mailbox, for the contract suite.

A module is found by being here, and defines one thing:

    @asynccontextmanager
    async def start(request):   # pytest's request: `request.getfixturevalue("google")` and so on
        yield Rig(mailbox, sender, deliver)

It opens the adapter with every capability, as me@example.com unless its server needs another
address, and closes it afterwards. It calls `pytest.skip` where its server is not installed.
Beyond that, a contract test is skipped only for a Feature that the adapter does not declare.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from mailward.providers.protocol import Reader
from mailward.providers.writes import Sender


@dataclass
class Rig:
    mailbox: Reader
    sender: Sender | None
    deliver: Callable[[bytes, datetime], object]
    """Let these bytes arrive in the inbox, unread, at that moment, without using the adapter."""


def names():
    return sorted(module.name for module in pkgutil.iter_modules(__path__))
