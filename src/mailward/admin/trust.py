"""The owner's list of trusted recipients, which lives in config.toml."""

from collections.abc import Sequence
from contextlib import closing

from pydantic import ValidationError

from mailward.auth.accounts import Accounts
from mailward.config import SettingsSource
from mailward.config.editing import editing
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
        with editing(self._home) as config:
            now = config.settings(self._account).send.trusted
            config.set({"send.trusted": list(dict.fromkeys([*now, *added]))}, self._account)
        self._record("trust", added)
        return added

    def remove(self, entries: Sequence[str]) -> list[str]:
        removed = self._checked(entries)
        with editing(self._home) as config:
            now = config.settings(self._account).send.trusted
            if absent := [each for each in removed if each not in now]:
                hint = "`mailward trust list` shows it."
                raise NotFound(f"{absent[0]} is not on that list.", hint)
            rest = [each for each in now if each not in removed]
            config.set({"send.trusted": rest}, self._account)
        self._record("distrust", removed)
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

    def _record(self, action: str, changed: list[str]) -> None:
        store = Store(self._home)
        with closing(store.database):
            store.audit.record(self._account, action, "ok", recipients=changed)
