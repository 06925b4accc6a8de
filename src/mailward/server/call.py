"""One tool call: its way to the accounts, to the client, and to the owner."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.types.version import is_version_at_least

from mailward.errors import Invalid, NotAllowed
from mailward.jobs.context import Announce
from mailward.jobs.prompts import client_dialog
from mailward.jobs.records import Job, Phase
from mailward.server.dialog import APPROVE_SCHEMA, decision_in, dialog_text
from mailward.services.account import AccountServices
from mailward.services.open_account import engine_of
from mailward.services.router import AccountRouter

_LEAST_DIALOG_SECONDS = 2
_ANSWER = "approve"


class InputRequired(Exception):
    """Under the 2026 revision a question ends the call, which the client then repeats."""

    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


@dataclass
class Call:
    router: AccountRouter
    announce: Announce
    context: ServerRequestContext[Any]
    params: types.CallToolRequestParams
    job: Job | None = None  # the one that this call was about, for the log
    saved_from: list[str] = field(default_factory=list)  # ids of messages, for the log
    _started: float = field(default_factory=time.monotonic)
    _announced: bool = False
    _progress: int = -1
    _may_put_question: bool = True
    _question: InputRequired | None = None

    @property
    def services(self) -> AccountServices:
        """The only account, for a tool set that knows no others."""
        served = self.router.chosen()
        if len(served) > 1:
            raise Invalid(
                "Several accounts are connected, and these tools work in one.",
                "The owner must add --account to the server's command.",
            )
        return served[0]

    async def await_outcome(self, services: AccountServices, job: Job) -> Job:
        """Put a waiting job before the owner, and wait a while for it to end."""
        self.job = job
        approval, engine = services.rules().approval, engine_of(services)
        if "client" in approval.channels and self._has_dialog:
            if services.asks:  # the provider may yet send running work back to the owner
                job = await engine.wait(job, 0, self._report_progress, self._started)
            if job.phase is Phase.WAITING:
                job = await self._ask_client(services, job, approval.wait_seconds)
        self.job = job = await engine.wait(job, approval.wait_seconds, self._watch, self._started)
        engine.raise_problem(job)
        return job

    @contextmanager
    def putting_questions(self) -> Iterator[None]:
        """Offer the client's dialog for a question that the provider raises in this block."""
        token = client_dialog.set(self._put_question)
        try:
            yield
        finally:
            self._may_put_question = False  # a task can outlive the call
            client_dialog.reset(token)

    async def _put_question(self, job: Job) -> Job:
        """Ask once in a call: its other requests may raise the question too, side by side."""
        if self._question:
            raise self._question
        services = next((each for each in self.router.served if each.address == job.account), None)
        if not (services and self._may_put_question and self._has_dialog):
            return job
        approval = services.rules().approval
        if job.phase is not Phase.WAITING or "client" not in approval.channels:
            return job
        self._may_put_question = False
        try:
            return await self._ask_client(services, job, approval.wait_seconds)
        except InputRequired as question:
            self._question = question
            raise
        finally:
            self.params.request_state = None  # so that an approval later in this call is asked for

    async def _watch(self, job: Job) -> None:
        if job.phase is Phase.WAITING and not self._announced:
            self._announced = True
            await self.announce(job)
        await self._report_progress(job)

    async def _report_progress(self, job: Job) -> None:
        done, total = job.progress
        if job.phase is not Phase.WAITING and total > 1 and done > self._progress:
            self._progress = done
            await self.context.session.report_progress(done, total)

    @property
    def _has_dialog(self) -> bool:
        capabilities = self.context.session.client_capabilities
        elicitation = capabilities.elicitation if capabilities else None
        return elicitation is not None and (elicitation.form is not None or elicitation.url is None)

    async def _ask_client(self, services: AccountServices, job: Job, seconds: float) -> Job:
        engine = engine_of(services)
        if self.params.request_state is not None:
            answer = (self.params.input_responses or {}).get(_ANSWER)
            return engine.answer(job, self.params.request_state, decision_in(answer))
        review = await engine.review(job)
        if (message := dialog_text(services, review)) is None:
            if set(services.rules().approval.channels) == {"client"}:
                raise NotAllowed(
                    "The dialog cannot show this whole, and the owner approves in no other way.",
                    "Nothing was done. Send less at a time, or save it as a draft for the owner.",
                )
            return job
        nonce = engine.issue_nonce(job, review.seen)
        if is_version_at_least(self.context.protocol_version, "2026-07-28"):
            form = types.ElicitRequestFormParams(message=message, requested_schema=APPROVE_SCHEMA)
            requests: dict[str, Any] = {_ANSWER: types.ElicitRequest(params=form)}
            raise InputRequired(
                types.InputRequiredResult(input_requests=requests, request_state=nonce)
            )
        # The dialog may never appear, and the owner may answer elsewhere meanwhile.
        asking = asyncio.create_task(self._elicit(message))
        elsewhere = asyncio.create_task(engine.wait(job, max(seconds, _LEAST_DIALOG_SECONDS)))
        try:
            await asyncio.wait([asking, elsewhere], return_when=asyncio.FIRST_COMPLETED)
            return engine.answer(job, nonce, asking.result() if asking.done() else None)
        finally:
            asking.cancel()
            elsewhere.cancel()

    async def _elicit(self, message: str) -> bool | None:
        with suppress(MCPError, ValueError):
            session, request_id = self.context.session, self.context.request_id
            return decision_in(await session.elicit_form(message, APPROVE_SCHEMA, request_id))
        return None
