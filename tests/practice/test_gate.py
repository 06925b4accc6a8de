import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from support.gmail_http import GMAIL, batch, client, encode, letter, post_batch, reason

from mailward.practice.gate import Operation
from mailward.practice.wire import Response

MESSAGE = {"raw": encode(letter())}


@pytest.mark.parametrize(
    ("scopes", "verb", "path"),
    [
        ("readonly", "POST", "messages/send"),
        ("send", "GET", "profile"),
        ("compose", "GET", "messages"),
        ("drafts", "POST", "drafts/send"),
        ("modify", "DELETE", "messages/abc"),
        ("modify", "POST", "settings/filters"),
        ("readonly metadata", "GET", "messages/abc"),
    ],
)
def test_a_narrow_token_is_refused(google, box, scopes, verb, path):
    with client(google, google.access_token(box, [GMAIL + s for s in scopes.split()])) as api:
        assert api.request(verb, path).status_code == 403


def test_disabled_api_and_expired_token(api, google):
    google.api_enabled = False
    assert reason(api.get("profile")) == (403, "accessNotConfigured")
    google.expire_access_tokens()
    assert reason(api.get("profile")) == (401, "authError")


def test_quota_is_per_account_and_per_window(api, google):
    google.units_per_minute = 12
    assert [api.get("messages").status_code for _ in range(2)] == [200, 200]
    assert reason(api.get("messages")) == (403, "rateLimitExceeded")
    assert google.units == 10
    with client(google, google.access_token(google.account("b@example.com"))) as other:
        assert other.get("messages").status_code == 200
    google.minute_seconds = 0
    assert api.get("messages").status_code == 200


def test_batch_parts_fail_singly_and_are_logged(api, box, google):
    path = f"messages/{box.receive().id}?format=minimal"
    google.fail("messages.get", status=503, skip=1)
    assert batch(api, google, [path, path, "messages/abc", path]) == [
        (f"<response-{n}>", status) for n, status in enumerate([200, 503, 404, 200])
    ]
    assert (google.requests, len(google.calls), google.peak_in_flight) == (1, 4, 4)
    assert google.calls[0].params == {"format": "minimal", "id": path[9:].partition("?")[0]}
    assert google.calls[0].account == box.address
    assert "httpx" in google.calls[0].user_agent
    assert post_batch(api, google, [path] * 101).status_code == 400


def test_calls_in_flight_are_limited_across_requests(api, google):
    entered, leave = threading.Event(), threading.Event()
    google.on("labels.list", lambda call: (entered.set(), leave.wait(10)))
    with ThreadPoolExecutor() as pool:
        held = pool.submit(api.get, "labels")
        assert entered.wait(10)
        statuses = [status for _, status in batch(api, google, ["profile"] * 21)]
        leave.set()
    assert held.result().status_code == 200
    assert statuses == [200] * 19 + [429] * 2
    assert google.peak_in_flight == 22
    assert {status for _, status in batch(api, google, ["profile"] * 20)} == {200}


@pytest.mark.parametrize(("when", "submitted"), [("before", 0), ("after", 1)])
def test_a_dropped_send(api, box, google, when, submitted):
    google.drop("messages.send", when=when)
    with pytest.raises(httpx2.TransportError):
        api.post("messages/send", json=MESSAGE)
    assert (len(box.submissions), google.calls[0].status) == (submitted, 0)
    assert api.post("messages/send", json=MESSAGE).status_code == 200


def test_a_stalled_send_takes_effect_unanswered(api, box, google):
    took_effect = threading.Event()
    google.on("messages.send", lambda call: took_effect.set(), when="after")
    google.stall("messages.send", 600, when="after")
    with pytest.raises(httpx2.ReadTimeout):
        api.post("messages/send", json=MESSAGE, timeout=httpx2.Timeout(10, read=0.1))
    assert took_effect.wait(10)
    assert len(box.submissions) == 1


def test_chaos_repeats_with_its_seed(api, box, google):
    def outcome():
        api.headers["Authorization"] = f"Bearer {google.access_token(box)}"
        try:
            return api.get("profile").status_code
        except httpx2.TransportError:
            return 0

    def run():
        google.chaos(7, throttle=0.2, server_error=0.2, drop=0.2, expire=0.1)
        return [outcome() for _ in range(60)]

    first = run()
    assert run() == first
    assert {0, 200, 401, 403, 429, 503} <= set(first)
    google.clear_faults()
    assert {outcome() for _ in range(20)} == {200}


def test_a_mounted_face_shares_faults_and_the_log(api, box, google):
    def whoami(request):
        operation = Operation(
            request, "who", 3, None, lambda grant: Response.json(grant.box.address)
        )
        return google.serve([operation])[0]

    google.mount("/who", whoami)
    google.fail("*", status=500)
    assert api.get(google.url + "/who").status_code == 500
    assert api.get(google.url + "/who").json() == box.address
    assert [(call.method, call.units) for call in google.calls] == [("who", 0), ("who", 3)]


def test_an_unknown_method_is_logged(api, google):
    assert api.put("settings/vacation").status_code == 404
    assert [call.method for call in google.calls] == ["unknown"]
    google.reset_counts()
    assert (google.calls, google.requests) == ([], 0)


def test_stopping_ends_kept_connections(api, google):
    assert api.get("profile").status_code == 200
    google.stop()
    with pytest.raises(httpx2.TransportError):
        api.get("profile")
