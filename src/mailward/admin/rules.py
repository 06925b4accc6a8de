"""Changes what the assistant may do. The commands and the Accounts page both use this."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

from pydantic import ValidationError

from mailward.auth.accounts import Accounts
from mailward.config import Capability, Settings, SettingsSource
from mailward.config.editor import ConfigEditor, editing
from mailward.config.model import capability_names
from mailward.errors import Invalid, NotAllowed, NotFound, Unavailable
from mailward.home import Home
from mailward.store import Store


class Rules:
    """Edits the rules of one account, or of all, and logs each change.

    `by_owner` says that a real terminal, or a page opened from one, asks. Without it, capabilities
    and the fence can only be narrowed, since an assistant with a shell may be the one who asks.
    """

    def __init__(self, home: Home, account: str = "", by_owner: bool = False) -> None:
        self._home = home
        self._accounts = Accounts(home)
        self._account = self._accounts.get(account).address if account else ""
        self._by_owner = by_owner

    @property
    def addresses(self) -> list[str]:
        """The connected accounts that these changes are for."""
        return [self._account] if self._account else [a.address for a in self._accounts.list()]

    def allow(self, capabilities: frozenset[Capability]) -> None:
        """Add these capabilities and no other, and lift any `deny` of them."""
        self._require_owner("Allowing more")
        with editing(self._home) as config:
            wanted = {a: config.settings(a).allow | capabilities for a in self.addresses or [""]}
            if shared := capabilities & config.settings().deny:
                self._deny_all_others(config, shared)
            for address, allowed in wanted.items():
                if Capability.BULK_SEND in allowed and Capability.SEND not in allowed:
                    raise Invalid("'bulk-send' needs 'send' too.", "Allow both.")
                set_allowed(config, address, allowed)
        self._log("allow", ", ".join(capability_names(capabilities)))

    def deny(self, capabilities: frozenset[Capability]) -> None:
        """Take these capabilities away, whatever `allow` or a client's flags say."""
        with editing(self._home) as config:
            _set_denied(config, self._account, _denied(config, self._account) | capabilities)
        self._log("deny", ", ".join(capability_names(capabilities)))

    async def fence(self, label: str | None) -> None:
        """Set the fence, to a label that is found in Gmail first, or remove it with None."""
        from mailward.admin.status import require_label

        if label:
            if not self.addresses:
                raise Invalid("No account is connected.", "Run `mailward connect --label NAME`.")
            for address in self.addresses:
                await require_label(self._home, self._accounts.get(address), label)
        with editing(self._home) as config:
            for address in self.addresses or [""]:
                if (old := config.settings(address).label) and old.lower() != (label or "").lower():
                    self._require_owner("Replacing or removing a fence")
            if not (label or self._account):
                config.set({"label": None})
            for address in self.addresses:
                set_fence(config, address, label)
        self._log("fence", label or "off")

    def set(self, table: str, values: Mapping[str, object]) -> None:
        """Set keys of `[send]` or `[limits]`."""
        self._require_owner("Changing these rules")
        _checked(table, values)
        with editing(self._home) as config:
            config.set({f"{table}.{key}": value for key, value in values.items()}, self._account)
        self._log("set", ", ".join(f"{table}.{key}" for key in values))

    def trusted(self) -> tuple[list[str], dict[str, list[str]]]:
        """Return the trusted recipients, and by account each list that replaces them."""
        source = SettingsSource(self._home.config)
        entries = list(source.current(self._account).send.trusted)
        lists = {each: list(source.current(each).send.trusted) for each in self.addresses}
        return entries, {each: own for each, own in lists.items() if own != entries}

    def trust(self, entries: Sequence[str]) -> Sequence[str]:
        """Add trusted recipients, and return them as they are stored."""
        added: Sequence[str] = _checked("send", {"trusted": entries}).trusted
        with editing(self._home) as config:
            now = config.settings(self._account).send.trusted
            config.set({"send.trusted": list(dict.fromkeys([*now, *added]))}, self._account)
        self._log("trust", recipients=added)
        return added

    def distrust(self, entries: Sequence[str]) -> Sequence[str]:
        removed: Sequence[str] = _checked("send", {"trusted": entries}).trusted
        with editing(self._home) as config:
            now = config.settings(self._account).send.trusted
            if absent := [each for each in removed if each not in now]:
                hint = "`mailward trust list` shows it."
                raise NotFound(f"{absent[0]} is not on that list.", hint)
            rest = [each for each in now if each not in removed]
            config.set({"send.trusted": rest}, self._account)
        self._log("distrust", recipients=removed)
        return removed

    def _deny_all_others(self, config: ConfigEditor, shared: frozenset[Capability]) -> None:
        """Move a common `deny` into the tables of the accounts that it must still hold for."""
        if self._account:
            known = {*config.tables(), *(each.address for each in self._accounts.list())}
            for other in sorted(known - {"", self._account}):
                _set_denied(config, other, _denied(config, other) | shared)
        _set_denied(config, "", _denied(config, "") - shared)

    def _require_owner(self, act: str) -> None:
        if not self._by_owner:
            raise NotAllowed(f"{act} needs the owner, at a real terminal.", "Nothing was changed.")

    def _log(self, action: str, subject: str = "", recipients: Sequence[str] = ()) -> None:
        """Log a change. It is in force by now, so a damaged database must not raise."""
        store = Store(self._home)
        with closing(store.database), suppress(Unavailable):
            store.audit.record(self._account, action, "ok", recipients=recipients, subject=subject)


def set_allowed(config: ConfigEditor, address: str, allowed: frozenset[Capability]) -> None:
    """Give one account exactly these capabilities, less any that the common table denies."""
    _set_denied(config, address, _denied(config, address) - allowed)
    if config.settings(address).allow != allowed:
        config.set({"allow": capability_names(allowed)}, address)


def set_fence(config: ConfigEditor, address: str, label: str | None) -> None:
    """Give one account this fence, or none, whatever the common table says."""
    config.set({"label": label or (False if config.settings().label else None)}, address)


def set_paused(home: Home, paused: bool) -> None:
    """Pause or resume every account. It reads no settings, so it works while they are broken."""
    store = Store(home)
    with closing(store.database):
        store.set_paused(paused)


def _denied(config: ConfigEditor, address: str) -> frozenset[Capability]:
    """Return what this table itself denies."""
    return Settings(deny=config.tables().get(address, {}).get("deny", ())).deny


def _set_denied(config: ConfigEditor, address: str, denied: Iterable[Capability]) -> None:
    config.set({"deny": capability_names(denied) or None}, address)


def _checked(table: str, values: Mapping[str, object]) -> Any:
    """Return the table with these values, checked and normalised as they would be in the file."""
    try:
        return getattr(Settings.model_validate({table: values}), table)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise Invalid(f"{table}.{first['loc'][1]}: {cause}.", "Nothing was changed.") from None
