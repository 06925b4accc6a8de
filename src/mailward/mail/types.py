"""Mail as every layer above the adapters sees it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

INBOX, SENT, DRAFT, SPAM, TRASH = "INBOX", "SENT", "DRAFT", "SPAM", "TRASH"
UNREAD, STARRED, IMPORTANT = "UNREAD", "STARRED", "IMPORTANT"

SEND_MARK = "X-Mailward-Id"
"""Gmail replaces Message-ID, so a sent message is recognised by this header instead."""

SHAPES_HEADER = "X-Mailward-Masked"
"""Names the shapes of what was masked in a letter that may have lost the cue to them.

It goes with the letter into Sent, so recipients see it too."""

SIGNATURE_MARK = "X-Mailward-Signature"
"""Asks a provider that builds mail from fields to add the owner's signature. It is never sent."""


@dataclass(frozen=True, slots=True)
class Address:
    email: str
    name: str = ""

    @property
    def domain(self) -> str:
        return self.email.rpartition("@")[2].lower()

    @property
    def key(self) -> str:
        """What two addresses are compared by."""
        return self.email.lower()

    def __str__(self) -> str:
        """Return it in a form that can be a recipient: a name cannot pass for an address."""
        if not self.name or self.name == self.email:
            return self.email
        name = self.name
        if any(special in name for special in '()<>[]:;@\\,"'):
            name = '"{}"'.format(name.replace("\\", "\\\\").replace('"', '\\"'))
        return f"{name} <{self.email}>"


@dataclass(frozen=True, slots=True)
class Headers:
    """Header fields in order, unfolded. Encoded words may remain: see `mail.mime.headers`."""

    fields: tuple[tuple[str, str], ...] = ()

    def get(self, name: str) -> str:
        return next(iter(self.get_all(name)), "")

    def get_all(self, name: str) -> list[str]:
        wanted = name.lower()
        return [value for key, value in self.fields if key.lower() == wanted]


@dataclass(frozen=True, slots=True)
class Part:
    """One node of a MIME tree, whether Gmail parsed it or we did.

    Ids follow Gmail: "" is the root, "0" and "1" its children, "1.0" a grandchild. An enclosed
    message has one child, the root of that message.
    """

    id: str
    content_type: str  # lower case, without parameters
    headers: Headers = Headers()
    filename: str = ""
    size: int = 0  # bytes, with the transfer encoding undone
    data: bytes | None = None  # None until fetched
    transcoded: bool = False  # the provider may have made it UTF-8 under its old charset label
    children: tuple["Part", ...] = ()
    size_known: bool = True  # the hosted server names a file without its size

    def walk(self) -> Iterator["Part"]:
        """Yield this part and all below it, in document order."""
        stack = [self]
        while stack:
            part = stack.pop()
            yield part
            stack.extend(reversed(part.children))


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    thread_id: str
    labels: frozenset[str]  # label ids; system labels have Gmail's names on every provider
    received: datetime  # always with a time zone
    headers: Headers = Headers()
    snippet: str = ""  # plain text, as the provider gives it: neither cleaned nor masked
    size: int = 0
    root: Part | None = None  # only when fetched in full
    answered: bool = False  # marked as replied to, by a provider that cannot show the reply
    partial_headers: bool = False  # the provider gave only the people, the subject and the date


@dataclass(frozen=True, slots=True)
class Thread:
    id: str
    messages: tuple[Message, ...]  # oldest first, drafts and trashed mail included
    version: str = ""  # changes whenever the thread does; empty where the provider cannot tell


@dataclass(frozen=True, slots=True)
class Label:
    id: str
    name: str
    system: bool = False
    color: tuple[str, str] | None = None  # background, text
    in_label_list: str = "labelShow"
    in_message_list: str = "show"


@dataclass(frozen=True, slots=True)
class Alias:
    """An address that the account may send from. Unverified ones never get this far."""

    address: Address
    default: bool = False
    signature_html: str = ""
    reply_to: str = ""
    others_unknown: bool = False  # the login may not list aliases, so there can be more


@dataclass(frozen=True, slots=True)
class Criteria:
    sender: str = ""
    to: str = ""
    subject: str = ""
    query: str = ""
    negated_query: str = ""
    has_attachment: bool = False
    exclude_chats: bool = False
    size: int = 0
    size_comparison: str = ""  # "larger" or "smaller"


@dataclass(frozen=True, slots=True)
class Filter:
    criteria: Criteria
    add: tuple[str, ...] = ()  # label ids
    remove: tuple[str, ...] = ()
    forward: str = ""  # only ever read: no adapter writes it
    id: str = ""


@dataclass(frozen=True, slots=True)
class File:
    """An attachment with its content."""

    name: str
    content_type: str
    data: bytes
    charset: str = ""  # as its sender declared it
    content_id: str = ""  # by which the HTML of a message shows it
