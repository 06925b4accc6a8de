"""`mailward pair`."""

from typing import Annotated

import typer

from mailward.cli.output import Json, print_json, say

commands = typer.Typer()
pair = typer.Typer(no_args_is_help=True)
commands.add_typer(pair, name="pair", help="The only addresses allowed while pairing is on.")

Address = Annotated[str, typer.Argument(metavar="ADDRESS", help="One bare address.")]
Account = Annotated[
    str, typer.Option(metavar="ADDRESS", help="For an account with its own list in config.toml.")
]


@pair.command()
def add(address: Address, account: Account = "") -> None:
    """Let the assistant write to this address."""
    address, changed = _set(address, True, account)
    say(f"Paired {address}." if changed else f"{address} was paired already.")


@pair.command()
def remove(address: Address, account: Account = "") -> None:
    """Take an address off the list."""
    address, changed = _set(address, False, account)
    say(f"Removed {address}." if changed else f"{address} was not paired.")


@pair.command("list")
def show(account: Account = "", as_json: Json = False) -> None:
    """Show the paired addresses."""
    from mailward.admin.migrate.files import GMAIL_MCP, gmail_mcp_pairs, unimported_lists
    from mailward.config import SettingsSource
    from mailward.home import Home

    home = Home.locate()
    rules = SettingsSource(home.config).current(account).send
    addresses = sorted(set(rules.paired))
    if as_json:
        print_json(addresses)
    else:
        say("\n".join(addresses) or "No address is paired.")
    if unimported := unimported_lists(GMAIL_MCP, home):
        say(unimported, "yellow", error=True)
    if not (rules.pairing or gmail_mcp_pairs()):
        say(
            "Pairing is off, so this list restricts nothing. To turn it on, set pairing = true"
            " under [send] in config.toml.",
            "yellow",
            error=True,
        )


def _set(text: str, paired: bool, account: str) -> tuple[str, bool]:
    from mailward.home import Home
    from mailward.mail.addresses import parse_address
    from mailward.services.compose.pairing import set_paired

    address = parse_address(text).key
    return address, set_paired(Home.locate(), address, paired, account)
