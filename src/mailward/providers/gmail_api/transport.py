"""One account's HTTP traffic: each request goes out once, and never more than 20 at a time.

Reads that start together travel as one batch. Exchanges run in tasks of their own, so a caller
that is cancelled takes nobody else's answer with it.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING

from mailward.auth.google import endpoints, http_client
from mailward.auth.tokens import TokenSource
from mailward.providers.gmail_api.batch import Answer, pack, unpack
from mailward.providers.gmail_api.methods import Request

if TYPE_CHECKING:
    import httpx2

MAX_IN_FLIGHT = 20
_QUIET_TICKS = 4  # each level of asyncio.gather starts its calls one turn of the loop later
_MAX_TICKS = 40
_CONNECT_SECONDS = 8
_SLOWEST_UPLOAD = 100_000  # bytes a second
_NO_SUCH_ENDPOINT = (404, 405, 501)
_ABOUT_THE_ACCOUNT = (401, 403, 408, 429)  # single calls would fare no better

# httpx2 logs each URL, and ours hold what the model searched for.
logging.getLogger("httpx2").addFilter(lambda record: "/gmail/v1/" not in record.getMessage())


class Silence(Enum):
    NEVER_CONNECTED = auto()
    NO_ANSWER = auto()


@dataclass(frozen=True, slots=True)
class Outcome:
    answer: Answer | Silence
    token: str = field(default="", repr=False)  # the access token that went with the request


@dataclass(frozen=True, slots=True)
class _Waiting:
    request: Request
    fresh_connection: bool
    outcome: "asyncio.Future[Outcome]"

    def settle(self, answer: Answer | Silence, token: str = "") -> None:
        if not self.outcome.done():
            self.outcome.set_result(Outcome(answer, token))


class Wire:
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

    async def exchange(self, request: Request, fresh_connection: bool = False) -> Outcome:
        """Raises only what the token source raises, and then nothing has left."""
        waiting = _Waiting(request, fresh_connection, asyncio.get_running_loop().create_future())
        (self._reads if request.verb == "GET" else self._writes).append(waiting)
        self._wake()
        return await waiting.outcome

    async def close(self) -> None:
        for queue in (self._reads, self._writes):
            while queue:
                queue.popleft().settle(Silence.NEVER_CONNECTED)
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
                if error and not waiting.outcome.done():
                    waiting.outcome.set_exception(error)
                waiting.settle(Silence.NO_ANSWER)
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
            response = await self._http(waiting.request, token, waiting.fresh_connection)
            waiting.settle(_answer(response), token)

    async def _carry_batch(self, group: Sequence[_Waiting], token: str) -> bool:
        """False when the batch itself was not understood, so that its parts have to go singly."""
        response = await self._http(pack([waiting.request for waiting in group]), token)
        if not isinstance(response, Silence) and response.status_code in _NO_SUCH_ENDPOINT:
            self._batches_work = False
            return False
        if (
            isinstance(response, Silence)
            or response.status_code in _ABOUT_THE_ACCOUNT
            or response.status_code >= 499
        ):
            for waiting in group:
                waiting.settle(_answer(response), token)
            return True
        answers = unpack(response.headers.get("content-type", ""), response.content, len(group))
        if not answers:
            return False
        for position, waiting in enumerate(group):
            waiting.settle(answers.get(position, Silence.NO_ANSWER), token)
        return True

    async def _http(
        self, request: Request, token: str, fresh_connection: bool = False
    ) -> "httpx2.Response | Silence":
        import httpx2

        headers = {"Authorization": f"Bearer {token}"}
        if request.content_type:
            headers["Content-Type"] = request.content_type
        try:
            return await self._client(fresh_connection).request(
                request.verb,
                self._origin + request.target,
                content=request.content or None,
                headers=headers,
                timeout=httpx2.Timeout(
                    self._timeout,
                    connect=min(self._timeout, _CONNECT_SECONDS),
                    write=self._timeout + len(request.content) / _SLOWEST_UPLOAD,
                ),
            )
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError):
            return Silence.NEVER_CONNECTED
        except (httpx2.RequestError, OSError):
            return Silence.NO_ANSWER

    def _client(self, fresh_connections: bool) -> "httpx2.AsyncClient":
        if fresh_connections not in self._clients:
            client = self._clients[fresh_connections] = http_client(self._timeout)
            if fresh_connections:
                # A kept connection that has died unnoticed would make a send `unknown` for nothing.
                client.headers["Connection"] = "close"
        return self._clients[fresh_connections]


def _answer(response: "httpx2.Response | Silence") -> Answer | Silence:
    if isinstance(response, Silence):
        return response
    return Answer(response.status_code, response.content, response.headers.get("retry-after", ""))
