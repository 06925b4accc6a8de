"""Puts the owner's console together: Outbox, Activity and Accounts on one site."""

from collections.abc import Callable, Sequence

from mailward.admin.status import Installed
from mailward.app import App
from mailward.web.accounts import AccountsPage
from mailward.web.activity import ActivityPage
from mailward.web.loopback import Loopback


def add_owner_pages(site: Loopback, app: App, clients: Callable[[], Sequence[Installed]]) -> None:
    """Add Activity and Accounts to a site that has the Outbox.

    Call it only from a command that runs on a real terminal. A site that a server or a pipe began
    has no such routes, so its session opens the Outbox and nothing else. The caller adds the
    ConnectPage to which the buttons of Accounts lead, since `connect` brings its own.
    """
    ActivityPage(site, app)
    AccountsPage(site, app, clients)
