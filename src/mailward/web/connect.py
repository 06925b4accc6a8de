"""The guided sign-in page: one form, Google's consent, a first read, and the result."""

import asyncio
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Any, Self

from starlette.requests import Request
from starlette.responses import Response

from mailward.admin import guidance
from mailward.admin.choices import Choices
from mailward.admin.connect import Connected, ImapServer, connect_imap, connect_oauth
from mailward.admin.verify import Unanswered
from mailward.auth.client import Callback, OAuthClient, SavedClient
from mailward.auth.consent import Consent
from mailward.errors import Invalid, MailwardError
from mailward.home import Home
from mailward.policy.capabilities import IN_PLAIN_WORDS
from mailward.providers.protocol import Question
from mailward.web.connect_form import Answers
from mailward.web.connect_redirect import awaiting_consent
from mailward.web.loopback import Loopback

_ANSWER_SECONDS = 600


@dataclass(frozen=True)
class _Open:
    """One of Google's questions, waiting for the owner."""

    number: int
    question: Question
    choice: asyncio.Future[str]


class ConnectPage:
    """Serves while entered. A failure returns the owner to the form; only success ends it."""

    def __init__(
        self, home: Home, flags: Choices, imap: ImapServer, callback: Callback | None = None
    ) -> None:
        self._home = home
        self._flags = flags
        self._imap = imap
        self._callback = callback
        self._clients = SavedClient(home)
        self._answers = Answers.at_first(home, flags)
        self._error: MailwardError | None = None
        self._listening = AsyncExitStack()
        self._work: asyncio.Task[None] | None = None
        self._open: _Open | None = None
        self._asked = 0
        self._news = asyncio.Event()
        self._connected: asyncio.Future[Connected] = asyncio.Future()
        self._result_shown = asyncio.Event()
        self.site = Loopback()
        self.site.get("/", self._show)
        self.site.post("/", self._submit)
        self.site.post("/answer/{number:int}", self._answer)

    async def __aenter__(self) -> Self:
        await self.site.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._work:
            self._work.cancel()
        await asyncio.gather(self._listening.aclose(), self.site.stop())

    async def connected(self) -> Connected:
        connected = await self._connected
        with suppress(TimeoutError):
            await asyncio.wait_for(self._result_shown.wait(), 3)
            await asyncio.sleep(0.7)  # the browser still has the page's styles to fetch
        return connected

    async def _show(self, request: Request) -> Response:
        if self._work and not self._open:
            self._news.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), 2)
        if self._connected.done():
            self._result_shown.set()
            return self._render(request, "connect_done.html", connected=self._connected.result())
        if self._open:
            return self._render(request, "connect_question.html", open=self._open)
        if self._work:
            return self._render(request, "connect_wait.html", onward=self.site.url("/"), away=False)
        error, self._error = self._error, None
        try:
            saved = self._clients.load()
        except Invalid as damaged:
            saved, error = None, error or damaged
        return self._render(
            request,
            "connect.html",
            answers=self._answers,
            saved=saved,
            error=error,
            fence=Answers.at_first(self._home, self._flags).label,
            where=self._flags.where,
        )

    async def _submit(self, request: Request) -> Response:
        if self._work or self._connected.done():
            return self.site.redirect("/")
        form = await request.form()
        self._answers = answers = Answers.posted(form)
        try:
            if form.get("do") == "delete":
                self._clients.delete()
                return self.site.redirect("/#client")
            if answers.via == "imap":
                choices = answers.over(self._home, self._flags)
                password = str(form.get("password", ""))
                self._start(connect_imap(self._home, choices, self._imap, password))
                return self.site.redirect("/")
            if given := await answers.client(form):
                self._clients.save(given)
                self._answers = Answers(answers.via, answers.allow, answers.label, answers.address)
            if not (client := self._clients.load()):
                raise Invalid("There is no OAuth client yet.", "Choose or paste one in step 2.")
            if form.get("do") == "save":
                return self.site.redirect("/#client")
            consent = await self._listen(client, answers.over(self._home, self._flags))
        except MailwardError as error:
            self._error = error
            return self.site.redirect("/")
        # Not a redirect: browsers hold every hop after a form to the policy's form-action.
        return self._render(request, "connect_wait.html", onward=consent.url, away=True)

    async def _listen(self, client: OAuthClient, choices: Choices) -> Consent:
        async def on_answer(consent: Consent, answer: dict[str, str]) -> str:
            try:
                login = await consent.redeem(answer)
            except MailwardError as error:
                self._error = error
                return self.site.url("/")
            self._start(connect_oauth(self._home, choices, login, self._ask))
            return self.site.link("/")  # consent may have been given in another browser profile

        await self._listening.aclose()
        scopes = choices.scopes_to_request(self._home)
        return await self._listening.enter_async_context(
            awaiting_consent(client, scopes, on_answer, choices.address, self._callback)
        )

    def _start(self, connecting: Coroutine[Any, Any, Connected]) -> None:
        async def work() -> None:
            try:
                self._connected.set_result(await connecting)
            except MailwardError as error:
                self._error = error
            except Exception as fault:
                self._connected.set_exception(fault)
            finally:
                self._work = None
                self._news.set()

        self._work = asyncio.create_task(work())

    async def _ask(self, question: Question) -> str:
        self._asked += 1
        self._open = _Open(self._asked, question, asyncio.Future())
        self._news.set()
        try:
            return await asyncio.wait_for(self._open.choice, _ANSWER_SECONDS)
        except TimeoutError:
            raise Unanswered from None
        finally:
            self._open = None

    async def _answer(self, request: Request) -> Response:
        choice = (await request.form()).get("choice")
        if (waiting := self._open) and waiting.number == request.path_params["number"]:
            self._open = None
            if isinstance(choice, str) and choice in dict(waiting.question.choices):
                waiting.choice.set_result(choice)
            else:
                waiting.choice.set_exception(Unanswered())
        return self.site.redirect("/")

    def _render(self, request: Request, template: str, **values: object) -> Response:
        return self.site.render(
            request, template, 200, guidance=guidance, plain_words=IN_PLAIN_WORDS, **values
        )
