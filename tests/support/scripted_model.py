"""A model API on loopback, in Anthropic's, OpenAI's and Google's formats, that follows a script."""

import json
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Given:
    """What a client gave the model as the result of a tool call."""

    text: str  # every text in it
    pictures: list[str]  # in base64

    @property
    def json(self):
        """The result, without what the client wrote around it. Fails if it is cut or doubled."""
        return json.loads(self.text[self.text.index("{") : self.text.rindex("}") + 1])


class ScriptedModel(ThreadingHTTPServer):
    """`script` is a generator: it yields (tool, arguments), and is sent a `Given` for each."""

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls, self.finished, self.failure = 0, False, None
        self._script = script

    def next_call(self, result):
        if self.finished or self.failure:
            return None
        try:
            call = self._script.send(_given(result) if self.calls else None)
        except StopIteration:
            self.finished = True
        except Exception as error:  # for the test's own thread to raise
            self.failure = error
        else:
            self.calls += 1
            return call
        return None


def _given(result):
    texts, pictures = [], []

    def collect(value, key):
        if isinstance(value, dict):
            for name, each in value.items():
                collect(each, name)
        elif isinstance(value, list):
            for each in value:
                collect(each, key)
        elif key in ("text", "output", "content", "error"):
            texts.append(value)
        elif key in ("data", "image_url"):
            pictures.append(value.rpartition(",")[2])

    collect(result, "")
    return Given("\n".join(texts), pictures)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if "count" in self.path.lower():
            return self._answer("application/json", '{"input_tokens":100,"totalTokens":100}')
        request = json.loads(body)
        if "/responses" in self.path:
            events = self._openai(request)
        elif "/messages" in self.path:
            events = self._anthropic(request)
        else:
            events = self._google(request)
            if "stream" not in self.path:
                return self._answer("application/json", json.dumps(events[0]))
        lines = (
            (f"event: {each['type']}\n" if "type" in each else "") + f"data: {json.dumps(each)}\n\n"
            for each in events
        )
        return self._answer("text/event-stream", "".join(lines))

    def _answer(self, kind, text):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def _next_call(self, request, result):
        """A request without tools is the client's own, such as for a title."""
        return self.server.next_call(result) if request.get("tools") else None

    def _openai(self, request):
        results = [each for each in request["input"] if each.get("type") == "function_call_output"]
        item = {"type": "message", "role": "assistant", "id": "m"}
        item["content"] = [{"type": "output_text", "text": "done"}]
        if call := self._next_call(request, results[-1:]):
            item = {"type": "function_call", "call_id": f"c{self.server.calls}", "name": call[0]}
            item |= {"namespace": "mcp__mailward", "arguments": json.dumps(call[1])}
        usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        return [
            {"type": "response.created", "response": {"id": "r"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "r", "usage": usage}},
        ]

    def _anthropic(self, request):
        blocks = [each for message in request["messages"] for each in message["content"]]
        results = [one for one in blocks if isinstance(one, dict) and one["type"] == "tool_result"]
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
        if call := self._next_call(request, results[-1:]):
            block = {"type": "tool_use", "id": f"toolu_{self.server.calls}", "input": {}}
            block["name"] = f"mcp__mailward__{call[0]}"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{len(blocks)}", "type": "message", "role": "assistant"}
        message |= {"model": request["model"], "content": [], "usage": usage}
        stop = {"stop_reason": "tool_use" if call else "end_turn"}
        return [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]

    def _google(self, request):
        part = {"text": "done"}
        if call := self._next_call(request, request["contents"][-1]):
            # Gemini CLI adds this argument to every tool, and tells the model to set it.
            arguments = call[1] | {"wait_for_previous": True}
            part = {"functionCall": {"name": f"mcp_mailward_{call[0]}", "args": arguments}}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return [{"candidates": [candidate], "usageMetadata": {"totalTokenCount": 2}}]
