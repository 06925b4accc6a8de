"""What the model may do: allowed by the owner, granted by Google and possible on the provider."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from mailward.config import Capability
from mailward.errors import NotAllowed
from mailward.features import Feature

_PREFIX = "https://www.googleapis.com/auth/gmail."
READONLY, COMPOSE, SEND, MODIFY, SETTINGS = (
    _PREFIX + name for name in ("readonly", "compose", "send", "modify", "settings.basic")
)
LABELS = _PREFIX + "labels"  # enough to make, change and delete labels, and to put none on mail
FULL = "https://mail.google.com/"

IN_PLAIN_WORDS = {
    Capability.READ: "Search and read your mail, without marking it as read",
    Capability.DRAFT: "Save and revise drafts",
    Capability.DOWNLOAD: "Save mail and attachments into one folder",
    Capability.ORGANIZE: "Label, archive, mark and trash mail, with undo",
    Capability.SEND: "Ask you to approve sending one message",
    Capability.BULK_SEND: "Ask you to approve sending up to 50 messages at once",
    Capability.FILTERS: "List, create and delete filters, never ones that forward",
    Capability.UNSUBSCRIBE: "Ask you to approve leaving mailing lists, which contacts them",
    Capability.DELETE: "Ask you to approve deleting mail or a label for good",
}

LEAST_SCOPE = {
    Capability.READ: READONLY,
    Capability.DRAFT: COMPOSE,
    Capability.DOWNLOAD: READONLY,
    Capability.ORGANIZE: MODIFY,
    Capability.SEND: SEND,
    Capability.BULK_SEND: SEND,
    Capability.FILTERS: SETTINGS,
    Capability.UNSUBSCRIBE: READONLY,
    Capability.DELETE: FULL,
}

_ALSO_COVERS = {
    FULL: {MODIFY, COMPOSE, SEND, READONLY, LABELS},
    MODIFY: {COMPOSE, SEND, READONLY, LABELS},
    COMPOSE: {SEND},
}

_NEEDS_FEATURE = {
    Capability.DRAFT: Feature.CREATE_DRAFT,
    Capability.DOWNLOAD: Feature.ATTACHMENTS,
    Capability.ORGANIZE: Feature.RELABEL,
    Capability.SEND: Feature.SEND,
    Capability.BULK_SEND: Feature.SEND,
    Capability.FILTERS: Feature.FILTERS,
    Capability.DELETE: Feature.DELETE_FOREVER,
}


def covers(granted: Collection[str], scope: str) -> bool:
    return any(scope == held or scope in _ALSO_COVERS.get(held, ()) for held in granted)


def scopes_to_request(allowed: Iterable[Capability], labels_mail: bool = False) -> list[str]:
    """Return the least scopes that cover `allowed`. `labels_mail`: Mailward itself adds a label."""
    needed = {LEAST_SCOPE[capability] for capability in allowed}
    if labels_mail:
        needed.add(MODIFY)
    if needed <= {SEND, SETTINGS}:
        needed.add(READONLY)  # else neither the account's address nor a lost send could be learnt
    return least_scopes(needed)


def least_scopes(scopes: set[str]) -> list[str]:
    """Return these scopes without any that another of them covers."""
    return sorted(scope for scope in scopes if not covers(scopes - {scope}, scope))


@dataclass(frozen=True)
class Permissions:
    allowed: frozenset[Capability]
    scopes: frozenset[str] | None  # None: a password login, which has no scopes
    features: frozenset[Feature]

    @property
    def capabilities(self) -> frozenset[Capability]:
        return frozenset(each for each in Capability if not self.denial(each))

    def has_scope(self, scope: str) -> bool:
        return self.scopes is None or covers(self.scopes, scope)

    def denial(self, capability: Capability, *features: Feature, scope: str = "") -> str:
        """Return why this cannot be done, or "" if it can. `scope` is what this one act needs."""
        if capability not in self.allowed:
            return f"The owner has not allowed '{capability}'."
        if not {*features, _NEEDS_FEATURE.get(capability)} - {None} <= self.features:
            return "This is not possible with the way this account is connected."
        if not self.has_scope(scope := scope or LEAST_SCOPE[capability]):
            return f"'{capability}' needs the scope {scope}, which Google has not granted."
        return ""

    def require(self, capability: Capability, *features: Feature, scope: str = "") -> None:
        if denial := self.denial(capability, *features, scope=scope):
            raise NotAllowed(denial, "Nothing was changed. Tell the owner what you wanted.")
