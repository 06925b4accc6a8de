import base64
import hashlib
import json
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from support.gmail_http import GMAIL, client, encode
from support.reviewing import browser_page

VERIFIER = "v" * 43
SCOPES = ["openid", "email", GMAIL + "readonly", GMAIL + "send"]


def consent_url(google, **changes):
    params = {
        "client_id": google.client_json()["installed"]["client_id"],
        "redirect_uri": google.url + "/back",
        "response_type": "code",
        "scope": " ".join(SCOPES),
        "state": "s&1",
        "code_challenge": encode(hashlib.sha256(VERIFIER.encode()).digest()),
        "code_challenge_method": "S256",
    }
    return f"{google.url}/o/oauth2/v2/auth?{urlencode(params | changes)}"


def decide(api, google, decision="allow"):
    form = {"account": "me@example.com", "scope": SCOPES[:3], "decision": decision}
    location = api.post(consent_url(google), data=form).headers["location"]
    return dict(parse_qsl(urlsplit(location).query))


def exchange(api, google, code, **changes):
    installed = google.client_json()["installed"]
    form = {
        "grant_type": "authorization_code",
        "code": code,
        "code_verifier": VERIFIER,
        "redirect_uri": google.url + "/back",
        "client_id": installed["client_id"],
        "client_secret": installed["client_secret"],
    }
    return api.post(installed["token_uri"], data=form | changes).json()


@pytest.mark.anyio
async def test_the_page_lets_a_person_pick_an_account_and_untick_a_scope(api, google, chromium):
    google.account("work@example.com")
    async with browser_page(chromium) as page:
        await page.goto(consent_url(google))
        assert "not Google" in await page.inner_text("body")
        await page.get_by_label("work@example.com").check()
        await page.get_by_label(GMAIL + "send").uncheck()
        await page.get_by_role("button", name="Allow").click()
        await page.wait_for_url("**/back?*")
        answer = dict(parse_qsl(urlsplit(page.url).query))
    tokens = exchange(api, google, answer["code"])
    assert [scope for scope in tokens["scope"].split() if GMAIL in scope] == [GMAIL + "readonly"]
    claims = json.loads(base64.urlsafe_b64decode(tokens["id_token"].split(".")[1] + "=="))
    assert claims["email"] == "work@example.com"
    with client(google, tokens["access_token"]) as signed_in:
        assert signed_in.get("profile").json()["emailAddress"] == "work@example.com"


def test_deny(api, google):
    assert decide(api, google, "deny") == {"error": "access_denied", "state": "s&1"}


@pytest.mark.parametrize(
    "change",
    [
        {"client_id": "x"},
        {"redirect_uri": "https://example.org/"},
        {"code_challenge_method": "plain"},
    ],
)
def test_a_bad_request_gets_no_consent_page(api, google, change):
    assert api.get(consent_url(google, **change)).status_code == 400


def test_scope_names_stay_text(api, google):
    assert "<script" not in api.get(consent_url(google, scope='"><script>')).text


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"client_secret": ""}, "invalid_request"),
        ({"client_secret": "wrong"}, "invalid_client"),
        ({"code_verifier": "wrong"}, "invalid_grant"),
        ({"redirect_uri": "http://localhost"}, "redirect_uri_mismatch"),
    ],
)
def test_a_bad_exchange_is_refused(api, google, change, error):
    assert exchange(api, google, decide(api, google)["code"], **change)["error"] == error


def test_a_code_works_once_and_the_refresh_token_can_be_omitted(api, google):
    code = decide(api, google)["code"]
    assert "refresh_token" in exchange(api, google, code)
    assert exchange(api, google, code)["error"] == "invalid_grant"
    google.oauth.omit_refresh_token = True
    tokens = exchange(api, google, decide(api, google)["code"])
    assert tokens.keys() & {"access_token", "refresh_token"} == {"access_token"}


def test_refresh_until_revoked(api, box, google):
    form = {**google.token_json(box, [GMAIL + "send"]), "grant_type": "refresh_token"}
    url = google.url + "/oauth2/token"
    google.fail("oauth.token", status=503)
    assert api.post(url, data=form).status_code == 503
    reply = api.post(url, data=form).json()
    assert (reply["scope"], "refresh_token" in reply) == (GMAIL + "send", False)
    api.post(google.url + "/oauth2/revoke", data={"token": form["refresh_token"]})
    assert api.post(url, data=form).json()["error"] == "invalid_grant"
    assert api.get("profile").status_code == 401
