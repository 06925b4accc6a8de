"""The practice mailbox's hosted face is as strict as Google's is said to be."""

import json

import httpx2
import pytest

from mailward.practice.hosted.schema import TOOLS
from mailward.providers.hosted import tools

META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
}


@pytest.fixture
def post(google, box):
    token = google.access_token(box)

    def post(name, arguments, headers=None, **params):
        usual = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": "2026-07-28",
            "Mcp-Method": "tools/call",
            "Mcp-Name": name,
        }
        params = {"name": name, "arguments": arguments, "_meta": META, **params}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        return client.post("/mcp/v1", json=body, headers=usual | (headers or {}))

    with httpx2.Client(base_url=google.url, trust_env=False) as client:
        yield post


def answered(challenge, choice="ALLOW_ONCE"):
    response = {"action": "accept", "content": {"approval_choice": choice}}
    state = challenge.json()["result"]["requestState"]
    return {"requestState": state, "inputResponses": {"approval_choice": response}}


@pytest.mark.parametrize("header", ["MCP-Protocol-Version", "Mcp-Method", "Mcp-Name"])
def test_headers_must_agree_with_the_body(post, header):
    assert post("list_labels", {}, {header: "other"}).json()["error"]["code"] == -32020


def test_a_bad_token_is_told_where_to_sign_in(post):
    response = post("list_labels", {}, {"Authorization": "Bearer old"})
    assert response.status_code == 401
    assert "resource_metadata" in response.headers["WWW-Authenticate"]


@pytest.mark.parametrize(
    "arguments", [{"q": "a"}, {"pageSize": "5"}, {"pageSize": 51}, {"view": "FULL"}, []]
)
def test_arguments_are_strict(google, box, post, arguments):
    google.hosted.of(box).allow_reading()
    assert post("search_threads", arguments).json()["result"]["isError"]


def test_an_answer_is_bound_to_its_call_and_works_once(box, post):
    letter, other = {"to": ["ana@example.org"]}, {"to": ["bo@example.net"]}

    def outcome(arguments, answer):
        return post("send_message", arguments, **answer).json()["result"]["resultType"]

    assert outcome(other, answered(post("send_message", letter))) == "input_required"
    answer = answered(post("send_message", letter))
    assert [outcome(letter, answer) for _ in range(2)] == ["complete", "input_required"]
    assert len(box.submissions) == 1


def test_always_for_an_audience_covers_only_those_recipients(post):
    letter = {"to": ["ana@example.org"]}
    post("send_message", letter, **answered(post("send_message", letter), "ALLOW_AUDIENCE_ALWAYS"))
    assert post("send_message", letter).json()["result"]["resultType"] == "complete"
    wider = post("send_message", letter | {"bcc": ["bo@example.net"]})
    assert wider.json()["result"]["resultType"] == "input_required"


def test_a_denial_has_googles_reason(post):
    denial = post("search_threads", {}, **answered(post("search_threads", {}), "DENY_ONCE"))
    error = denial.json()["result"]["_meta"]["google.com/error"]
    assert error["details"][0]["reason"] == "UserDeniedAction"


def test_a_client_that_cannot_ask_is_refused(post):
    meta = META | {"io.modelcontextprotocol/clientCapabilities": {}}
    assert post("search_threads", {}, _meta=meta).json()["error"]["code"] == -32021


def test_a_search_gives_the_oldest_five_whatever_matched(google, box, post):
    google.hosted.of(box).allow_reading()
    messages = [first := box.receive(), *(box.receive(reply_to=first) for _ in range(5))]
    box.receive(reply_to=first, body="needle")
    result = post("search_threads", {"query": "needle"}).json()["result"]
    (row,) = result["structuredContent"]["threads"]
    assert row["messageCount"] == 7
    assert [it["id"] for it in row["messages"]] == [it.id for it in messages[:5]]


def test_a_minute_buys_21_searches(google, box, post):
    google.hosted.units_per_minute = 15_000
    assert [post("search_threads", {}).status_code for _ in range(22)] == [200] * 21 + [429]


def test_both_sides_agree_with_googles_published_tools(shared):
    facts = json.loads((shared / "facts" / "google-mcp-tools.json").read_text(encoding="utf-8"))

    def check(shape, published):
        if isinstance(shape, dict):
            fields = facts["types"][published] if isinstance(published, str) else published
            for name, inner in shape.items():
                check(inner, fields[name])
        elif isinstance(shape, list):
            assert published.endswith("[]")
            check(shape[0], published[:-2])
        elif isinstance(shape, tuple):
            assert set(shape) <= set(facts["enums"][published])
        else:
            assert shape is {"boolean": bool, "integer": int}.get(published, str)

    ours = {it.name: it for it in vars(tools).values() if isinstance(it, tools.Tool)}
    assert ours.keys() == TOOLS.keys()
    for name, served in TOOLS.items():
        published = facts["tools"][name]
        check(served.arguments, published["arguments"])
        assert list(served.required) == published["required"]
        for tool in (served, ours[name]):
            assert (tool.units, tool.requests) == (
                published["minute_cost"],
                published["daily_cost"],
            )
