"""The terminal's side of each way of signing in. Each one ends by printing the result."""

import asyncio
import getpass
import sys
import textwrap
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace

import typer

from mailward.admin import guidance
from mailward.admin.choices import Choices
from mailward.admin.connect import (
    Connected,
    ImapServer,
    clean_address,
    connect_imap,
    connect_oauth,
)
from mailward.admin.verify import Unanswered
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
    """`secret` holds a refresh_token, client_id and client_secret. Asks nothing."""

    async def connect() -> Connected:
        return await connect_oauth(home, choices, await NewLogin.from_secret(secret))

    _show_terms(choices)
    with working("Trying the login"):
        connected = asyncio.run(connect())
    return _show_result(connected)


def with_password(home: Home, choices: Choices, server: ImapServer) -> Connected:
    if not choices.address and not interactive():
        raise Invalid("IMAP needs the account's address.", "Add --address you@gmail.com.")
    choices = replace(choices, address=clean_address(choices.address or typer.prompt("Address")))
    provider, host = (
        provider_of(choices.address, server.host),
        server.for_address(choices.address).host,
    )
    if provider in (GMAIL, None):
        _show_terms(choices)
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
    return _show_result(connected)


def on_page(
    home: Home,
    choices: Choices,
    client: OAuthClient | None = None,
    imap: ImapServer | None = None,
    callback: Callback | None = None,
) -> Connected:
    from mailward.web.connect import ConnectPage
    from mailward.web.loopback import open_browser

    async def connect() -> Connected:
        seconds = _PATIENCE_MINUTES * 60
        async with ConnectPage(home, choices, imap or ImapServer(), callback) as page, _patience():
            if open_browser(page.site.link("/", seconds)):
                say("Continue in your browser. If it did not open, use this link:")
            else:
                say("Open this link in a browser on this computer:")
            say(f"\n  {page.site.link('/', seconds)}\n", "cyan")
            say("No browser here? Press Ctrl-C and add --no-browser.", "dim")
            return await page.connected()

    endpoints()  # a bad MAILWARD_GOOGLE_URL should stop us before the owner has done any work
    if client:
        SavedClient(home).save(client)
    return _show_result(asyncio.run(connect()))


def in_terminal(
    home: Home,
    choices: Choices,
    client: OAuthClient | None = None,
    callback: Callback | None = None,
    open_it: bool = False,
) -> Connected:
    """Straight to Google's consent, with no guided page. `open_it` also starts a browser."""
    from mailward.web.connect_redirect import awaiting_consent
    from mailward.web.loopback import open_browser

    async def connect(client: OAuthClient) -> Connected:
        arrived: asyncio.Future[dict[str, str]] = asyncio.Future()

        async def on_answer(consent: Consent, answer: dict[str, str]) -> None:
            arrived.set_result(answer)

        scopes = choices.scopes_to_request(home)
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

    if client:
        SavedClient(home).save(client)
    elif not (client := SavedClient(home).load()):
        raise Invalid(
            "There is no OAuth client yet.",
            f"Create one at {guidance.PERSONAL_CLIENT_PAGE} and pass its JSON with --client-file."
            f" {guidance.SEVEN_DAYS}",
        )
    return _show_result(asyncio.run(connect(client)))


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
    allowed = choices.settings(home).allow
    say("Your assistant will be able to:", "bold")
    for capability, words in IN_PLAIN_WORDS.items():
        if capability in allowed:
            say(f"  - {words}")
    say()
    _show_terms(choices)
    say("Open this address in a browser, on any computer:", "bold")
    say(f"\n{consent.url}\n")
    say("On another computer it ends at a page that cannot load. Paste that page's address here:")


def _show_terms(choices: Choices) -> None:
    say("Google's terms for AI tools, in short:", "bold")
    for point in guidance.TERMS:
        say(textwrap.fill(point, 79, initial_indent="  - ", subsequent_indent="    "))
    say(f"  Read them at {guidance.TERMS_URL}")
    hosted = "It has not been tried on a live account."
    if choices.via == "hosted":
        say(f"You are connecting through Google's hosted server. {hosted}")
    else:
        say(f"If they bind you, `mailward connect --via hosted` is recommended. {hosted}")
    say(f"{guidance.DISCLOSURE}\n")


def _show_result(connected: Connected) -> Connected:
    account = connected.standing.account
    say(f"Connected {account.address} ({guidance.WAYS[account.via].name}).", "bold green")
    say(f"  {connected.first_read}")
    show_rules(Home.locate(), connected.standing)
    for note in connected.notes:
        say(f"  {note}", "yellow")
    return connected
