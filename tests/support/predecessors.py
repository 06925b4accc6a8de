"""Serving another product's tool set, holding it to its contract, and laying out its files."""

import json
import ssl
import threading
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from mcp import Client
from typer.testing import CliRunner

from mailward.app import Options
from mailward.cli.app import app
from mailward.cli.dropins import launch
from mailward.errors import MailwardError
from mailward.server.lifecycle import running
from support.harness import Assistant
from support.practice_imap import PracticeImap

_LIMITS = {"min": "minimum", "max": "maximum"} | {
    name: name for name in ("minItems", "maxItems", "minLength")
}


class Guest(Assistant):
    """An assistant that knows another product's results: JSON text, or a sentence on failure."""

    def __getattr__(self, tool):
        async def succeed(**arguments):
            result = await self.call(tool, **arguments)
            assert not result.is_error, result.content[0].text
            value = json.loads(result.content[0].text)
            assert result.structured_content in (value, {"result": value})
            return value

        return succeed

    async def refused(self, tool, /, **arguments):
        result = await self.call(tool, **arguments)
        assert result.is_error and result.structured_content is None, result.content[0].text
        assert "internal error" not in result.content[0].text
        return result.content[0].text


@asynccontextmanager
async def serving(name, home, accounts=(), **flags):
    launched = launch(name, home, Options(accounts, overrides=flags))
    async with running(*launched) as server, Client(server) as client:
        yield Guest(client)


def contract(shared, product):
    return json.loads((shared / "compat" / "tools.json").read_text())[product]


def check_schema(schema, arguments):
    assert set(schema["properties"]) == set(arguments)
    assert set(schema.get("required", ())) == {k for k, v in arguments.items() if v["required"]}
    for name, wanted in arguments.items():
        listed, limits = schema["properties"][name], wanted["limits"] or {}
        kind = listed["items"]["type"] + "[]" if listed["type"] == "array" else listed["type"]
        assert kind == wanted["type"].removesuffix("|null"), name
        assert listed.get("default") == wanted["default"], name
        refusing = {} if limits.get("outOfRange") == "clamped" else limits
        assert {key: listed.get(ours) for key, ours in _LIMITS.items()} == {
            key: refusing.get(key) for key in _LIMITS
        }, name
        assert (listed.get("format") == "uuid") == (limits.get("format") == "uuid"), name
        if "fields" in wanted:
            check_schema(listed["items"], wanted["fields"])


def fields_of(value, path=""):
    """Every field of a result, spelt as the contract's `returns` spells it."""
    if isinstance(value, list):
        return {field for each in value for field in fields_of(each, f"{path}[]")}
    if not isinstance(value, dict):
        return set()
    paths = {f"{path}.{key}".lstrip("."): each for key, each in value.items()}
    return {*paths, *(field for each in paths for field in fields_of(paths[each], each))}


def leave(name, document):
    """A file in the user's profile, as another product wrote it."""
    file = Path.home() / name
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(document if isinstance(document, bytes) else json.dumps(document).encode())
    return file


def command(*arguments, expect=0):
    """A command in this process, with no terminal. Returns all that it printed, on one line."""
    result = CliRunner().invoke(app, list(map(str, arguments)))
    printed = result.output
    if isinstance(error := result.exception, MailwardError):
        printed += f"{error.message} {error.hint}"
    elif error and not isinstance(error, SystemExit):
        raise error
    assert result.exit_code == expect, printed
    return " ".join(printed.split())


@pytest.fixture
def vendor(google):
    """Stands in, on loopback, for the address that hands out safe-gmail's shared client."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(server.body)

        def log_message(self, *_):
            pass

    client = {"clientId": google.oauth.client_id, "clientSecret": google.oauth.client_secret}
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/client"
        server.requests, server.status = [], 200
        server.body = json.dumps(client | {"scopes": ["https://mail.google.com/"]}).encode()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class _TlsImap(PracticeImap):
    def converse(self, connection):
        with suppress(OSError), self.context.wrap_socket(connection, server_side=True) as secured:
            super().converse(secured)


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    """PEM text with its key, for localhost, and trusted by this test's processes."""
    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    name = x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    public = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "trusted.pem").write_bytes(public)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "trusted.pem"))
    (tmp_path / "server.pem").write_bytes(public + secret)
    return tmp_path / "server.pem"


@pytest.fixture
def face(box, certificate):
    """`box` over IMAP with TLS. `face.variables` is what gmail-reader's users set."""
    box.label("Leads")
    server = _TlsImap(box)
    server.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.context.load_cert_chain(certificate)
    with server:
        server.variables = {
            "GMAIL_ADDRESS": box.address,
            "GMAIL_APP_PASSWORD": "abcd efgh ijkl mnop",
            "GMAIL_LABEL": "Leads",
            "IMAP_HOST": "localhost",
            "IMAP_PORT": str(server.port),
        }
        yield server
