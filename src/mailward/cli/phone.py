"""`mailward phone pair`, `list`, `remove` and `test`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from mailward.cli.output import Json, interactive, local_time, print_json, print_table, say, working
from mailward.errors import Invalid, MailwardError, NotAllowed, Unavailable
from mailward.home import Home

if TYPE_CHECKING:
    from mailward.config import Settings

commands = typer.Typer()
phone = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(phone, name="phone", help="Decide from a phone, with a passkey.")

_TRIES = 3
_START_SECONDS = 10
_TEST_NOTICE = "This is a test. Notices reach this phone."


@phone.command()
def pair(
    name: Annotated[str, typer.Option(metavar="NAME", help="What the log calls this phone.")] = "",
) -> None:
    """Set up the page, pair a phone with it, and offer notices. Needs a real terminal."""
    from mailward.admin.devices import Devices
    from mailward.admin.phone import enable_channel

    if not interactive():
        raise NotAllowed("Pairing needs the owner, at a real terminal.", "Nothing was changed.")
    home = Home.locate()
    name = Devices(home).new_name(name)
    if not _settings(home).phone.origin:
        _ask_for_origin(home)
    _require_daemon(home)
    _check_page(home)
    _pair_device(home, name)
    left_out = enable_channel(home)
    say(f"Paired as {name!r}. Tap “Open the Outbox” on the phone, and bookmark it.", "bold green")
    for account in left_out:
        say(f"{account} has its own approval.channels without “phone”, so it is not shown there.")
    if not _settings(home).notify.ntfy:
        _offer_notices(home)


@phone.command("list")
def list_phones(as_json: Json = False) -> None:
    """Show the paired phones."""
    from mailward.admin.devices import Devices

    rows = [
        (
            each.name,
            each.host,
            local_time(each.paired),
            local_time(each.used) if each.used else None,
        )
        for each in Devices(Home.locate()).all()
    ]
    if as_json:
        print_json(
            [dict(zip(("name", "host", "paired", "used"), row, strict=True)) for row in rows]
        )
    elif rows:
        columns = ("Name", "Host", "Paired", "Last used")
        print_table(columns, ([cell or "never" for cell in row] for row in rows))
    else:
        say("No phone is paired. `mailward phone pair` pairs one.")


@phone.command()
def remove(name: Annotated[str, typer.Argument(help="As `phone list` shows it.")]) -> None:
    """Stop accepting a phone. Its open pages lock at once."""
    from mailward.admin.devices import Devices

    device = Devices(Home.locate()).remove(name)
    say(f"Removed {device.name!r}. You can delete its passkey on the phone too.")


@phone.command()
def test() -> None:
    """Send a test notice through ntfy."""
    import asyncio

    from mailward.admin.notifier import publish

    settings = _settings(Home.locate())
    if not settings.notify.ntfy:
        raise Invalid("Notices are not set up.", "Set `notify.ntfy` in config.toml.")
    with working("Sending a test notice"):
        asyncio.run(publish(settings, _TEST_NOTICE))
    say("The ntfy server took a test notice.")


def _settings(home: Home) -> "Settings":
    from mailward.config import SettingsSource

    return SettingsSource(home.config).current()


def _ask_for_origin(home: Home) -> None:
    port = _settings(home).phone.port
    say("Your phone needs an HTTPS address that leads to this computer.", "bold")
    say("With Tailscale on both, run this in another terminal, and leave Funnel off:\n")
    say(f"    tailscale serve --bg {port}\n")
    say(f"Any other HTTPS proxy to http://127.0.0.1:{port} will do, if you trust it with mail.")
    if not _ask_for_setting(home, "phone.origin", "The https:// address that it shows"):
        raise Invalid("No address was given.", "Nothing was changed.")


def _ask_for_setting(home: Home, key: str, question: str) -> bool:
    """Ask until the answer is a valid value, and store it. Return False for an empty line."""
    from mailward.config.editor import edit_config

    while answer := typer.prompt(question, default="", show_default=False).strip():
        try:
            edit_config(home, {key: answer})
            return True
        except Invalid as error:
            say(f"That {error.message.partition(key + ': ')[2] or error.message}", "red")
    return False


def _require_daemon(home: Home) -> None:
    from mailward.admin.service import service_for
    from mailward.store.presence import running_daemon

    if running_daemon(home):
        return
    if not typer.confirm("The daemon serves the page. Start it now, and at each login?", True):
        raise Unavailable(
            "The daemon is not running.",
            "Run `mailward daemon run` in another terminal, and pair again.",
        )
    service_for(home).install()


def _check_page(home: Home) -> None:
    import asyncio
    import socket
    import time
    from contextlib import suppress

    from mailward.admin.phone import require_served

    settings, deadline = _settings(home).phone, time.monotonic() + _START_SECONDS
    try:
        with working("Checking the address"):
            while time.monotonic() < deadline:  # the daemon may only now be opening the port
                with suppress(OSError), socket.create_connection(("127.0.0.1", settings.port), 1):
                    break
                time.sleep(0.2)
            asyncio.run(require_served(settings))
    except MailwardError as error:
        say(f"{error.message} {error.hint}", "yellow")
        say(f"`phone.origin` is {settings.origin}, in {home.config}.")
        if not typer.confirm("Go on, in case the phone can reach it?"):
            raise typer.Exit(1) from None


def _pair_device(home: Home, name: str) -> None:
    import time

    from mailward.admin.devices import OFFER_SECONDS, Devices

    devices, settings = Devices(home), _settings(home).phone
    with devices.offering(name, settings.host) as secret:
        link = f"{settings.origin}/pair#{secret}"  # a fragment reaches no proxy's log
        say(
            f"\nScan this with the phone. It works once, for {OFFER_SECONDS // 60} minutes.", "bold"
        )
        _draw_qr_code(link)
        say(link + "\n")
        with working("Waiting for the phone"):
            while not devices.offer(secret).candidate:
                time.sleep(0.2)
        say("A passkey was created. If your phone shows no code, it was not yours: press Ctrl-C.")
        for _ in range(_TRIES):
            if devices.confirm(secret, typer.prompt("The code on the phone")):
                return
            say("That is not its code.", "red")
    raise NotAllowed("Nothing was paired.", "Run `mailward phone pair` again.")


def _draw_qr_code(link: str) -> None:
    import segno

    # White on black whatever the theme: the blocks that are drawn are the code's light parts.
    sys.stdout.write("\x1b[97;40m")
    segno.make(link, error="l").terminal(sys.stdout, border=2, compact=True)
    sys.stdout.write("\x1b[0m")


def _offer_notices(home: Home) -> None:
    import secrets

    say("\nThe ntfy app can tell you when something waits.", "bold")
    say("Its server learns when, how many, and this computer's IP and page addresses; no mail.")
    say("Subscribe in the app to a topic that no one can guess, on ntfy.sh or your own server:\n")
    say(f"    https://ntfy.sh/mailward-{secrets.token_hex(10)}\n")
    if _ask_for_setting(home, "notify.ntfy", "The topic's address, or Enter for no notices"):
        test()
