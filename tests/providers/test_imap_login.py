# ruff: noqa: F811 (fixtures are imported, and then named as arguments)
import socket
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support import network
from support.dovecot import running_dovecot
from support.imap import dovecot, gmail, letter, site  # noqa: F401

from mailward.config import Settings
from mailward.errors import AuthFailed, Invalid, Unavailable
from mailward.features import Feature
from mailward.providers.imap import ImapLogin, check_login, open_mailbox

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("host", ["imap.gmail.com", "mail.example.com"])
@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("abcd efgh ijkl mnop", "abcdefghijklmnop"),
        ("\ufeff abcd\u00a0efgh  ijkl mnop \r\n", "abcdefghijklmnop"),
        ("abcdefghijklmnop \n", "abcdefghijklmnop"),
        ("correct horse battery staple\n", "correct horse battery staple"),
    ],
)
def test_only_an_app_password_loses_its_spaces(host, typed, meant):
    login = ImapLogin(" me@example.com ", typed, host)
    assert (login.address, login.password) == ("me@example.com", meant)
    assert meant not in repr(login)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"address": "hunter2"}, "not a mail address"),
        ({"address": "me@example.com x"}, "not a mail address"),
        ({"password": " "}, "empty"),
        ({"password": "a\r\nb"}, "line break"),
        ({"host": "imap.example.com:993"}, "not a host name"),
        ({"port": 0}, "not a port"),
        ({"host": "mail.example.com", "tls": False}, "in the clear"),
        ({"host": "127.0.0.1.example.com", "tls": False}, "in the clear"),
    ],
)
def test_a_login_that_cannot_work_is_refused_before_connecting(change, cause):
    with pytest.raises(Invalid, match=cause) as caught:
        ImapLogin(**{"address": "me@example.com", "password": "hunter2"} | change)
    assert "hunter2" not in caught.value.message


def test_features_follow_from_the_login_alone():
    def features(**fields):
        return open_mailbox(ImapLogin("me@example.com", "x", **fields), Settings()).features

    basic = {Feature.ATTACHMENTS, Feature.CREATE_DRAFT}
    assert features(host="mail.example.com") == features(gmail=False) == basic
    assert features() == features(host="localhost", gmail=True) == {*basic, Feature.RELABEL}


def test_the_library_is_not_imported_until_it_is_needed():
    code = "import sys, mailward.providers.imap; sys.exit('imapclient' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


async def test_checking_tells_what_kind_of_server_it_is(site):
    site.add(letter(), "Leads")
    found = await check_login(site.login(gmail=not site.is_gmail), "leads")
    assert found.gmail is site.is_gmail
    assert found.drafts_folder == ("[Gmail]/Drafts" if site.is_gmail else "Brouillons")
    assert site.selected() == {("EXAMINE", "Leads")}
    assert site.verbs()[-1] == "LOGOUT"


async def test_a_wrong_password_is_tried_once(site):
    with pytest.raises(AuthFailed, match="did not accept the password") as caught:
        await check_login(site.login(password="hunter2"), None)
    assert ("app password" in caught.value.hint) is site.is_gmail
    assert site.verbs().count("LOGIN") == 1


async def test_a_missing_label_has_its_own_message(site):
    with pytest.raises(Invalid, match="no label 'Leads'"):
        await check_login(site.login(), "Leads")
    assert not site.selected()


async def test_imap_switched_off_has_its_own_message(gmail):
    gmail.server.enabled = False
    with pytest.raises(AuthFailed, match="IMAP is switched off"):
        await check_login(gmail.login(), None)


async def test_hidden_all_mail_matters_only_without_a_label(gmail):
    gmail.server.hide("ALL")
    assert (await check_login(gmail.login(), "INBOX")).gmail
    with pytest.raises(Unavailable, match="All Mail is hidden"):
        await check_login(gmail.login(), None)


async def test_a_drop_during_login_is_not_blamed_on_the_password(gmail):
    gmail.server.drop_at("LOGIN", times=2)
    with pytest.raises(Unavailable, match="dropped the connection"):
        await check_login(gmail.login(), None)


async def test_a_port_where_nothing_listens(gmail):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        with pytest.raises(Unavailable, match="cannot be reached"):
            await check_login(gmail.login(port=held.getsockname()[1]), None)


def self_signed():
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return builder.sign(key, hashes.SHA256()).public_bytes(pem).decode(), secret.decode()


async def test_tls_is_verified(tmp_path, monkeypatch):
    certificate, key = self_signed()
    with running_dovecot("pässwörd", certificate + key) as server:
        login = ImapLogin("me@example.com", "pässwörd", "localhost", server.tls_port)
        with pytest.raises(Unavailable, match="cannot be trusted"):
            await check_login(login, None)

        (tmp_path / "trusted.pem").write_text(certificate)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "trusted.pem"))
        assert not (await check_login(login, None)).gmail
        with pytest.raises(Unavailable, match="mismatch"):
            await check_login(replace(login, host="127.0.0.1"), None)
        with pytest.raises(Unavailable, match="No TLS connection"):
            await check_login(replace(login, port=server.port), None)


async def test_starttls_and_proxies_verify_the_same_certificates(tmp_path, monkeypatch):
    files = network.certificate(tmp_path)
    with running_dovecot("secret", "".join(each.read_text() for each in files)) as server:
        login = ImapLogin("me@example.com", "secret", "127.0.0.1", server.port, starttls=True)
        with pytest.raises(Unavailable, match="cannot be trusted"):
            await check_login(login, None)
        monkeypatch.setenv("SSL_CERT_FILE", str(files[0]))
        assert (await check_login(login, None)).drafts_folder

        with network.proxy_to(server.tls_port) as proxy:
            for scheme in ("socks5", "http"):
                monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:p%40ss@{proxy.place}")
                await check_login(ImapLogin("me@example.com", "secret", network.HOST), None)
        assert proxy.asked == [(each, network.HOST, "me:p@ss") for each in ("socks", "http")]


async def test_without_an_offer_of_starttls_no_password_is_sent(dovecot):
    with pytest.raises(Unavailable, match="does not offer STARTTLS"):
        await check_login(dovecot.login(tls=True, starttls=True), None)
    assert "LOGIN" not in dovecot.verbs()
