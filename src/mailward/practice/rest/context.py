"""What a REST method is given: the mailbox, and its request's arguments, checked."""

import base64
import email.message
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from mailward.practice import scopes
from mailward.practice.errors import Refusal
from mailward.practice.mailbox import Mailbox
from mailward.practice.message import Message
from mailward.practice.search import Test
from mailward.practice.store import Position
from mailward.practice.wire import Request

Json = dict[str, Any]
T = TypeVar("T")

DEFAULT_PAGE = 100
MAX_PAGE = 500
STUCK_ESTIMATE = 201


@dataclass
class Context:
    box: Mailbox
    granted: frozenset[str]
    request: Request
    ids: dict[str, str]
    """The ids in the path."""
    body: Json
    upload: bytes | None
    inline_limit: int

    @property
    def id(self) -> str:
        return self.ids["id"]

    def format(self, *allowed: str) -> str:
        name = self.request.param("format", "full").lower()
        if name not in allowed:
            raise Refusal(400, f"Invalid value at 'format': {name}")
        if name in ("full", "raw") and scopes.METADATA in self.granted:
            raise Refusal(403, f"Metadata scope doesn't allow format {name.upper()}", "forbidden")
        return name

    def number(self, name: str, default: int) -> int:
        text = self.request.param(name, str(default))
        if not re.fullmatch(r"[0-9]{1,20}", text):
            raise Refusal(400, f"Invalid value at '{name}': {text}")
        return int(text)

    def take_page(self, items: Iterator[T]) -> tuple[list[T], bool]:
        """One page, and whether more follow."""
        size = min(self.number("maxResults", DEFAULT_PAGE) or DEFAULT_PAGE, MAX_PAGE)
        page = list(itertools.islice(items, size + 1))
        return page[:size], len(page) > size

    def listing(
        self,
        key: str,
        find: Callable[[Test, Position | None], Iterator[Message]],
        describe: Callable[[Message], Json],
        *label_ids: str,
    ) -> Json:
        """One page of a search. Its token is the position of its last message."""
        request = self.request
        if request.param("q") and scopes.METADATA in self.granted:
            raise Refusal(403, "Metadata scope does not support 'q' parameter", "forbidden")
        test = self.box.selection(
            request.param("q"),
            label_ids or request.query.get("labelIds", ()),
            request.param("includeSpamTrash").lower() == "true",
        )
        page, more = self.take_page(find(test, _position(request.param("pageToken"))))
        return {
            key: [describe(message) for message in page],
            "nextPageToken": f"{page[-1].internal_date}_{page[-1].id}" if more else None,
            "resultSizeEstimate": STUCK_ESTIMATE if more else min(len(page), STUCK_ESTIMATE),
        }

    def raw_message(self, resource: Json) -> bytes | None:
        """The uploaded message, or the one in this resource's `raw`."""
        if self.upload is not None:
            return self.upload
        text = value_of(resource, "raw", str)
        try:
            padded = text.rstrip("=") + "=" * (-len(text.rstrip("=")) % 4)
            return base64.b64decode(padded, b"-_", validate=True) or None
        except ValueError:
            raise Refusal(400, "Invalid value at 'message.raw' (TYPE_BYTES)") from None

    def label_ids(self, resource: Json, key: str) -> list[str]:
        ids = strings_of(resource, key)
        for label_id in ids:
            if label_id not in self.box.labels:
                raise Refusal(400, f"Invalid label: {label_id}")
        return ids


def value_of(resource: Json, key: str, kind: type[T]) -> T:
    """A JSON field of this type; its empty value when absent."""
    value = resource.get(key)
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise Refusal(400, f"Invalid value at '{key}'")
    return value


def strings_of(resource: Json, key: str) -> list[str]:
    values: list[Any] = value_of(resource, key, list)
    if not all(isinstance(value, str) for value in values):
        raise Refusal(400, f"Invalid value at '{key}'")
    return values


def boundary_of(request: Request) -> str:
    described = email.message.Message()
    described["Content-Type"] = request.headers.get("content-type", "")
    return described.get_boundary("")


def _position(token: str) -> Position | None:
    if not token:
        return None
    if not (found := re.fullmatch(r"(-?[0-9]{1,16})_([0-9a-f]+)", token)):
        raise Refusal(400, "Invalid pageToken")
    return int(found[1]), found[2]
