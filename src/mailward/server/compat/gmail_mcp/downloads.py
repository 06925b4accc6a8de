"""Saving a message, an attachment, or all of a message's attachments."""

import io
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from mcp.types import CallToolResult

from mailward.config import Capability
from mailward.errors import Invalid, NotAllowed, not_found
from mailward.mail.types import Address, File
from mailward.policy.file_names import safe_name, split_extension
from mailward.server.call import Call
from mailward.server.compat.gmail_mcp.arguments import choice, identifier, public_ids
from mailward.server.compat.gmail_mcp.read import file_json, files_with_ids
from mailward.server.compat.gmail_mcp.results import as_json, lines, text, with_http_status
from mailward.server.compat.single_mail import all_headers, date_of, html_of, sender_of
from mailward.server.compat.wording import indented
from mailward.server.results import Json
from mailward.server.schema import Arguments, boolean, record, string
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.account import AccountServices
from mailward.services.read.attachments import attachment_id
from mailward.view.files import SKIPPED
from mailward.view.safe import SafeMessage


def tools(offer: Offer, remote_images: bool) -> Offered:
    denial = offer.denial(Capability.DOWNLOAD)
    where = {"messageId": identifier(), "savePath": string("A folder in the download folder")}
    message = {
        "format": choice("json", "eml", "txt", "html"),
        "allowRemoteImages": boolean("For html", default=remote_images),
    }
    one = {"attachmentId": identifier("From read_email", 2048), "filename": string()}
    every = {
        "zip": boolean(default=False),
        "zipFilename": string("By default <messageId>-attachments.zip", minLength=1, maxLength=255),
        "includeInline": boolean("Also the pictures within the text", default=False),
    }
    for name, description, schema, run in (
        (
            "download_email",
            "Save a message as a file. Nothing is overwritten.",
            record(where | message, "messageId", "savePath"),
            download_email,
        ),
        (
            "download_attachment",
            "Save one attachment. Nothing is overwritten.",
            record(where | one, "messageId", "attachmentId"),
            download_attachment,
        ),
        (
            "download_all_attachments",
            "Save all of a message's attachments, as files or as one zip. Nothing is overwritten.",
            record(where | every, "messageId"),
            download_all_attachments,
        ),
    ):
        yield Tool(name, description, schema, Effect.ADDS, run), denial


async def _message(services: AccountServices, arguments: Arguments) -> SafeMessage:
    with with_http_status():
        return await services.downloads.message(arguments["messageId"])


async def download_email(call: Call, arguments: Arguments) -> CallToolResult:
    message, form = await _message(call.services, arguments), arguments["format"]
    if form == "html" and not html_of(message):
        raise Invalid(
            "That message has no HTML part that can be saved.", "Save it as txt, json or eml."
        )
    if form == "json":
        content = indented(_export(message))
        file = File(f"{message.id}.json", "application/json", content.encode())
    else:
        with with_http_status():
            file = await call.services.downloads.export(
                message, form, arguments["allowRemoteImages"]
            )
    return as_json(
        {
            "status": "saved",
            "path": str(call.services.downloads.save(file, arguments["savePath"])),
            "size": len(file.data),
            "messageId": message.id,
            "subject": message.subject,
            "from": sender_of(message),
            "date": date_of(message),
            "attachments": files_with_ids(message),
        }
    )


def _export(message: SafeMessage) -> Json:
    def person(address: Address) -> Json:
        return {"name": address.name, "email": address.email}

    return {
        "messageId": message.id,
        "threadId": message.thread_id,
        "subject": message.subject,
        "from": person(message.sender or Address("")),
        **{name: list(map(person, message.addresses(name))) for name in ("to", "cc", "bcc")},
        "date": date_of(message),
        "labels": public_ids(message.labels),
        "snippet": message.snippet,
        "body": {"plain": message.full_text, "html": html_of(message) or ""},
        "attachments": files_with_ids(message),
        "headers": all_headers(message),
    }


async def download_attachment(call: Call, arguments: Arguments) -> CallToolResult:
    message = await _message(call.services, arguments)
    by_id = {attachment_id(message.id, file.part_id): file for file in message.files}
    with with_http_status():
        if arguments["attachmentId"] not in by_id:
            raise not_found("attachment in that message")
        (file,) = await call.services.downloads.files(message, [by_id[arguments["attachmentId"]]])
    named = replace(file, name=arguments.get("filename") or file.name)
    path = call.services.downloads.save(named, arguments.get("savePath", ""))
    fields = {"File": path.name, "Size": f"{len(file.data)} bytes", "Saved to": path}
    return text(f"Attachment downloaded successfully.\n{lines(fields)}")


async def download_all_attachments(call: Call, arguments: Arguments) -> CallToolResult:
    message, folder = await _message(call.services, arguments), arguments.get("savePath", "")
    skipped = [file for file in message.files if file.embedded and not arguments["includeInline"]]
    if not (chosen := [file for file in message.files if file not in skipped]):
        hint = "Set includeInline for the pictures within its text." if skipped else ""
        raise Invalid("That message has no attachments.", hint)
    with with_http_status():
        files, unchecked = await call.services.downloads.savable(message, chosen)
    if not files:
        raise NotAllowed(f"Nothing was saved. {SKIPPED}")
    files, chosen = _named_apart(files), [file for file in chosen if file not in unchecked]
    listed: list[Json] = [
        {"filename": file.name, "size": len(file.data), "mimeType": shown.content_type}
        for file, shown in zip(files, chosen, strict=True)
    ]
    result: Json = {"status": "saved", "messageId": message.id}
    if arguments["zip"]:
        archive = _zipped(files, arguments.get("zipFilename", f"{message.id}-attachments"))
        path = call.services.downloads.save(archive, folder)
        result |= {"mode": "zip", "zipPath": str(path), "zipSize": len(archive.data)}
    else:
        result["mode"] = "files"
        for file, entry in zip(files, listed, strict=True):
            path = call.services.downloads.save(file, folder)
            entry.update(filename=path.name, path=str(path))
    left_out = [file_json(file) | {"reason": "inline"} for file in skipped]
    left_out += (file_json(file) | {"reason": SKIPPED} for file in unchecked)
    return as_json(result | {"directory": str(path.parent), "files": listed, "skipped": left_out})


def _named_apart(files: Sequence[File]) -> list[File]:
    """Return the files with names that are distinct, and harmless inside an archive too."""
    named: dict[str, File] = {}
    for file in files:
        stem, extension = split_extension(name := safe_name(file.name))
        copies = count(2)
        while name.casefold() in named:
            name = f"{stem} ({next(copies)}){extension}"
        named[name.casefold()] = replace(file, name=name)
    return list(named.values())


def _zipped(files: Sequence[File], name: str) -> File:
    import zipfile

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in files:
            archive.writestr(file.name, file.data)
    name = name if name.lower().endswith(".zip") else f"{name}.zip"
    return File(name, "application/zip", buffer.getvalue())
