"""Proxies and trusted certificates, for every connection that Mailward makes."""

import ipaddress
import os
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from mailward.errors import Unavailable

if TYPE_CHECKING:
    import socket
    import ssl

_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_PROXY_VARIABLES = ("HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
VARIABLES = (*_CERTIFICATE_VARIABLES, *_PROXY_VARIABLES, *map(str.lower, _PROXY_VARIABLES))
CERTIFICATE_HINT = (
    "If your network inspects TLS, add its root certificate to the system's, or name a PEM file"
    " that holds it in SSL_CERT_FILE."
)
# GNOME writes socks://. Names are always resolved by the proxy, which socks5h:// asks for.
_SCHEMES = {"http": "http", "https": "https"} | dict.fromkeys(
    ("socks", "socks5", "socks5h"), "socks5"
)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def proxy_for(scheme: str, host: str) -> str | None:
    """Return the proxy that the environment or the system names for a host, as curl would.

    Never for this machine: a proxy would carry what is meant for it away, in the clear.
    """
    if is_loopback(host):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    kind = scheme if proxies.get(scheme) else "all"
    if not (given := proxies.get(kind, "").strip()) or proxy_bypass(host):
        return None
    try:
        url = urlsplit(given if "://" in given else f"http://{given}")
        if url.hostname and url.port != 0:
            port = ":1080" if url.port is None and url.scheme.startswith("socks") else ""
            return f"{_SCHEMES[url.scheme]}://{url.netloc}{port}"
    except (ValueError, KeyError):
        pass
    raise Unavailable(  # without the value, which may hold a password
        f"The proxy in {kind.upper()}_PROXY, or in the system's settings, cannot be used.",
        "Give it as http://HOST:PORT or socks5://HOST:PORT, or unset it.",
    )


def proxy_hint(scheme: str, host: str) -> str:
    """Return what to check after a failed connection, if it went through a proxy."""
    if not (proxy := proxy_for(scheme, host)):
        return ""
    place = urlsplit(proxy).netloc.rpartition("@")[2]
    return f"Check the proxy at {place} and its password; the environment or the system names it."


def tls_context() -> "ssl.SSLContext":
    """Return a context that trusts the system's certificates, or SSL_CERT_FILE or _DIR's."""
    return _tls_context(*map(os.environ.get, _CERTIFICATE_VARIABLES))


@cache  # loading the root certificates is most of the cost of a client
def _tls_context(*variables: str | None) -> "ssl.SSLContext":
    import httpx2

    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        raise Unavailable(
            f"The certificates in SSL_CERT_FILE cannot be read ({type(error).__name__}).",
            "Name a PEM file of root certificates there, or unset it.",
        ) from None


def connect(scheme: str, host: str, port: int, timeout: float) -> "socket.socket":
    """Open a blocking TCP connection, through the proxy if there is one. Raises `OSError`."""
    import socket

    if not (proxy := proxy_for(scheme, host)):
        return socket.create_connection((host, port), timeout)
    from python_socks.sync import Proxy

    options = {"rdns": True} if proxy.startswith("socks") else {}
    try:
        connection: socket.socket = Proxy.from_url(proxy, **options).connect(host, port, timeout)
    except OSError:
        raise
    except Exception as error:  # the library's errors have no common base
        raise ConnectionError("the proxy gave no connection") from error
    return connection
