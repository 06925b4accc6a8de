"""The header fields of a message: From, recipients, subject and threading."""

from collections.abc import Sequence

from mailward.errors import Invalid, LimitReached, NotAllowed
from mailward.mail.addresses import CONTROLS, parse_address, parse_address_header, salvage
from mailward.mail.composing import reply
from mailward.mail.composing.encoding import header_addresses, header_text
from mailward.mail.composing.request import ComposeRequest
from mailward.mail.mime.headers import addresses_in, sender_of
from mailward.mail.text import one_line
from mailward.mail.types import Address, Alias, Headers

MAX_RECIPIENTS = 500


def choose_alias(
    request: ComposeRequest, aliases: Sequence[Alias], default_from: str | None, draft: Headers
) -> Alias:
    configured = _verified(default_from, aliases) if default_from else None
    if request.sender is not None:
        return _verified(request.sender, aliases)
    if author := sender_of(draft):
        return next((one for one in aliases if one.address.key == author.key), Alias(author))
    in_use = request.original and reply.alias_in_use(request.original.headers, aliases)
    chosen = in_use or configured or max(aliases, key=lambda alias: alias.default, default=None)
    if chosen is None:
        raise NotAllowed("This account has no verified address to write from.")
    return chosen


def changed_fields(
    request: ComposeRequest, alias: Alias, aliases: Sequence[Alias], draft: Headers
) -> dict[str, str]:
    """Return the fields that differ from the draft's, encoded. An empty one is removed."""
    fields = {}
    if request.sender is not None or not sender_of(draft):
        reply_to = addresses_in(Headers((("Reply-To", alias.reply_to),)), "Reply-To")
        fields["From"] = header_addresses(filter(None, [salvage(alias.address)]))
        fields["Reply-To"] = header_addresses(filter(None, map(salvage, reply_to)))
    for name, addresses in _recipients(request, aliases, draft).items():
        fields[name] = header_addresses(addresses)
    if (subject := _subject(request, draft)) is not None:
        fields["Subject"] = header_text(subject)
    if request.original:
        fields["In-Reply-To"], fields["References"] = reply.threading(request.original.headers)
    elif request.in_reply_to_header:
        fields["In-Reply-To"] = fields["References"] = _message_id(request.in_reply_to_header)
    return fields


def _verified(text: str, aliases: Sequence[Alias]) -> Alias:
    """Return the alias with that address. Its name is the owner's choice, never the caller's."""
    wanted = parse_address(text)
    for alias in aliases:
        if (salvage(alias.address) or alias.address).key == wanted.key:
            return alias
    if any(alias.others_unknown for alias in aliases):  # the review flags it
        return Alias(Address(wanted.email))
    raise NotAllowed(
        f"{wanted.email} is not a verified address of this account.",
        f"Write from one of: {', '.join(alias.address.email for alias in aliases)}.",
    )


def _recipients(
    request: ComposeRequest, aliases: Sequence[Alias], draft: Headers
) -> dict[str, list[Address]]:
    given = {"To": request.to, "Cc": request.cc, "Bcc": request.bcc}
    _check_count(sum(len(texts or ()) for texts in given.values()))
    lists = {
        name: reply.without(map(parse_address, texts))
        for name, texts in given.items()
        if texts is not None
    }
    if not request.answered:
        return lists

    def current(*names: str) -> list[Address]:
        return [
            address
            for name in names
            for address in (
                lists[name]
                if name in lists
                else parse_address_header(",".join(draft.get_all(name)))
            )
        ]

    to, everyone_else = reply.reply_recipients(request.answered.headers, aliases)
    if request.to is None and not current("To"):
        headers = request.answered.headers
        _require_usable(addresses_in(headers, "Reply-To") or addresses_in(headers, "From"), "to")
        if not to:
            raise Invalid("That message names no address to reply to.", "Give `to`.")
        lists["To"] = reply.without(to, current("Cc", "Bcc"))
    if request.cc is None and request.reply_all:
        _require_usable(addresses_in(request.answered.headers, "To", "Cc"), "cc")
        lists["Cc"] = current("Cc") + reply.without(everyone_else, current(*given))
    _check_count(len(current(*given)))
    return lists


def _require_usable(addresses: list[Address], argument: str) -> None:
    """Refuse to leave out silently someone whose address is real, but not in ASCII."""
    for address in addresses:
        if "@" in address.email and not address.email.isascii() and not salvage(address):
            raise Invalid(
                f"{one_line(address.email[:100])} cannot be written to: it is not in ASCII.",
                f"Give `{argument}` yourself, or ask the owner to reply in Gmail.",
            )


def _check_count(recipients: int) -> None:
    if recipients > MAX_RECIPIENTS:
        raise LimitReached(
            f"The message has {recipients} recipients, and Gmail takes {MAX_RECIPIENTS}.",
            "Write to fewer people.",
        )


def _subject(request: ComposeRequest, draft: Headers) -> str | None:
    if request.subject is not None:
        subject = request.subject.replace("\0", "").replace("\a", "")
        if CONTROLS.search(subject):
            raise Invalid(
                "The subject holds a line break or a control character.", "Keep it to one line."
            )
        if len(subject) > reply.MAX_SUBJECT_CHARACTERS:
            raise Invalid(
                f"The subject is longer than {reply.MAX_SUBJECT_CHARACTERS} characters.",
                "Move the text to the body.",
            )
        return subject.replace("\t", " ").strip()
    if draft.get("Subject"):
        return None
    if request.answered:
        return reply.reply_subject(request.answered.headers)
    return reply.forward_subject(request.forwarded.headers) if request.forwarded else None


def _message_id(text: str) -> str:
    bracketed = f"<{text.strip(' ').removeprefix('<').removesuffix('>')}>"
    if "@" not in bracketed or not reply.MESSAGE_ID.fullmatch(bracketed):
        raise Invalid(
            "The message to reply to is not named by a Message-ID header.",
            "Give one in the form <abc@example.com>.",
        )
    return bracketed
