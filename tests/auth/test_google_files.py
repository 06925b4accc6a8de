import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.auth.client import Callback, OAuthClient, SavedClient
from mailward.auth.consent import Consent
from mailward.auth.google_files import read_token_file
from mailward.errors import Invalid

ID = "1-a.apps.googleusercontent.com"
FIELDS = {"client_id": ID, "client_secret": "hush"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(home, encoding):
    spaced = {key: f" {value} " for key, value in FIELDS.items()}
    for name, document in (
        ("clé", {"installed": spaced}),
        ("jeton", spaced | {"refresh_token": "r "}),
    ):
        text = "\n" + json.dumps(document, indent=2) + " \n"
        (home.path.parent / name).write_text(text, encoding=encoding, newline="\r\n")
    tilde = type(home.path)("~")
    assert OAuthClient.from_file(tilde / "clé") == OAuthClient(ID, "hush")
    assert read_token_file(tilde / "jeton") == FIELDS | {"refresh_token": "r"}


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ({"type": "service_account", "private_key": "hush"}, "a service account key"),
        ({"type": "authorized_user", **FIELDS}, "a saved login"),
        ({"tokens": {"refresh_token": "hush"}}, "another Gmail server's token file"),
        ({"installed": {"client_id": ID}}, "has no client_secret"),
        ({"installed": {"client_id": "hush", "client_secret": ID}}, "not a client ID"),
        ({"web": FIELDS | {"redirect_uris": ["https://example.com/"]}}, "no loopback redirect"),
        (["hush"], "is not an OAuth client"),
        ('{"hush": ', "not valid JSON"),
        pytest.param("[" * 60_000, "not JSON", id="deep"),
        pytest.param(" " * 70_000, "too large", id="large"),
    ],
)
def test_the_wrong_file_is_named_and_never_quoted(content, named):
    with pytest.raises(Invalid, match=named) as caught:
        OAuthClient.from_json(content if isinstance(content, str) else json.dumps(content), "It")
    assert "hush" not in caught.value.message + caught.value.hint


def test_a_client_given_as_a_token_is_named(tmp_path):
    (file := tmp_path / "a.json").write_text(json.dumps({"installed": FIELDS}))
    with pytest.raises(Invalid, match="is an OAuth client") as caught:
        read_token_file(file)
    assert "--client-file" in caught.value.hint


@pytest.mark.parametrize("url", ["http://localhost:3000", "http://127.0.0.1:8080/a/b/"])
def test_a_web_client_keeps_its_registered_address_exactly(home, url):
    document = {"web": FIELDS | {"redirect_uris": ["https://example.com/", url]}}
    SavedClient(home).save(OAuthClient.from_json(json.dumps(document), "It"))
    assert SavedClient(home).load().registered.url == url


@pytest.mark.parametrize(
    "url",
    ["http://localhost/a", "http://localhost:1023", "https://localhost:3000", "http://x:3000"],
)
def test_a_callback_must_be_loopback_http_on_a_high_port(url):
    with pytest.raises(Invalid, match="loopback"):
        Callback.parse(url)


KEYS = st.sampled_from(["installed", "web", "type", "client_id", "client_secret", "redirect_uris"])
DOCUMENTS = st.recursive(
    st.none() | st.integers() | st.text() | st.just(ID),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
)


@given(DOCUMENTS.map(json.dumps) | st.binary())
def test_any_file_gives_a_client_or_a_clear_error(content):
    with suppress(Invalid):
        assert OAuthClient.from_json(content, "It").id.endswith(".googleusercontent.com")


@given(st.text(), st.text())
def test_no_address_passes_without_the_state(before, state):
    consent = Consent(OAuthClient(ID, "hush"), ["a"], "http://127.0.0.1:1024/")
    with pytest.raises(Invalid):
        consent.answer_in(f"{before}?code=c&state={state}")
