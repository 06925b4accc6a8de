"""The hosted server's endpoint: JSON-RPC, its header checks, quota, questions and errors."""

import json
from collections.abc import Callable
from typing import Any, Literal

from mailward.practice.errors import Refusal
from mailward.practice.gate import Gate, Operation
from mailward.practice.hosted import questions, reading, writing
from mailward.practice.hosted.account import Call, HostedAccount
from mailward.practice.hosted.schema import TOOLS, Json, Tool
from mailward.practice.mailbox import Mailbox
from mailward.practice.oauth import Grant
from mailward.practice.wire import Request, Response

HOSTED_PATH = "/mcp/v1"
REVISION = "2026-07-28"

_META = "io.modelcontextprotocol/"
_HANDLERS: dict[str, Callable[[HostedAccount, Json], Json]] = {
    name: getattr(reading if hasattr(reading, name) else writing, name) for name in TOOLS
}
_DAY_USED_UP = "Quota exceeded for quota metric 'Requests' and limit 'Daily Free Requests'."
_MINUTE_USED_UP = "Quota exceeded for quota metric 'Query cost' and limit 'per minute per user'."


class _RpcError(Exception):
    def __init__(self, code: int, message: str, data: Json | None = None) -> None:
        self.error = {"code": code, "message": message} | ({"data": data} if data else {})


class _Endless(Response):
    """A chunked answer whose last chunk never comes."""

    def as_bytes(self) -> bytes:
        head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked"
        return f"{head}\r\n\r\n{len(self.body):x}\r\n".encode() + self.body + b"\r\n"


class HostedFace:
    """In the gate's log and its faults, a call is named "mcp." and its tool."""

    def __init__(self, gate: Gate) -> None:
        limited = gate.units_per_minute is not None
        self.units_per_minute = 15_000 if limited else None
        self.requests_per_day = 5000 if limited else None
        self.requests_today = 0
        self.framing: Literal["json", "sse", "endless"] = "json"
        """How results come: as JSON, as events, or as events on a stream that never closes."""
        self.structured = True
        """False leaves the data only in the result's text."""
        self.enabled = True
        """Whether the project has the MCP API switched on."""
        self.client_is_agent = True
        """Whether the OAuth client is marked as used by an AI agent."""
        self._gate = gate
        self._accounts: dict[str, HostedAccount] = {}
        self._minutes: dict[str, tuple[float, int]] = {}

    def of(self, box: Mailbox) -> HostedAccount:
        return self._accounts.setdefault(box.address, HostedAccount(box))

    def __call__(self, request: Request) -> Response:
        if request.verb != "POST":
            return Response(405, headers={"Allow": "POST"})
        rpc = _object_in(request.body)
        try:
            params = _checked(request, rpc)
        except _RpcError as refused:
            return Response.json(_reply(rpc, error=refused.error), 400)
        if rpc["method"] == "tools/list":
            return self._framed(rpc, _tool_list())
        name, tool = params["name"], TOOLS[params["name"]]

        def run(grant: Grant) -> Response:
            return self._run(rpc, tool, self.of(grant.box))

        arguments = _table(params.get("arguments"))
        operation = Operation(request, f"mcp.{name}", 0, tool.scopes, run, arguments)
        response = self._gate.serve([operation])[0]
        if response.status == 401:
            metadata = f"http://{request.headers.get('host')}/.well-known/oauth-protected-resource"
            response.headers["WWW-Authenticate"] = (
                f'Bearer resource_metadata="{metadata}/{name}", error="invalid_token"'
            )
        return response

    def _run(self, rpc: Json, tool: Tool, account: HostedAccount) -> Response:
        if not self.client_is_agent:
            raise Refusal(401)
        if not self.enabled:
            return Response.json(_reply(rpc, result=_tool_list()), 403)
        params = rpc["params"]
        call = Call(params["name"], params.get("arguments", {}), questions.answer_in(params))
        account.calls.append(call)
        if exceeded := self._charge(account, tool):
            return Response.json(_reply(rpc, result=_failure(exceeded)), 429)
        try:
            tool.check(call.arguments)
            return self._framed(rpc, self._result(account, call, params))
        except Refusal as refusal:
            return self._framed(rpc, _failure(refusal.message))
        except questions.Denied:
            text = "The user declined the confirmation request."
            return self._framed(rpc, _failure(text, "UserDeniedAction"))
        except _RpcError as refused:
            return Response.json(_reply(rpc, error=refused.error), 400)

    def _result(self, account: HostedAccount, call: Call, params: Json) -> Json:
        if call.tool in account.blocked:
            return _failure("Your administrator has blocked this action.", "AdminPolicyBlock")
        question = questions.question_about(account, call)
        if question and not questions.accepts(account, call, question, params.get("requestState")):
            meta = params["_meta"]
            if "form" not in _table(_table(meta[f"{_META}clientCapabilities"]).get("elicitation")):
                needed: Json = {"requiredCapabilities": {"elicitation": {"form": {}}}}
                raise _RpcError(-32021, "This call requires user confirmation.", needed)
            client = _table(meta.get(f"{_META}clientInfo")).get("name", "An app")
            return questions.challenge(account, call, question, client)
        data = _HANDLERS[call.tool](account, call.arguments)
        result = {"resultType": "complete", "content": _text(json.dumps(data))}
        return result | ({"structuredContent": data} if self.structured else {})

    def _charge(self, account: HostedAccount, tool: Tool) -> str:
        """Count the call, which a failure does not undo, and name the limit that it passes."""
        self.requests_today += tool.requests
        if self.requests_per_day is not None and self.requests_today > self.requests_per_day:
            return _DAY_USED_UP
        now = account.box.clock()
        opened, spent = self._minutes.get(account.box.address, (now, 0))
        if now - opened >= self._gate.minute_seconds:
            opened, spent = now, 0
        if self.units_per_minute is not None and spent + tool.units > self.units_per_minute:
            return _MINUTE_USED_UP
        self._minutes[account.box.address] = opened, spent + tool.units
        return ""

    def _framed(self, rpc: Json, result: Json) -> Response:
        reply = _reply(rpc, result=result)
        if self.framing == "json":
            return Response.json(reply)
        progress = {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progress": 0}}
        events = (f"event: message\ndata: {json.dumps(it)}\n\n" for it in (progress, reply))
        kind = _Endless if self.framing == "endless" else Response
        body = "".join([": open\n\n", *events]).encode()
        return kind(200, body, {"Content-Type": "text/event-stream"})


def _checked(request: Request, rpc: Json) -> Json:
    """The request's parameters, once its headers and envelope agree with the revision."""
    method, params = rpc.get("method"), _table(rpc.get("params"))
    if rpc.get("jsonrpc") != "2.0" or "id" not in rpc:
        raise _RpcError(-32600, "Invalid request")
    if method not in ("tools/call", "tools/list"):
        raise _RpcError(-32601, "Method not found")
    accept = request.headers.get("accept", "")
    if "application/json" not in accept or "text/event-stream" not in accept:
        raise _RpcError(-32600, "Accept must list application/json and text/event-stream")
    expected = {"mcp-protocol-version": REVISION, "mcp-method": method}
    if method == "tools/call":
        expected["mcp-name"] = params.get("name", "")
    for header, value in expected.items():
        if request.headers.get(header) != value:
            raise _RpcError(-32020, f"Header mismatch: {header}")
    meta = _table(params.get("_meta"))
    if meta.get(f"{_META}protocolVersion") != REVISION or f"{_META}clientCapabilities" not in meta:
        raise _RpcError(-32602, "Invalid params: _meta")
    if method == "tools/call" and params["name"] not in TOOLS:
        raise _RpcError(-32602, "Unknown tool")
    return params


def _tool_list() -> Json:
    tools = [{"name": name, "inputSchema": tool.input_schema} for name, tool in TOOLS.items()]
    return {"resultType": "complete", "tools": tools}


def _failure(text: str, reason: str = "") -> Json:
    result: Json = {"resultType": "complete", "isError": True, "content": _text(text)}
    if reason:
        info = "type.googleapis.com/google.rpc.ErrorInfo"
        details = [{"@type": info, "reason": reason, "domain": "mcp.googleapis.com"}]
        error = {"code": 400, "message": text, "status": "FAILED_PRECONDITION", "details": details}
        result["_meta"] = {"google.com/error": error}
    return result


def _text(text: str) -> list[Json]:
    return [{"type": "text", "text": text}]


def _reply(rpc: Json, **outcome: Json) -> Json:
    return {"jsonrpc": "2.0", "id": rpc.get("id"), **outcome}


def _object_in(body: bytes) -> Json:
    try:
        return _table(json.loads(body))
    except ValueError:
        return {}


def _table(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
