"""The fields of a message, as several tools print them."""

from mailward.server.compat.gmail_mcp.arguments import public_ids
from mailward.server.compat.single_mail import date_of, people_of, sender_of
from mailward.server.results import Json
from mailward.services.read.attachments import attachment_id
from mailward.view.safe import SafeFile, SafeMessage


def file_json(file: SafeFile) -> Json:
    return {"filename": file.name, "mimeType": file.content_type, "size": file.size}


def files_with_ids(message: SafeMessage) -> list[Json]:
    return [
        {"id": attachment_id(message.id, file.part_id), **file_json(file)} for file in message.files
    ]


def message_json(message: SafeMessage) -> Json:
    fields = {
        "messageId": message.id,
        "threadId": message.thread_id,
        "from": sender_of(message),
        **{name.lower(): people_of(message, name) for name in ("To", "Cc", "Bcc")},
        "subject": message.subject,
        "date": date_of(message),
        "body": message.full_text,
        "labelIds": public_ids(message.labels),
        "attachments": [file_json(file) for file in message.files],
    }
    return fields | ({"notes": list(message.notes)} if message.notes else {})
