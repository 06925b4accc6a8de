"""An HTTP transport that takes each host's proxy from `network.proxy_for`."""

import httpx2
from socksio import SOCKSError

from mailward.auth.network import proxy_for, tls_context


class ProxyAwareTransport(httpx2.AsyncBaseTransport):
    """httpx's own reading of the environment fails on a proxy that it would not even use."""

    def __init__(self) -> None:
        self._transports: dict[tuple[str, str], httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        origin = request.url.scheme, request.url.host
        if origin not in self._transports:
            self._transports[origin] = httpx2.AsyncHTTPTransport(
                verify=tls_context(), proxy=proxy_for(*origin)
            )
        try:
            return await self._transports[origin].handle_async_request(request)
        except SOCKSError as error:
            raise httpx2.ProxyError("The proxy does not speak SOCKS 5.") from error

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()
