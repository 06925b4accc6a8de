"""The owner's list of trusted recipients, which lives in config.toml."""

from collections.abc import Sequence
from contextlib import closing

from pydantic import ValidationError

from mailward.auth.accounts import Accounts
from mailward.config import SettingsSource
from mailward.config.editing import edit_config
from mailward.config.model import SendSettings
from mailward.errors import Invalid, NotFound
from mailward.home import Home
from mailward.store import Store


class Trust:
    def __init__(self, home: Home, account: str = "") -> None:
        self._home = home
        self._accounts = Accounts(home)
        self._account = self._accounts.get(account.strip().lower()).address if account else ""

    def entries(self) -> list[str]:
        return self._of(self._account)

    def own_lists(self) -> dict[str, list[str]]:
        """The accounts on which the common list has no effect, since they have their own."""
        addresses = [] if self._account else [each.address for each in self._accounts.list()]
        return {each: own for each in addresses if (own := self._of(each)) != self.entries()}

    def add(self, entries: Sequence[str]) -> list[str]:
        added = self._checked(entries)
        self._write(list(dict.fromkeys([*self.entries(), *added])), "trust", added)
        return added

    def remove(self, entries: Sequence[str]) -> list[str]:
        removed, now = self._checked(entries), self.entries()
        if absent := [each for each in removed if each not in now]:
            raise NotFound(f"{absent[0]} is not on that list.", "`mailward trust list` shows it.")
        self._write([each for each in now if each not in removed], "distrust", removed)
        return removed

    def _of(self, account: str) -> list[str]:
        return list(SettingsSource(self._home.config).current(account).send.trusted)

    def _checked(self, entries: Sequence[str]) -> list[str]:
        """In the form, and under the checks, that they would have in the file."""
        try:
            return list(SendSettings.model_validate({"trusted": entries}).trusted)
        except ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise Invalid(f"Nothing was changed: {cause}.", "Example: ana@example.org") from None

    def _write(self, entries: list[str], action: str, changed: list[str]) -> None:
        edit_config(self._home, {"send.trusted": entries}, self._account)
        store = Store(self._home, self._accounts.data_key)
        with closing(store.database):
            store.audit.record(self._account, action, "ok", recipients=changed)
