"""`mailward connect`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mailward.cli.serve import CAPABILITIES
from mailward.errors import Invalid
from mailward.home import Home

commands = typer.Typer()
_IMAP = "IMAP"


class WayIn(StrEnum):
    API = "api"
    HOSTED = "hosted"
    IMAP = "imap"


@commands.command()
def connect(
    via: Annotated[
        WayIn | None,
        typer.Option(
            metavar="WAY",
            case_sensitive=False,
            help="api: the Gmail API (default). hosted: Google's hosted MCP server."
            " imap: an app password.",
        ),
    ] = None,
    allow: Annotated[
        str | None,
        typer.Option(metavar="CAPS", help=f"What the assistant may do. {CAPABILITIES}"),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The fence: only mail with this label is visible."),
    ] = None,
    address: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="The account to add or sign in again. IMAP needs it."),
    ] = "",
    client_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your OAuth client, as Google's JSON file.")
    ] = None,
    token_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A login in Google's authorized_user JSON. Asks nothing."
        ),
    ] = None,
    no_browser: Annotated[
        bool,
        typer.Option(
            "--no-browser", help="Sign in on another computer, and paste the result here."
        ),
    ] = False,
    host: Annotated[
        str | None,
        typer.Option(
            metavar="HOST", help="Default: by the address, else Gmail's.", rich_help_panel=_IMAP
        ),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=65535,
            metavar="PORT",
            help="Default: 993, or 143 with --starttls or --no-tls.",
            rich_help_panel=_IMAP,
        ),
    ] = None,
    no_tls: Annotated[
        bool, typer.Option("--no-tls", help="For loopback hosts only.", rich_help_panel=_IMAP)
    ] = False,
    starttls: Annotated[
        bool, typer.Option("--starttls", help="Implied by port 143.", rich_help_panel=_IMAP)
    ] = False,
    username: Annotated[
        str, typer.Option(metavar="NAME", help="If it is not the address.", rich_help_panel=_IMAP)
    ] = "",
) -> None:
    """Connect a Gmail account, on a page that guides you through it."""
    from mailward.admin.choices import Choices
    from mailward.admin.connect import ImapServer, clean_address
    from mailward.admin.migrate.sources import client_in_variables
    from mailward.auth.client import OAuthClient
    from mailward.auth.google_files import read_token_file
    from mailward.cli import signin
    from mailward.cli.install import offer_install
    from mailward.config import parse_capabilities

    if via is WayIn.IMAP and (client_file or token_file):
        raise Invalid("IMAP takes a password, not an OAuth file.", "Leave out one or the other.")
    if token_file and client_file:
        raise Invalid("A token file holds its own client.", "Leave out --client-file.")
    may_be_imap = via is WayIn.IMAP or (via in (None, WayIn.API) and not (token_file or no_browser))
    if (host or port or no_tls or starttls or username) and not may_be_imap:
        raise Invalid(
            "--host, --port, --username and the TLS flags are for IMAP.",
            "Add --via imap, or drop them.",
        )
    if label is not None and not label.strip():
        raise Invalid("--label is empty.", "To remove a fence, run `mailward fence --off`.")

    home = Home.locate()
    server = ImapServer(host or "", port or 0, not no_tls, starttls=starttls, username=username)
    address = clean_address(address) if address else ""
    capabilities = None if allow is None else parse_capabilities(allow)
    client = OAuthClient.from_file(client_file) if client_file else None
    secret = read_token_file(token_file) if token_file else None
    choices = Choices(
        where=signin.choose_where(home, address, may_ask=not secret),
        via=via.value if via else None,
        allow=capabilities,
        label=(label or "").strip(),
        address=address,
    )
    if client and not via and choices.way_in(home) == "imap":
        raise Invalid(f"{address} is connected by IMAP.", "To move it, add --via api or hosted.")
    if secret:
        signin.with_token(home, replace(choices, unprompted=True), secret)
        offer_install(may_ask=False)
        return
    if choices.way_in(home) == "imap":
        signin.with_password(home, replace(choices, unprompted=True), server)
    elif no_browser:
        signin.in_terminal(home, choices, client or client_in_variables())
    else:
        signin.on_page(home, choices, client or client_in_variables(), server)
    offer_install()
