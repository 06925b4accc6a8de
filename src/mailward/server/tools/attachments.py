"""read_attachment."""

import base64

from mcp.types import CallToolResult, ImageContent

from mailward.config import Capability
from mailward.features import Feature
from mailward.server.call import Call
from mailward.server.results import (
    ROOM,
    UNTRUSTED,
    Json,
    fitting_text,
    size,
    success,
    tidy,
)
from mailward.server.schema import Arguments, integer, record, string
from mailward.server.toolset import Effect, Offer, Offered, Tool
from mailward.services.cursors import Cursors, stale_cursor
from mailward.services.router import has_attachment


def tools(offer: Offer) -> Offered:
    description = "Read an attachment: PDF, Office, text, mail, zip, a scan or a picture."
    member = integer("A listed file's number", minimum=1)
    schema = record(
        {"attachment_id": string(), "member": member, "cursor": string()}, "attachment_id"
    )
    tool = Tool("read_attachment", description, schema, Effect.READS, ReadAttachment())
    yield tool, offer.denial(Capability.READ, Feature.ATTACHMENTS)


class ReadAttachment:
    def __init__(self) -> None:
        self._cursors: Cursors[tuple[str, int, int, int]] = Cursors()

    async def __call__(self, call: Call, arguments: Arguments) -> CallToolResult:
        services, wanted = await call.router.locate(
            arguments["attachment_id"], has_attachment, arguments.get("account", "")
        )
        of, member, start, offset = wanted, arguments.get("member", 0), 0, 0
        if cursor := arguments.get("cursor"):
            of, member, start, offset = self._cursors.redeem(cursor)
        if of != wanted:
            raise stale_cursor()
        file, content = await services.attachments.read(wanted, start, member)
        result: Json = {"name": file.name, "type": file.content_type, "notes": content.notes}
        blocks = [
            ImageContent(data=base64.b64encode(image.data).decode(), mime_type=image.content_type)
            for image in filter(None, [content.image])
        ]
        end = offset + fitting_text(content.text[offset:], ROOM - size(result))
        if end < len(content.text):
            result["next_cursor"] = self._cursors.issue((wanted, member, start, end))
        elif content.next_start is not None:
            result["next_cursor"] = self._cursors.issue((wanted, member, content.next_start, 0))
        result |= {"text": content.text[offset:end], "notice": UNTRUSTED}
        return success(tidy(result), *blocks)
