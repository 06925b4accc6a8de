"""safe-gmail's form of a result and of a time."""

import json
from datetime import UTC, datetime

from mcp.types import CallToolResult, TextContent

from mailward.server.results import Json


def answer(result: Json) -> CallToolResult:
    text = json.dumps(result, ensure_ascii=False, indent=2)
    return CallToolResult(content=[TextContent(text=text)], structured_content=result)


def iso(seconds: float) -> str:
    instant = datetime.fromtimestamp(seconds, UTC)
    return instant.isoformat(timespec="milliseconds").replace("+00:00", "Z")
