import asyncio

import pytest
from support.signin import GMAIL

from mailward.auth.accounts import Account, Accounts
from mailward.auth.google import endpoints
from mailward.auth.tokens import Tokens
from mailward.errors import AuthFailed, Invalid, Unavailable
from mailward.practice.wire import Response

pytestmark = pytest.mark.anyio


@pytest.fixture
def sign_in(home, google, box):
    def save(via="api"):
        account = Account(box.address, via, frozenset({GMAIL + "modify"}))
        Accounts(home).save(account, google.token_json(box, [GMAIL + "readonly"]), "file")

    save()
    return save


@pytest.fixture
def tokens(home, box, sign_in):
    return Tokens(Accounts(home), box.address)


async def test_many_callers_share_one_refresh(google, box, tokens):
    (first,) = set(await asyncio.gather(*(tokens.access_token() for _ in range(20))))
    (second,) = set(await asyncio.gather(*(tokens.replace(first) for _ in range(20))))
    assert first != second and google.oauth.grant_of(second).box is box
    assert len(google.oauth.exchanges) == 2


async def test_many_callers_share_one_failure_and_the_next_call_tries_again(google, tokens):
    google.fail("oauth.token", 503)
    calls = (tokens.access_token() for _ in range(5))
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert all(isinstance(each, Unavailable) for each in outcomes)
    assert google.oauth.grant_of(await tokens.access_token())


async def test_an_expired_token_is_refreshed_with_the_kept_refresh_token(google, tokens):
    google.oauth.token_seconds = 0
    assert await tokens.access_token() != await tokens.access_token()


async def test_scopes_follow_what_google_granted(home, box, tokens):
    await tokens.access_token()
    assert Accounts(home).get(box.address).scopes == {GMAIL + "readonly"}


async def test_a_rotated_refresh_token_is_stored(home, google, box, tokens):
    reply = {"access_token": "a", "refresh_token": "rotated"}
    google.mount("/oauth2/token", lambda request: Response.json(reply))
    await tokens.access_token()
    assert Accounts(home).secret(box.address)["refresh_token"] == "rotated"
    assert Accounts(home).get(box.address).scopes == {GMAIL + "modify"}


async def test_a_dead_login_names_its_cure_and_recovers_on_a_new_sign_in(
    google, box, tokens, sign_in
):
    google.revoke(box)
    for _ in range(3):
        with pytest.raises(AuthFailed, match="7 days") as caught:
            await tokens.access_token()
    assert "publish the app" in caught.value.hint and "mailward connect" in caught.value.hint
    assert len(google.oauth.exchanges) == 1
    sign_in()
    assert google.oauth.grant_of(await tokens.access_token())


async def test_a_new_sign_in_or_a_disconnect_ends_the_cached_token(home, box, tokens, sign_in):
    first = await tokens.access_token()
    sign_in()
    assert await tokens.access_token() != first
    Accounts(home).remove(box.address)
    with pytest.raises(AuthFailed, match="not connected"):
        await tokens.access_token()


async def test_an_account_moved_to_the_hosted_server_stops_serving_rest(tokens, sign_in):
    await tokens.access_token()
    sign_in("hosted")
    for _ in range(2):
        with pytest.raises(AuthFailed, match="another way"):
            await tokens.access_token()


@pytest.mark.parametrize(
    ("reason", "cause"),
    [("client_user_mismatch", "Personal audience"), ("deleted_client", "six months")],
)
async def test_refusals_name_their_cause(google, tokens, reason, cause):
    google.mount("/oauth2/token", lambda request: Response.json({"error": reason}, 400))
    with pytest.raises(AuthFailed, match=cause):
        await tokens.access_token()


async def test_a_proxy_is_not_used_for_the_stand_in(monkeypatch, google, tokens):
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, "http://127.0.0.1:0")
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    assert google.oauth.grant_of(await tokens.access_token())


@pytest.mark.parametrize(
    "url",
    [
        "https://example.com",
        "http://127.0.0.1.example.com",
        "http://127.0.0.1@example.com",
        "http://example.com@127.0.0.1",
        "http://127.0.0.1:80/path",
        "http://127.0.0.1:80?x",
        "http://127.0.0.1:port",
        "http://0.0.0.0:80",
        "ftp://127.0.0.1",
        "127.0.0.1:80",
        "http://[::1",
    ],
)
def test_only_a_loopback_origin_may_stand_in_for_google(monkeypatch, url):
    monkeypatch.setenv("MAILWARD_GOOGLE_URL", url)
    with pytest.raises(Invalid, match="loopback origin"):
        endpoints()


@pytest.mark.parametrize("origin", ["http://localhost:81", "http://[::1]:81", "http://127.0.0.1"])
def test_every_address_moves_to_the_stand_in(monkeypatch, origin):
    monkeypatch.setenv("MAILWARD_GOOGLE_URL", f" {origin}/ ")
    assert all(url.startswith(origin) for url in vars(endpoints()).values())
    assert endpoints().hosted == f"{origin}/mcp/v1"
