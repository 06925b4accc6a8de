"""One account's HTTP traffic: each request goes out once, and never more than 20 at a time.

Reads that start together travel as one batch. Exchanges run in tasks of their own, so a caller
that is cancelled takes nobody else's answer with it.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mailward.auth.google import endpoints, http_client
from mailward.auth.tokens import TokenSource
from mailward.errors import Unavailable
from mailward.providers.gmail_api.batch import Answer, pack, unpack
from mailward.providers.gmail_api.methods import Request
from mailward.providers.google.errors import SLOWEST_UPLOAD, NoAnswer, network_errors

if TYPE_CHECKING:
    import httpx2

MAX_IN_FLIGHT = 20
_QUIET_TICKS = 4  # each level of asyncio.gather starts its calls one turn of the loop later
_MAX_TICKS = 40
_CONNECT_SECONDS = 8
_NO_SUCH_ENDPOINT = (404, 405, 501)
_ABOUT_THE_ACCOUNT = (401, 403, 408, 429)  # single calls would fare no better

# httpx2 logs each URL, and ours hold what the model searched for.
logging.getLogger("httpx2").addFilter(lambda record: "/gmail/v1/" not in record.getMessage())


@dataclass(frozen=True, slots=True)
class _Waiting:
    request: Request
    fresh_connection: bool
    outcome: "asyncio.Future[tuple[Answer | Exception, str]]"

    def settle(self, answer: Answer | Exception, token: str = "") -> None:
        if not self.outcome.done():
            self.outcome.set_result((answer, token))


class Transport:
    def __init__(self, tokens: TokenSource, timeout: float) -> None:
        self._tokens = tokens
        self._timeout = timeout
        self._origin = endpoints().api
        self._clients: dict[bool, httpx2.AsyncClient] = {}
        self._reads: deque[_Waiting] = deque()
        self._writes: deque[_Waiting] = deque()
        self._free = MAX_IN_FLIGHT
        self._gathering = False
        self._batches_work = True
        self._tasks: set[asyncio.Task[None]] = set()

    async def exchange(self, request: Request, fresh_connection: bool) -> tuple[Answer, str]:
        """Return Gmail's answer, and the access token that went with the request."""
        waiting = _Waiting(request, fresh_connection, asyncio.get_running_loop().create_future())
        (self._reads if request.verb == "GET" else self._writes).append(waiting)
        self._wake()
        answer, token = await waiting.outcome
        if isinstance(answer, Exception):
            raise answer
        return answer, token

    async def close(self) -> None:
        for queue in (self._reads, self._writes):
            while queue:
                queue.popleft().settle(Unavailable("Mailward is shutting down.", "Try again."))
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._gathering = False
        while self._clients:
            await self._clients.popitem()[1].aclose()

    def _start(self, work: Coroutine[None, None, None]) -> "asyncio.Task[None]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _wake(self) -> None:
        if self._free and (self._reads or self._writes) and not self._gathering:
            self._gathering = True
            self._start(self._dispatch())

    async def _dispatch(self) -> None:
        quiet = 0
        for _ in range(_MAX_TICKS):
            queued = len(self._reads)
            await asyncio.sleep(0)
            quiet = quiet + 1 if len(self._reads) == queued else 0
            if quiet == _QUIET_TICKS:
                break
        self._gathering = False
        for write in self._admit(self._writes):
            self._launch([write])
        if reads := self._admit(self._reads):
            self._launch(reads)

    def _admit(self, queue: deque[_Waiting]) -> list[_Waiting]:
        admitted = []
        while queue and self._free:
            waiting = queue.popleft()
            if not waiting.outcome.done():
                admitted.append(waiting)
                self._free -= 1
        return admitted

    def _launch(self, group: Sequence[_Waiting]) -> None:
        def finish(task: "asyncio.Task[None]") -> None:
            error = None if task.cancelled() else task.exception()
            for waiting in group:
                waiting.settle(error if isinstance(error, Exception) else NoAnswer())
            self._free += len(group)
            self._wake()

        self._start(self._carry(group)).add_done_callback(finish)

    async def _carry(self, group: Sequence[_Waiting]) -> None:
        token = await self._tokens.access_token()
        if len(group) > 1 and self._batches_work and await self._carry_batch(group, token):
            return
        await asyncio.gather(*(self._carry_one(waiting, token) for waiting in group))

    async def _carry_one(self, waiting: _Waiting, token: str) -> None:
        if not waiting.outcome.done():
            try:
                response = await self._http(waiting.request, token, waiting.fresh_connection)
                waiting.settle(_answer(response), token)
            except Unavailable as error:
                waiting.settle(error)

    async def _carry_batch(self, group: Sequence[_Waiting], token: str) -> bool:
        """Send reads as one batch. False if it was not understood, so that they must go singly."""
        response = await self._http(pack([waiting.request for waiting in group]), token)
        if response.status_code in _NO_SUCH_ENDPOINT:
            self._batches_work = False
            return False
        if response.status_code in _ABOUT_THE_ACCOUNT or response.status_code >= 499:
            answers = dict.fromkeys(range(len(group)), _answer(response))
        else:
            answers = unpack(response.headers.get("content-type", ""), response.content, len(group))
        for position, answer in answers.items():
            if position < len(group):
                group[position].settle(answer, token)
        return bool(answers)

    async def _http(
        self, request: Request, token: str, fresh_connection: bool = False
    ) -> "httpx2.Response":
        import httpx2

        headers = {"Authorization": f"Bearer {token}"}
        if request.content_type:
            headers["Content-Type"] = request.content_type
        with network_errors():
            return await self._client(fresh_connection).request(
                request.verb,
                self._origin + request.target,
                content=request.content or None,
                headers=headers,
                timeout=httpx2.Timeout(
                    self._timeout,
                    connect=min(self._timeout, _CONNECT_SECONDS),
                    write=self._timeout + len(request.content) / SLOWEST_UPLOAD,
                ),
            )

    def _client(self, fresh_connections: bool) -> "httpx2.AsyncClient":
        if fresh_connections not in self._clients:
            client = self._clients[fresh_connections] = http_client(self._timeout)
            if fresh_connections:
                # A kept connection that has died unnoticed would make a send `unknown` for nothing.
                client.headers["Connection"] = "close"
        return self._clients[fresh_connections]


def _answer(response: "httpx2.Response") -> Answer:
    return Answer(response.status_code, response.content, response.headers.get("retry-after", ""))
