"""`mailward import` and `mailward auth`, for those who come from another Gmail server."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mailward.cli.output import interactive, report, say
from mailward.errors import AuthFailed, Invalid, MailwardError
from mailward.home import Home

if TYPE_CHECKING:
    from mailward.admin.migrate.importer import Import

commands = typer.Typer()


class Product(StrEnum):
    SAFE_GMAIL = "safe-gmail"
    GMAIL_MCP = "gmail-mcp"
    GMAIL_READER = "gmail-reader"


@commands.command("import")
def import_(
    product: Annotated[
        Product | None,
        typer.Argument(help="safe-gmail, gmail-mcp or gmail-reader. Default: each that is found."),
    ] = None,
    env_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="gmail-reader's .env. By default ./.env.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be taken, and stop.")
    ] = False,
) -> None:
    """Take over another Gmail server's login and rules. Its files are left as they are."""
    import asyncio

    from mailward.config import SettingsSource

    home = Home.locate()
    SettingsSource(home.config).current()
    imports, failed = _show_plans(home, [product] if product else list(Product), env_file)
    if not (imports or failed):
        say("Nothing to import was found.")
        say("Looked in ~/.safe-gmail-mcp, ~/.gmail-mcp, their variables and ./.env.", "dim")
    if imports and dry_run:
        say("A dry run: nothing was taken.")
    elif imports:
        if interactive():
            typer.confirm("Take these?", default=True, abort=True)
        for each in imports:
            name = each.legacy.product
            say(f"Importing from {name}:", "bold")
            try:
                asyncio.run(each.take())
                say(f"  Done. Its tools are served by `mailward serve --tools {name}`.", "green")
            except MailwardError as error:
                report(error)
                failed = True
            if "paired" in each.legacy.lists and not each.legacy.pairing:
                gate = "GMAIL_MCP_RECIPIENT_PAIRING=true, or send.pairing = true in config.toml"
                say(f"  Paired addresses limit mail only under {gate}.", "yellow")
    if failed:
        raise typer.Exit(1)


def _show_plans(
    home: Home, products: list[Product], env_file: Path | None
) -> tuple[list["Import"], bool]:
    """Print each product's plan. One whose rules cannot be taken is left out whole."""
    from mailward.admin.migrate.importer import Import
    from mailward.admin.migrate.sources import find_legacy
    from mailward.cli.signin import choose_where

    imports, failed = [], False
    for product in products:
        try:
            if (legacy := find_legacy(product.value, env_file)).is_empty:
                continue
            taking = Import(
                home, legacy, lambda line: say(f"  {line}"), lambda one: choose_where(home, one)
            )
            lines = list(taking.plan())
        except MailwardError as error:
            say(f"Nothing can be taken from {product}.", "bold", error=True)
            report(error)
            failed = True
            continue
        say(f"Found {product}. To take:", "bold")
        for line in lines or ["nothing new"]:
            say(f"  - {line}")
        imports.append(taking)
    return imports, failed


@commands.command()
def auth(
    word: Annotated[
        str | None,
        typer.Argument(
            metavar="CALLBACK-URL|status|logout",
            help="A loopback address for Google's answer; or what to do in place of signing in.",
        ),
    ] = None,
    scopes: Annotated[
        str | None, typer.Option(metavar="A,B", help="As in gmail.modify,gmail.settings.basic.")
    ] = None,
    account: Annotated[str, typer.Option(metavar="ADDRESS", help="Which one, of several.")] = "",
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Print Google's address, and open nothing.")
    ] = False,
) -> None:
    """Sign in, check the login or remove it, as safe-gmail-mcp and gmail-mcp do."""
    home = Home.locate()
    if word not in ("status", "logout"):
        _sign_in(home, scopes, word, account, no_browser)
    elif scopes is not None:
        raise Invalid(f"--scopes has no meaning for `auth {word}`.", "Leave it out.")
    elif word == "status":
        _status(home, account)
    else:
        _log_out(home, account)


def _sign_in(
    home: Home, scopes: str | None, callback: str | None, address: str, no_browser: bool
) -> None:
    import asyncio

    from mailward.admin.choices import Choices
    from mailward.admin.connect import clean_address
    from mailward.admin.migrate.auth_defaults import plan_sign_in
    from mailward.cli import signin

    address = address and clean_address(address)
    plan = asyncio.run(plan_sign_in(home, scopes, callback))
    choices = Choices(signin.choose_where(home, address), address=address, scopes=plan.scopes)
    say(f"Google will be asked for: {' '.join(plan.scopes)}")
    say("Under --tools, that product's defaults apply unless config.toml sets `allow`.", "dim")
    if plan.client or no_browser:
        signin.in_terminal(home, choices, plan.client, plan.callback, open_it=not no_browser)
    else:
        signin.on_page(home, choices, callback=plan.callback)


def _status(home: Home, address: str) -> None:
    """Print the state of each login. The exit code is 0 whatever it finds."""
    import asyncio

    from mailward.admin.migrate.auth_defaults import comes_from_safe_gmail
    from mailward.admin.status import check
    from mailward.auth.accounts import Accounts, SignedOut
    from mailward.policy.capabilities import MODIFY

    accounts = Accounts(home)
    chosen = list(filter(None, [accounts.find(address)])) if address else accounts.list()
    if not chosen:
        say("Not connected. Run `mailward import` to take over a login, or `mailward auth`.")
    for account in chosen:
        status = asyncio.run(check(home, account))
        problem = status.problem
        if not problem and comes_from_safe_gmail() and not status.permissions.has_scope(MODIFY):
            problem = AuthFailed("The scope gmail.modify is missing.", "Run `mailward auth`.")
        if isinstance(problem, SignedOut):
            say(f"Not connected: {problem.message} Run `mailward auth`.")
        elif problem:
            state = "Needs reconnecting" if isinstance(problem, AuthFailed) else "Not working"
            say(f"{state}: {account.address}. {problem.message} {problem.hint}", "yellow")
        else:
            say(f"Connected: {account.address}", "green")


def _log_out(home: Home, address: str) -> None:
    from mailward.admin.disconnect import CONNECTIONS_PAGE
    from mailward.auth.accounts import Accounts
    from mailward.cli.accounts import one_account

    chosen = one_account(home, address or None, "Give --account.")
    if not chosen:
        say("Not connected.")
    for account in chosen:
        Accounts(home).sign_out(account)
        say(f"Removed the token of {account.address}. Settings, outbox and log are kept.")
        say(f"To revoke it at Google as well, go to {CONNECTIONS_PAGE}", "dim")
