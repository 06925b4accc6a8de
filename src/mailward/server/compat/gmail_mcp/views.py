"""The fields of a message, as several tools print them. All of it comes through the screen."""

from email.utils import format_datetime

from mailward.desk.attachments import attachment_id
from mailward.guard.screen import Shown, ShownFile
from mailward.server.results import Json


def header(message: Shown, name: str) -> str:
    return message.veil.line(message.source.headers.get(name))


def people(message: Shown, name: str) -> str:
    return ", ".join(map(str, message.addresses(name)))


def sender(message: Shown) -> str:
    return str(message.sender or "")


def date(message: Shown) -> str:
    return header(message, "Date") or format_datetime(message.source.received)


def usual_headers(message: Shown) -> dict[str, str]:
    """Only these: the others can hold tokens and sign-in links that no mask knows of."""
    fields = {
        "From": sender(message),
        **{name: people(message, name) for name in ("To", "Cc", "Bcc", "Reply-To")},
        "Subject": message.subject,
        "Date": date(message),
        **{name: header(message, name) for name in ("Message-ID", "In-Reply-To", "References")},
    }
    return {name: value for name, value in fields.items() if value}


def file_json(file: ShownFile) -> Json:
    return {"filename": file.name, "mimeType": file.content_type, "size": file.size}


def files_with_ids(message: Shown) -> list[Json]:
    return [
        {"id": attachment_id(message.source.id, file.part_id), **file_json(file)}
        for file in message.files
    ]


def message_json(message: Shown) -> Json:
    fields = {
        "messageId": message.source.id,
        "threadId": message.source.thread_id,
        "from": sender(message),
        **{name.lower(): people(message, name) for name in ("To", "Cc", "Bcc")},
        "subject": message.subject,
        "date": date(message),
        "body": message.full_text,
        "labelIds": sorted(message.source.labels),
        "attachments": [file_json(file) for file in message.files],
    }
    return fields | ({"notes": list(message.notes)} if message.notes else {})
