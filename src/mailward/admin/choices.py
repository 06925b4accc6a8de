"""Holds what the owner chose while connecting, and writes it to config.toml."""

from collections.abc import Collection
from dataclasses import dataclass

from mailward.admin.rules import set_allowed, set_fence
from mailward.auth.accounts import Account, Accounts, Via
from mailward.auth.consent import IDENTITY_SCOPES
from mailward.auth.vault import Where
from mailward.config import Capability, Settings, SettingsSource
from mailward.config.editor import editing
from mailward.config.model import capability_names
from mailward.home import Home
from mailward.policy.capabilities import (
    LABELS,
    LEAST_SCOPE,
    READONLY,
    Permissions,
    covers,
    least_scopes,
    scopes_to_request,
)


@dataclass(frozen=True)
class Shown:
    """What the owner was shown before consent. A new account gets exactly this."""

    via: Via
    allow: frozenset[Capability]
    label: str


@dataclass(frozen=True)
class Choices:
    """`via`, `allow` and `label` are flags that the owner typed.

    Nothing else changes the way in or the rules of an account that is already connected.
    """

    where: Where
    via: Via | None = None
    allow: frozenset[Capability] | None = None
    label: str = ""
    address: str = ""  # a hint; the login itself says whose it is
    scopes: tuple[str, ...] = ()  # to ask for, in place of the least that covers `allow`
    shown: Shown | None = None
    unprompted: bool = False  # the owner is shown no rules before they are saved

    def allow_for(self, home: Home, address: str) -> frozenset[Capability] | None:
        """Return the `allow` to save, if any. A new account inherits no wider one unseen."""
        if self.allow or not self.unprompted or Accounts(home).find(address):
            return self.allow or None
        source = SettingsSource(home.config)
        common, default = source.current().allow, Settings().allow
        inherits = source.current(address).allow == common
        return common & default if inherits and common - default else None

    def way_in(self, home: Home) -> Via:
        if self.shown:
            return self.shown.via
        connected = Accounts(home).find(self.address)
        return self.via or (connected.via if connected else "api")

    def settings(self, home: Home, address: str = "") -> Settings:
        """Return the account's settings as they will stand once these choices are saved."""
        address = address or self.address
        flags: dict[str, object]
        if self.shown and not Accounts(home).find(address):
            flags = {"allow": self.shown.allow, "label": self.shown.label or None, "deny": ()}
        else:
            given = {"allow": self.allow_for(home, address), "label": self.label or None}
            flags = {key: value for key, value in given.items() if value is not None}
        return SettingsSource(home.config, {}, flags).current(address)

    def scopes_to_request(self, home: Home, likely: Account | None = None) -> list[str]:
        """Return the scopes for the consent page. `likely` may be the account that signs in."""
        settings, identity = self.settings(home), []
        allowed = settings.allow | {Capability.READ} if settings.label else settings.allow
        if self.way_in(home) == "hosted":
            from mailward.providers.hosted import FEATURES

            # No scope for what that server cannot do: `delete` alone would ask for everything.
            allowed, identity = Permissions(allowed, None, FEATURES).capabilities, IDENTITY_SCOPES
        needed = scopes_to_request(allowed, bool(settings.processed_label))
        held = self._held(Accounts(home).find(self.address) or likely)
        return [*(self.scopes or least_scopes({*needed, *held})), *identity]

    def scopes_to_keep(
        self, old: Account | None, new: Settings, asked: Collection[str]
    ) -> set[str]:
        """Return the scopes without which a login would be useless, or worse than the old one."""
        needed = {READONLY} if covers(asked, READONLY) else set()
        if old and old.scopes:
            in_use = self.scopes or [LEAST_SCOPE[each] for each in new.allow]
            needed |= {scope for scope in in_use if covers(old.scopes, scope)}
        return needed | (self._held(old) if asked else set())

    def _held(self, account: Account | None) -> set[str]:
        """Return the scopes that a new sign-in carries over. A client's flags may rely on them."""
        if self.allow or self.scopes or not (account and account.scopes):
            return set()
        return {*LEAST_SCOPE.values(), LABELS} & account.scopes


def save_rules(home: Home, address: str, choices: Choices) -> list[str]:
    """Write the choices to the account's own table, and return what else holds for it there."""
    shown = None if Accounts(home).find(address) else choices.shown
    allow = choices.allow_for(home, address)
    with editing(home) as config:
        if allow is not None:
            config.set({"allow": capability_names(allow)}, address)
        if shown:
            set_allowed(config, address, shown.allow)
        label = shown.label if shown else choices.label
        if (shown or label) and (label or None) != config.settings(address).label:
            set_fence(config, address, label)
        return sorted(config.tables().get(address, {}).keys() - {"allow", "label", "imported"})
