"""What the owner chose while connecting, and writing it to config.toml."""

from dataclasses import dataclass

from mailward.auth.accounts import Accounts, Via
from mailward.auth.consent import IDENTITY_SCOPES
from mailward.auth.vault import Where
from mailward.config import Capability, Settings, SettingsSource
from mailward.config.editing import edit_config
from mailward.config.loading import read_config, written_tables
from mailward.home import Home
from mailward.policy.capabilities import Permissions, scopes_to_request


@dataclass(frozen=True)
class Choices:
    """What is left out stays as config.toml has it, so that a new sign-in changes no rule."""

    where: Where
    via: Via = "api"
    allow: frozenset[Capability] | None = None
    label: str = ""
    address: str = ""  # a hint; the login itself says whose it is
    scopes: tuple[str, ...] = ()  # to ask for, in place of the least that covers `allow`

    def settings(self, home: Home, address: str = "") -> Settings:
        """As they will stand once these choices are saved."""
        current = SettingsSource(home.config).current(address or self.address)
        chosen = {"allow": self.allow or current.allow, "label": self.label or current.label}
        return current.model_copy(update=chosen)

    def scopes_to_request(self, home: Home) -> list[str]:
        settings = self.settings(home)
        allowed, identity = settings.allow, []
        if self.via == "hosted":
            from mailward.providers.hosted import FEATURES

            # No scope for what that server cannot do: `delete` alone would ask for everything.
            allowed, identity = Permissions(allowed, None, FEATURES).capabilities, IDENTITY_SCOPES
        scopes = self.scopes or scopes_to_request(allowed, bool(settings.processed_label))
        return [*scopes, *identity]


def save_rules(home: Home, address: str, choices: Choices) -> None:
    """A key for all accounts is written only while no other account could be affected by it."""
    current = SettingsSource(home.config).current(address)
    tables = written_tables(read_config(home.config))
    common, own = tables.pop(""), tables.pop(address, {})
    alone = not tables and all(each.address == address for each in Accounts(home).list())

    if choices.label and choices.label != current.label:
        # A label belongs to one mailbox: as a default it would stop the next one from connecting.
        shared = alone and "label" in common and "label" not in own
        edit_config(home, {"label": choices.label}, "" if shared else address)
    if choices.allow:
        shared = alone and "allow" not in own
        names = [each.value for each in Capability if each in choices.allow]
        edit_config(home, {"allow": names}, "" if shared else address)
