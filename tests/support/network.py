"""A private certificate authority, and a proxy that leads every name to one loopback port."""

import base64
import datetime
import ipaddress
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOST = "mail.test"  # a reserved name, which only the proxy can reach


def certificate(folder):
    """The files of a self-signed certificate for HOST and loopback, and of its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, HOST)])
    hosts = [
        *map(x509.DNSName, (HOST, "localhost")),
        x509.IPAddress(ipaddress.ip_address("127.0.0.1")),
    ]
    day = datetime.timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (folder / "cert.pem").write_bytes(signed.public_bytes(pem))
    (folder / "key.pem").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
    return folder / "cert.pem", folder / "key.pem"


def server_context(files):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*files)
    return context


@contextmanager
def serving(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def proxy_to(port):
    """Speaks SOCKS 5 and HTTP CONNECT. `asked` lists (protocol, host, credentials)."""
    with serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Proxy)) as server:
        server.target, server.asked = port, []
        server.place = f"127.0.0.1:{server.server_address[1]}"
        yield server


class _Proxy(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.asked.append(self._socks() if self.rfile.read(1) == b"\5" else self._http())
        near = self.request
        with socket.create_connection(("127.0.0.1", self.server.target)) as far, suppress(OSError):
            while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                (far if ready is near else near).sendall(data)

    def _counted(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def _socks(self):
        credentials, method = b"", 2 if 2 in self._counted() else 0
        self.wfile.write(bytes([5, method]))
        if method:
            self.rfile.read(1)
            credentials = self._counted() + b":" + self._counted()
            self.wfile.write(b"\1\0")
        assert self.rfile.read(4)[3] == 3, "the name must be left for the proxy to resolve"
        host, _port = self._counted(), self.rfile.read(2)
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        return "socks", host.decode(), credentials.decode()

    def _http(self):
        host, credentials = self.rfile.readline().split()[1].partition(b":")[0], b""
        while line := self.rfile.readline().strip():
            if line.lower().startswith(b"proxy-authorization"):
                credentials = base64.b64decode(line.split()[-1])
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return "http", host.decode(), credentials.decode()
