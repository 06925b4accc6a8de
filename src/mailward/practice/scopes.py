"""Which OAuth scopes allow which calls. Any one of a set is enough."""

FULL = "https://mail.google.com/"
PREFIX = "https://www.googleapis.com/auth/gmail."


def _scopes(names: str) -> frozenset[str]:
    return frozenset(FULL if name == "FULL" else PREFIX + name for name in names.split())


METADATA = PREFIX + "metadata"
PROFILE = _scopes("readonly metadata compose modify FULL")
READ_CONTENT = _scopes("readonly modify FULL messages.readonly messages")
READ = READ_CONTENT | {METADATA}
SEND_DRAFT = _scopes("compose modify FULL")
SEND = SEND_DRAFT | _scopes("send send.self")
READ_DRAFTS = _scopes("readonly compose modify FULL drafts.readonly drafts")
EDIT_DRAFTS = _scopes("compose modify FULL drafts")
CREATE_DRAFTS = EDIT_DRAFTS | _scopes("drafts.create")
TRASH = _scopes("modify FULL messages.delete messages")
MODIFY = TRASH | _scopes("messages.modify")
DELETE = _scopes("FULL messages.delete messages")
READ_LABELS = _scopes("labels readonly metadata modify FULL labels.readonly")
EDIT_LABELS = _scopes("labels modify FULL")
CREATE_LABELS = EDIT_LABELS | _scopes("labels.create")
READ_SETTINGS = _scopes("readonly modify settings.basic FULL")
READ_FILTERS = READ_SETTINGS | _scopes("settings.filters settings.filters.readonly")
EDIT_FILTERS = _scopes("settings.basic settings.filters")
