"""Turn HTTP requests, alone or in a batch, into operations for the gate."""

import json
import re
import secrets
from typing import Any

from mailward.practice import mime
from mailward.practice.errors import Refusal
from mailward.practice.gate import Gate, Operation
from mailward.practice.oauth import Grant
from mailward.practice.rest import methods
from mailward.practice.rest.context import Context, Json, boundary_of
from mailward.practice.rest.fields import parse_mask, trim
from mailward.practice.wire import Request, Response

MAX_BATCH_PARTS = 100
_REPEATED = ("labelIds", "metadataHeaders", "historyTypes")
_REQUEST_LINE = re.compile(rb"\s*([A-Z]+) (/[!-~]*)[^\n]*\n?")


class RestApi:
    def __init__(self, gate: Gate) -> None:
        self.inline_limit = 256 * 1024
        """A text body of more bytes than this comes by `attachmentId`."""
        self._gate = gate

    def single(self, request: Request) -> Response:
        return self._gate.serve([self._operation(request)])[0]

    def batch(self, request: Request) -> Response:
        pieces = mime.split_multipart(request.body, boundary_of(request))
        if not 0 < len(pieces) <= MAX_BATCH_PARTS:
            raise Refusal(400, f"A batch takes from 1 to {MAX_BATCH_PARTS} requests")
        parts = [_batch_part(request, piece) for piece in pieces]
        responses = self._gate.serve([self._operation(inner) for _, inner in parts])
        boundary = f"batch_{secrets.token_hex(16)}"
        chunks = []
        for (content_id, _), response in zip(parts, responses, strict=True):
            id_line = f"Content-ID: <response-{content_id}>\r\n" if content_id else ""
            head = f"--{boundary}\r\nContent-Type: application/http\r\n{id_line}\r\n"
            chunks += [head.encode(), response.as_bytes(), b"\r\n"]
        body = b"".join([*chunks, f"--{boundary}--\r\n".encode()])
        return Response(200, body, {"Content-Type": f"multipart/mixed; boundary={boundary}"})

    def _operation(self, request: Request) -> Operation:
        if not (found := methods.find(request)):
            params: dict[str, Any] = {"verb": request.verb, "path": request.path}
            return Operation(request, "unknown", 0, None, _not_found, params)
        method, user, ids = found
        params = {k: v if k in _REPEATED else v[-1] for k, v in request.query.items()} | ids

        def run(grant: Grant) -> Response:
            if user not in ("me", grant.box.address):
                raise Refusal(403, f"Delegation denied for {grant.box.address}", "forbidden")
            if content is None:
                raise Refusal(400, "Invalid JSON payload or upload received.")
            mask = parse_mask(request.param("fields"))
            context = Context(grant.box, grant.scopes, request, ids, *content, self.inline_limit)
            reply = trim(method.answer(context), mask)
            return Response.json(reply) if reply else Response(204)

        if content := _content(request):
            params |= content[0]
        return Operation(request, method.name, method.cost(request), method.scopes, run, params)


def _not_found(grant: Grant) -> Response:
    raise Refusal(404, "Method not found.")


def _content(request: Request) -> tuple[Json, bytes | None] | None:
    """The request's JSON and its uploaded message; None when they are malformed."""
    text, upload = request.body, None
    if request.path.startswith("/upload/"):
        if boundary := boundary_of(request):
            pieces = mime.split_multipart(request.body, boundary)
            if len(pieces) != 2:
                return None
            (_, text), (headers, upload) = map(_headers_and_body, pieces)
        else:
            text, headers, upload = b"", request.headers, request.body
        if not headers.get("content-type", "").startswith("message/"):
            return None
    try:
        body = json.loads(text.strip() or b"{}")
    except (ValueError, RecursionError):
        return None
    return (body, upload) if isinstance(body, dict) else None


def _batch_part(outer: Request, piece: bytes) -> tuple[str, Request]:
    """A part's Content-ID and the request in it, which inherits the outer headers."""
    envelope, http = _headers_and_body(piece)
    line = _REQUEST_LINE.match(http)
    if not line or not envelope.get("content-type", "").startswith("application/http"):
        raise Refusal(400, "Each part of a batch must be application/http, with a path")
    headers, body = _headers_and_body(http[line.end() :])
    inherited = {k: v for k, v in outer.headers.items() if not k.startswith("content-")}
    inner = Request.of(line[1].decode(), line[2].decode(), inherited | headers, body)
    return envelope.get("content-id", "").strip("<>"), inner


def _headers_and_body(piece: bytes) -> tuple[dict[str, str], bytes]:
    headers, body_at = mime.read_headers(piece)
    return {name.lower(): value for name, value in headers}, piece[body_at:]
