"""Google behind a proxy, and behind a certificate that only the company trusts."""

import json
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.network import HOST, certificate, proxy_to, server_context, serving

from mailward.auth import oauth
from mailward.auth.google import endpoints
from mailward.auth.network import proxy_for
from mailward.errors import Unavailable

pytestmark = pytest.mark.anyio


class TokenEndpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = json.dumps({"access_token": "through"}).encode()
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


@pytest.fixture
def proxy(tmp_path, monkeypatch):
    files, server = certificate(tmp_path), ThreadingHTTPServer(("127.0.0.1", 0), TokenEndpoint)
    server.socket = server_context(files).wrap_socket(server.socket, server_side=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(files[0]))
    monkeypatch.setattr(oauth, "endpoints", lambda: replace(endpoints(), token=f"https://{HOST}/"))
    with serving(server), proxy_to(server.server_port) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy.place}")
        yield proxy


@pytest.mark.parametrize(
    ("variables", "protocol", "credentials"),
    [
        ({"HTTPS_PROXY": "{}"}, "http", ""),
        ({"https_proxy": "http://me:p%40ss@{}/"}, "http", "me:p@ss"),
        ({"HTTPS_PROXY": "http://{}", "ALL_PROXY": "socks4://{}"}, "http", ""),
        ({"all_proxy": "socks5://me:p%40ss@{}"}, "socks", "me:p@ss"),
        ({"ALL_PROXY": "socks://{}/", "NO_PROXY": "localhost,::1,10.0.0.0/8"}, "socks", ""),
        ({"HTTPS_PROXY": "socks5h://{}"}, "socks", ""),
    ],
)
async def test_google_is_reached_through_the_proxy(
    proxy, monkeypatch, variables, protocol, credentials
):
    monkeypatch.delenv("HTTPS_PROXY")
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(proxy.place))
    assert (await oauth.refresh({}, "")).access_token == "through"
    assert proxy.asked == [(protocol, HOST, credentials)]


def test_no_proxy_and_this_machine_are_reached_directly(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks://127.0.0.1")
    monkeypatch.setenv("NO_PROXY", ".direct.test")
    assert proxy_for("https", HOST) == "socks5://127.0.0.1:1080"
    assert proxy_for("https", "a.direct.test") is proxy_for("https", "127.0.0.1") is None


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("HTTPS_PROXY", "ftp://me:hunter2@127.0.0.1", "HTTPS_PROXY"),
        ("HTTPS_PROXY", "http://me:hunter2@127.0.0.1:port", "HTTPS_PROXY"),
        ("SSL_CERT_FILE", "/no/such/file.pem", "SSL_CERT_FILE cannot be read"),
        ("SSL_CERT_FILE", "", "root certificate"),
    ],
)
async def test_a_bad_setting_is_named(proxy, monkeypatch, name, value, named):
    monkeypatch.setenv(name, value)
    with pytest.raises(Unavailable) as raised:
        await oauth.refresh({}, "")
    words = raised.value.message + raised.value.hint
    assert named in words and "hunter2" not in words


async def test_a_proxy_that_is_gone_is_named(proxy):
    proxy.shutdown()
    proxy.server_close()
    with pytest.raises(Unavailable) as raised:
        await oauth.refresh({}, "")
    assert proxy.place in raised.value.hint
