"""The settings, who can read the state folder, and the keychain."""

import os
import sys
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence

from mailward.admin.daemon import daemon_status
from mailward.admin.doctor.findings import Finding, Status
from mailward.auth.accounts import Account
from mailward.auth.google import endpoints
from mailward.auth.tokens import off_loop
from mailward.auth.vault import has_keychain
from mailward.config import Settings
from mailward.home import Home


async def check_settings(
    home: Home, tables: Mapping[str, Settings], accounts: Sequence[Account]
) -> AsyncIterator[Finding]:
    """Check the settings of each address in `tables`, and under "" of all other accounts."""
    valid = f"{home.config} is valid." if home.config.exists() else "The defaults apply."
    yield Finding("settings", Status.OK, valid)
    connected = [each.address for each in accounts]
    for address in sorted(tables.keys() - {"", *connected}):
        yield Finding(
            "settings",
            Status.WARNING,
            f"config.toml has rules for {address}, which is not connected, so they do nothing.",
            "Correct the address, or remove that table.",
        )
    in_use = [tables.get(address, tables[""]) for address in connected] or [tables[""]]
    for finding in dict.fromkeys(each for one in in_use for each in _surprises(one)):
        yield finding


def _surprises(settings: Settings) -> Iterator[Finding]:
    loosened = {
        "dry_run is on, so nothing is sent or changed.": settings.dry_run,
        "send.unattended is on, so mail leaves without your approval.": settings.send.unattended,
        "mask_codes is off, so the assistant sees one-time codes.": not settings.mask_codes,
    }
    for message in (message for message, applies in loosened.items() if applies):
        yield Finding("settings", Status.WARNING, message, "If that is not meant, remove the key.")
    if (folder := settings.files.attach_from) and not folder.is_dir():
        message = "files.attach_from is not a folder, so no file can be attached."
        yield Finding("settings", Status.WARNING, message, "Create it, or correct the path.")
    if (folder := settings.files.download_to).exists() and not folder.is_dir():
        message = "files.download_to is not a folder, so nothing can be downloaded."
        yield Finding("settings", Status.WARNING, message, "Name a folder there.")


async def check_google_address() -> AsyncIterator[Finding]:
    if not endpoints().token.endswith(".googleapis.com/token"):
        message = "MAILWARD_GOOGLE_URL is set, so a server on this computer stands in for Google."
        yield Finding("settings", Status.NOTE, message, "Unset it to reach Google.")


async def check_files(home: Home) -> AsyncIterator[Finding]:
    if not home.path.exists():
        yield Finding("files", Status.OK, f"{home.path} will be made when you connect.")
    elif not home.path.is_dir():
        cure = "Move it away, or set MAILWARD_HOME to a folder."
        yield Finding("files", Status.BROKEN, f"{home.path} is not a folder.", cure)
    elif sys.platform == "win32":
        cure = "Keep the state folder inside your user profile."
        yield Finding("files", Status.SKIPPED, "Windows has no file modes to check.", cure)
    else:
        fine = Finding("files", Status.OK, f"Only you can read {home.path}.")
        for finding in list(_exposures(home)) or [fine]:
            yield finding


async def check_daemon(home: Home) -> AsyncIterator[Finding]:
    found = daemon_status(home)
    calm = Status.OK if found.running else Status.NOTE
    status = Status.WARNING if found.needs_attention else calm
    yield Finding("daemon", status, found.message, found.cure, quoted=found.needs_attention)


def _exposures(home: Home) -> Iterator[Finding]:
    assert sys.platform != "win32"
    private = [home.path, home.http_token, home.secrets, *sorted(home.secrets.glob("*"))]
    private += sorted(home.path.glob(f"{home.database.name}*"))
    for path in (*private, home.config, home.accounts):
        if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a closed folder)
            continue
        stat = path.stat()
        mode, wanted = stat.st_mode & 0o777, 0o700 if path.is_dir() else 0o600
        chmod = f"Run `chmod {wanted:o} {path}`."
        if stat.st_uid != os.geteuid() and path in private:
            cure = f"Run Mailward as its owner, or run `sudo chown -R $USER {home.path}`."
            yield Finding("files", Status.BROKEN, f"{path} belongs to another user.", cure)
            return
        if path in private and mode & 0o077:
            message = f"{path} is open to other users (mode {mode:o})."
            yield Finding("files", Status.BROKEN, message, chmod)
        elif path in private and mode & wanted != wanted:
            message = f"{path} is closed to you (mode {mode:o})."
            yield Finding("files", Status.BROKEN, message, chmod)
        elif mode & 0o022:
            message = f"{path} is writable for other users (mode {mode:o})."
            yield Finding("files", Status.WARNING, message, chmod)


async def check_keychain(settings: Settings, accounts: Sequence[Account]) -> AsyncIterator[Finding]:
    places = {each.kept_in for each in accounts}
    if settings.secrets == "file" and "keychain" not in places:
        yield Finding("keychain", Status.OK, "It is not used: you chose files for your logins.")
    elif not await off_loop(has_keychain):
        if "keychain" in places:
            yield Finding(
                "keychain",
                Status.BROKEN,
                "A login is kept in the system keychain, which cannot be reached from here.",
                'Unlock it. Where there is none, set secrets = "file" in config.toml and run'
                " `mailward connect` again.",
            )
        else:
            message = "There is none here, so logins are kept in files that only you can read."
            yield Finding("keychain", Status.NOTE, message)
    elif "file" in places and settings.secrets == "keychain":
        message = "It works, but a login is still kept in a file."
        yield Finding("keychain", Status.NOTE, message, "Run `mailward connect` again to move it.")
    else:
        yield Finding("keychain", Status.OK, "It works.")
