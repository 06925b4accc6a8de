"""Runs each way of signing in from the terminal, and prints the result."""

import asyncio
import getpass
import sys
import textwrap
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import typer

from mailward.admin import guidance
from mailward.admin.choices import Choices, Shown
from mailward.admin.connect import (
    Connected,
    ImapServer,
    clean_address,
    client_for,
    connect_imap,
    connect_oauth,
)
from mailward.admin.verify import Unanswered
from mailward.auth.accounts import Account, Accounts, Via
from mailward.auth.client import Callback, OAuthClient, SavedClient
from mailward.auth.consent import Consent, NewLogin
from mailward.auth.google import endpoints
from mailward.auth.vault import Where, has_keychain
from mailward.cli import keyboard
from mailward.cli.accounts import show_rules
from mailward.cli.output import interactive, report, say, working
from mailward.config import SettingsSource
from mailward.errors import AuthFailed, Invalid
from mailward.home import Home
from mailward.policy.capabilities import IN_PLAIN_WORDS
from mailward.providers.imap.hosts import GMAIL, provider_of
from mailward.providers.protocol import Question

if TYPE_CHECKING:
    from mailward.web.loopback import Loopback

_PATIENCE_MINUTES = 45  # enough for a first visit to Google's console


def choose_where(home: Home, address: str = "", may_ask: bool = True) -> Where:
    if SettingsSource(home.config).current(address).secrets == "file":
        return "file"
    if has_keychain():
        return "keychain"
    say("No system keychain is available here.", "yellow")
    file = f"a file that only you can read, in {home.secrets}"
    if not (may_ask and interactive()):
        say(f"The login will be kept in {file}.")
    elif not typer.confirm(f"Keep the login in {file}?", default=True):
        raise AuthFailed("Nothing was connected.", "Start or unlock a keychain, and try again.")
    return "file"


def with_token(home: Home, choices: Choices, secret: Mapping[str, str]) -> Connected:
    """Connect with a refresh_token, client_id and client_secret. It asks nothing."""

    async def connect() -> Connected:
        return await connect_oauth(home, choices, await NewLogin.from_secret(secret))

    _show_terms(choices.way_in(home))
    with working("Trying the login"):
        connected = asyncio.run(connect())
    return _show_result(home, connected)


def with_password(home: Home, choices: Choices, server: ImapServer) -> Connected:
    if not choices.address and not interactive():
        raise Invalid("IMAP needs the account's address.", "Add --address you@gmail.com.")
    choices = replace(choices, address=clean_address(choices.address or typer.prompt("Address")))
    provider, host = (
        provider_of(choices.address, server.host),
        server.for_address(choices.address, Accounts(home).find(choices.address)).host,
    )
    if provider in (GMAIL, None):
        _show_terms(choices.way_in(home))
    if sys.stdin.isatty():
        say(f"The password goes to {host}. {provider.password_advice if provider else ''}")
        try:
            password = getpass.getpass("App password: ")
        except EOFError:
            raise typer.Abort from None
    else:
        password = asyncio.run(keyboard.next_line())
    with working("Trying the login"):
        connected = asyncio.run(connect_imap(home, choices, server, password))
    return _show_result(home, connected)


def on_page(
    home: Home,
    choices: Choices,
    client: OAuthClient | None = None,
    imap: ImapServer | None = None,
    callback: Callback | None = None,
) -> Connected:
    """Sign in on the guided page. On a real terminal, the rest of the console is open too."""
    from mailward.web.connect import PATH, ConnectPage
    from mailward.web.loopback import Loopback, open_browser

    async def connect() -> Connected:
        seconds = _PATIENCE_MINUTES * 60
        async with AsyncExitStack() as stack:
            whole = interactive()
            site = _console(home, stack) if whole else Loopback()
            page = ConnectPage(site, home, choices, imap, callback, bool(client), whole)
            await stack.enter_async_context(site)
            stack.push_async_callback(page.close)
            if open_browser(site.link(PATH, seconds)):
                say("Continue in your browser. If it did not open, use this link:")
            else:
                say("Open this link in a browser on this computer:")
            say(f"\n  {site.link(PATH, seconds)}\n", "cyan")
            say("No browser here? Press Ctrl-C and add --no-browser.", "dim")
            async with _patience():
                connected = await page.connected()
            _show_result(home, connected)
            if whole:
                say("\nThe console is still open. Press Enter to close it and go on.")
                await keyboard.next_line()
            return connected

    endpoints()  # a bad MAILWARD_GOOGLE_URL should stop us before the owner has done any work
    if client:
        SavedClient(home).save(client)
    return asyncio.run(connect())


def _console(home: Home, stack: AsyncExitStack) -> "Loopback":
    from mailward.admin.owner import OwnerService
    from mailward.app import App
    from mailward.cli.clients.installed import installed_clients
    from mailward.web.console import add_owner_pages
    from mailward.web.review import ReviewSite

    app = App(home)
    stack.push_async_callback(app.close)
    site = ReviewSite(OwnerService(app)).site
    add_owner_pages(site, app, installed_clients)
    return site


def in_terminal(
    home: Home,
    choices: Choices,
    client: OAuthClient | None = None,
    callback: Callback | None = None,
    open_it: bool = False,
) -> Connected:
    """Go straight to Google's consent, with no guided page. `open_it` also starts a browser."""
    from mailward.web.consent_redirect import awaiting_consent
    from mailward.web.loopback import open_browser

    async def connect(client: OAuthClient) -> Connected:
        arrived: asyncio.Future[dict[str, str]] = asyncio.Future()

        async def on_answer(consent: Consent, answer: dict[str, str]) -> None:
            if not arrived.done():
                arrived.set_result(answer)

        scopes = choices.scopes_to_request(home, await _likely_account(home, choices, client))
        async with (
            awaiting_consent(client, scopes, on_answer, choices.address, callback) as consent,
            _patience(),
        ):
            _show_consent_address(home, choices, consent)
            if open_it:
                open_browser(consent.url)
            pasted = asyncio.create_task(_pasted_answer(consent))
            done, _ = await asyncio.wait([arrived, pasted], return_when=asyncio.FIRST_COMPLETED)
            pasted.cancel()
            login = await consent.redeem(done.pop().result())
            return await connect_oauth(home, choices, login, ask_in_terminal)

    connected, settings = Accounts(home).find(choices.address), choices.settings(home)
    if not (connected or choices.scopes):
        shown = Shown(choices.way_in(home), settings.allow, settings.label or "")
        choices = replace(choices, shown=shown)
    if client:
        SavedClient(home).save(client)
    elif not (client := asyncio.run(client_for(home, connected))):
        raise Invalid(
            "There is no OAuth client yet.",
            f"Create one at {guidance.PERSONAL_CLIENT_PAGE} and pass its JSON with --client-file."
            f" {guidance.SEVEN_DAYS}",
        )
    return _show_result(home, asyncio.run(connect(client)))


async def _likely_account(home: Home, choices: Choices, client: OAuthClient) -> Account | None:
    """Return the one account that uses this client: with no --address, it is probably meant."""
    accounts = [] if choices.address else [a for a in Accounts(home).list() if a.via != "imap"]
    users = [each for each in accounts if await client_for(home, each) == client]
    return users[0] if len(users) == 1 else None


@asynccontextmanager
async def _patience() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_PATIENCE_MINUTES * 60):
            yield
    except TimeoutError:
        raise AuthFailed(
            f"The sign-in was not finished within {_PATIENCE_MINUTES} minutes.",
            "Run the command again.",
        ) from None


async def _pasted_answer(consent: Consent) -> dict[str, str]:
    while line := await keyboard.next_line():
        try:
            if line.strip():
                return consent.answer_in(line)
        except Invalid as error:
            if not interactive():
                raise
            report(error)
    say("Nothing was pasted. Waiting for the browser to come back to this computer.", "dim")
    return await asyncio.Future()


async def ask_in_terminal(question: Question) -> str:
    if not interactive():
        raise Unanswered
    say(f"\nGoogle asks: {question.title}", "bold")
    for line in question.preview.splitlines():
        say(f"  | {line}")  # marked, so that mail text cannot pass for a choice
    for number, (_, wording) in enumerate(question.choices, 1):
        say(f"  {number}. {wording}")
    index = await keyboard.choose("Your choice (Enter decides later):", len(question.choices))
    if index is None:
        raise Unanswered
    return question.choices[index][0]


def _show_consent_address(home: Home, choices: Choices, consent: Consent) -> None:
    settings = choices.settings(home)
    unknown = not choices.address and Accounts(home).list()
    if unknown:
        say("To sign a connected account in again, press Ctrl-C and add --address.", "dim")
    say(f"{'In a new account, your' if unknown else 'Your'} assistant will be able to:", "bold")
    for capability, words in IN_PLAIN_WORDS.items():
        if capability in settings.allow:
            say(f"  - {words}")
    if settings.label:
        say(f"It will see only mail labelled {settings.label}.")
    say()
    _show_terms(choices.way_in(home))
    say("Open this address in a browser, on any computer:", "bold")
    say(f"\n{consent.url}\n")
    say("On another computer it ends at a page that cannot load. Paste that page's address here:")


def _show_terms(via: Via) -> None:
    say("Google's terms for AI tools, in short:", "bold")
    for point in guidance.TERMS:
        say(textwrap.fill(point, 79, initial_indent="  - ", subsequent_indent="    "))
    say(f"  Read them at {guidance.TERMS_URL}")
    hosted = "It has not been tried on a live account."
    if via == "hosted":
        say(f"You are connecting through Google's hosted server. {hosted}")
    else:
        say(f"If they bind you, `mailward connect --via hosted` is recommended. {hosted}")
    say(f"{guidance.DISCLOSURE}\n")


def _show_result(home: Home, connected: Connected) -> Connected:
    account = connected.status.account
    say(f"Connected {account.address} ({guidance.WAYS[account.via].name}).", "bold green")
    say(f"  {connected.first_read}")
    show_rules(home, connected.status)
    for note in connected.notes:
        say(f"  {note}", "yellow")
    return connected
