"""From gmail-mcp's arguments to a letter. As there, no signature or quoted history is added."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from mailward.errors import Invalid
from mailward.mail.composing import ComposeRequest
from mailward.mail.composing.reply import reply_recipients
from mailward.mail.mime.headers import addresses_in, message_ids_in
from mailward.server.compat.gmail_mcp.arguments import choice, identifier
from mailward.server.schema import Arguments, array, string, strings
from mailward.services.account import AccountServices
from mailward.view.safe import SafeMessage

ATTACHMENTS = array(
    string(minLength=1, maxLength=4096, pattern=r"^[^\x00\r\n]+$"),
    "Paths of files in the owner's attachment folder",
)
RECIPIENTS = {
    "to": strings("One address in each item, with or without a name"),
    "cc": strings(),
    "bcc": strings(),
}
CONTENT = {
    "body": string(),
    "htmlBody": string("Goes beside `body`. Shows attachments as cid:FILENAME; loads nothing"),
    "mimeType": choice("text/plain", "text/html", "multipart/alternative"),
    "attachments": ATTACHMENTS,
}
MESSAGE = {
    **RECIPIENTS,
    "subject": string(),
    **CONTENT,
    "from": string("One of the owner's aliases"),
    "threadId": identifier("The thread to answer in"),
    "inReplyTo": string("The Message-ID header of the message answered", maxLength=998),
}
REQUIRED = ("to", "subject", "body")


async def message(services: AccountServices, arguments: Arguments) -> ComposeRequest:
    letter = replace(
        _base(services, arguments),
        subject=re.sub(r"[\r\n]+", " ", arguments["subject"]),
        sender=arguments.get("from") or None,
        thread_id=arguments.get("threadId", ""),
    )
    if not (answered := arguments.get("inReplyTo", "").strip()):
        return letter
    if "@" not in answered:  # models often give Gmail's id in place of the header
        return replace(letter, in_reply_to=answered)
    if letter.thread_id:
        wanted = f"<{answered.strip('<>')}>"
        for each in (
            await services.reader.thread(letter.thread_id, bodies=False)
        ).messages.values():
            if wanted in message_ids_in(each.headers.get("Message-ID")):
                return replace(letter, in_reply_to=each.id)
    return replace(letter, in_reply_to_header=answered)


async def reply(services: AccountServices, arguments: Arguments) -> ComposeRequest:
    headers = (await _original(services, arguments)).headers
    if len(addresses_in(headers, "Reply-To") or addresses_in(headers, "From")) != 1:
        raise Invalid(
            "That message does not name exactly one address to reply to.",
            "Use send_email with its threadId, and say whom it is for.",
        )
    return replace(_base(services, arguments), in_reply_to=arguments["messageId"])


async def reply_to_all(services: AccountServices, arguments: Arguments) -> ComposeRequest:
    """Return a reply to the author and all other recipients, whatever Reply-To says."""
    headers = (await _original(services, arguments)).headers
    fields = tuple(field for field in headers.fields if field[0].lower() != "reply-to")
    aliases = await services.aliases()
    to, cc = reply_recipients(replace(headers, fields=fields), aliases)
    return replace(
        _base(services, arguments),
        in_reply_to=arguments["messageId"],
        to=[str(each) for each in to],
        cc=[str(each) for each in cc],
    )


async def forward(services: AccountServices, arguments: Arguments) -> ComposeRequest:
    return replace(_base(services, arguments), forward=arguments["messageId"], forward_files=False)


async def _original(services: AccountServices, arguments: Arguments) -> SafeMessage:
    return await services.reader.message(arguments["messageId"], body=False)


def _base(services: AccountServices, arguments: Arguments) -> ComposeRequest:
    body, html = arguments.get("body", ""), arguments.get("htmlBody") or None
    kind = arguments.get("mimeType", "text/plain")
    if kind == "text/html" and html is None:
        body, html = "", body
    if paths := arguments.get("attachments"):
        _create_folder(services)
    return ComposeRequest(
        to=arguments.get("to"),
        cc=arguments.get("cc"),
        bcc=arguments.get("bcc"),
        body=body,
        html=html,
        plain_only=kind == "text/plain" and html is None,
        attach_paths=paths or None,
        quote=False,
        signature=False,
    )


def _create_folder(services: AccountServices) -> None:
    """Make the attachment folder, so that the owner finds the place that a refusal names."""
    if folder := services.rules().files.attach_from:
        with suppress(OSError):
            folder.mkdir(mode=0o700, exist_ok=True)


def noted(notes: Sequence[str]) -> str:
    """Return lines to add to a result, saying what composing removed."""
    return "".join(f"\nNote: {note}" for note in notes)
