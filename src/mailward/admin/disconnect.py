"""Disconnects an account. What is local is removed even when Google cannot be told."""

from contextlib import suppress

from mailward.admin.guidance import APP_PASSWORDS_PAGE
from mailward.auth import oauth
from mailward.auth.accounts import Account, Accounts
from mailward.auth.client import SavedClient
from mailward.auth.tokens import off_loop
from mailward.config import SettingsSource
from mailward.config.editor import editing
from mailward.errors import MailwardError
from mailward.home import Home

CONNECTIONS_PAGE = "https://myaccount.google.com/connections"
REVOKING = (
    "Revoking signs this account out of every tool that uses the same Google Cloud project,"
    " on every machine."
)


def revokes(home: Home, account: Account, keep_grant: bool | None = None) -> bool:
    """Return whether to revoke at Google. By default an imported login stays valid."""
    if account.via == "imap":
        return False
    if keep_grant is not None:
        return not keep_grant
    if account.imported is not None:
        return not account.imported
    with suppress(MailwardError):  # `import` also leaves marks in the settings
        return not SettingsSource(home.config).current(account.address).imported
    return True


async def disconnect(
    home: Home, account: Account, keep_log: bool, keep_grant: bool | None = None
) -> list[str]:
    """Remove an account and all that is stored about it. Returns what the owner should know."""
    from mailward.store import wipe_account

    accounts = Accounts(home)
    notes = [
        await _revoke(accounts, account) if revokes(home, account, keep_grant) else _kept(account)
    ]
    try:
        wipe_account(home, account.address, keep_log)
    except MailwardError as error:
        notes.append(f"Its outbox and log could not be wiped. {error.message} {error.hint}")
    if not await off_loop(lambda: accounts.remove(account.address)):
        notes.append(
            f"Its secret could not be deleted from the {account.kept_in}."
            f" Delete the Mailward entry {account.entry} yourself."
        )
    try:  # last, so that a running server never finds the account without its fence
        with editing(home) as config:
            config.remove_account(account.address)
    except MailwardError as error:
        notes.append(f"Its rules are still in config.toml. {error.message}")
    return notes


def _kept(account: Account) -> str:
    if account.via != "imap":
        return (
            "Its grant at Google was kept, so other tools that share it still work."
            f" To end it for all of them, go to {CONNECTIONS_PAGE}"
        )
    where = "with your mail provider" if account.gmail is False else f"at {APP_PASSWORDS_PAGE}"
    return f"An app password works until you delete it {where}"


async def _revoke(accounts: Accounts, account: Account) -> str:
    try:
        secret = await off_loop(lambda: accounts.secret(account.address))
        await oauth.revoke(secret["refresh_token"])
    except MailwardError as error:
        return f"It was not revoked at Google. {error.message} Revoke it at {CONNECTIONS_PAGE}"
    return f"Its access was revoked at Google. {REVOKING}"


def remove_state(home: Home, keep_log: bool) -> list[str]:
    """Delete Mailward's own files, by name, and return the names of what is left in the folder."""
    SavedClient(home).delete()
    files = [home.config, home.accounts, home.http_token, *home.path.glob("*.lock")]
    files += [home.phones, home.notices, *home.secrets.glob("login-*.json")]
    if not keep_log:
        database = home.database.name
        files += [home.path / (database + end) for end in ("", "-wal", "-shm", "-journal")]
    for file in files:
        file.unlink(missing_ok=True)
    for folder in (home.secrets, home.path):
        with suppress(OSError):  # it holds something that is not ours
            folder.rmdir()
    return sorted(each.name for each in home.path.glob("*"))
