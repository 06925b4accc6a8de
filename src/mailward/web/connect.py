"""The guided sign-in page: one form, Google's consent, a first read, and the result."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from mailward.admin import guidance
from mailward.admin.choices import Choices
from mailward.admin.connect import (
    Connected,
    ImapServer,
    SignInAgain,
    client_for,
    connect_imap,
    connect_oauth,
    where_to_keep,
)
from mailward.admin.verify import Unanswered
from mailward.auth.accounts import Accounts
from mailward.auth.client import Callback, OAuthClient, SavedClient
from mailward.auth.consent import Consent
from mailward.auth.tokens import off_loop
from mailward.config import SettingsSource
from mailward.errors import Invalid, MailwardError
from mailward.home import Home
from mailward.policy.capabilities import IN_PLAIN_WORDS
from mailward.providers.protocol import Question
from mailward.web.connect_form import Answers
from mailward.web.consent_redirect import awaiting_consent
from mailward.web.loopback import Loopback

PATH = "/accounts/connect"
_ANSWER_SECONDS = 600
_AWAY_SECONDS = 35 * 60  # the site stays up while the owner is in Google's console


@dataclass(frozen=True)
class _Open:
    """One of Google's questions, waiting for the owner."""

    number: int
    question: Question
    choice: asyncio.Future[str]


class ConnectPage:
    """Adds an account, or signs one in again. A failure returns the owner to the form.

    `flags` are those of `mailward connect`, which ends with the first success. The console has
    none. `client_given` says that the saved OAuth client was chosen for this sign-in.
    `stays_open` says that the command goes on to serve the console after that success.
    """

    def __init__(
        self,
        site: Loopback,
        home: Home,
        flags: Choices | None = None,
        imap: ImapServer | None = None,
        callback: Callback | None = None,
        client_given: bool = False,
        stays_open: bool = False,
    ) -> None:
        self._stays_open = stays_open
        self._site = site
        self._home = home
        self._command = flags
        self._flags = flags or Choices("keychain")
        self._imap = imap or ImapServer()
        self._callback = callback
        self._client_given = client_given
        self._clients = SavedClient(home)
        self._answers = Answers.at_first(home, self._flags)
        self._error: MailwardError | None = None
        self._listening = AsyncExitStack()
        self._work: asyncio.Task[None] | None = None
        self._open: _Open | None = None
        self._asked = 0
        self._news = asyncio.Event()
        self._connected: asyncio.Future[Connected] = asyncio.Future()
        self._result_shown = asyncio.Event()
        site.get(PATH, self._show)
        site.post(PATH, self._submit)
        site.post(f"{PATH}/start", self._begin)
        site.post("/answer/{number:int}", self._answer)

    async def close(self) -> None:
        if self._work:
            self._work.cancel()
        await self._listening.aclose()

    async def connected(self) -> Connected:
        connected = await self._connected
        with suppress(TimeoutError):
            await asyncio.wait_for(self._result_shown.wait(), 3)
            await asyncio.sleep(0.7)  # the browser still has the page's styles to fetch
        return connected

    async def _begin(self, request: Request) -> Response:
        if self._stays_open and self._connected.done():  # the flags have served their purpose
            self._command, self._client_given = None, False
        if not (self._work or (self._command and self._connected.done())):
            self._turn_to(str((await request.form()).get("address", "")))
            if self._connected.done():
                self._connected = asyncio.Future()
        return self._site.redirect(PATH)

    def _turn_to(self, address: str) -> None:
        """Start again with this account, or a new one. Flags hold only for the one they named."""
        command = self._command or Choices(self._flags.where)
        meant = address == command.address or not (address or self._is_connected(command.address))
        self._flags = command if meant else Choices(command.where, address=address)
        self._client_given &= meant
        self._answers = Answers.at_first(self._home, self._flags)

    def _is_connected(self, address: str) -> bool:
        return Accounts(self._home).find(address) is not None

    async def _client(self) -> OAuthClient | None:
        own = None if self._client_given else Accounts(self._home).find(self._answers.again)
        return await client_for(self._home, own)

    async def _show(self, request: Request) -> Response:
        self._site.last_seen = time.monotonic() + _AWAY_SECONDS
        if self._work and not self._open:
            self._news.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), 2)
        if self._connected.done():
            self._result_shown.set()
            result, stays = self._connected.result(), self._stays_open
            return self._render(request, "connect_done.html", connected=result, stays_open=stays)
        if self._open:
            return self._render(request, "connect_question.html", open=self._open)
        if self._work:
            return self._render(
                request, "connect_wait.html", onward=self._site.url(PATH), away=False
            )
        if not self._command:
            where = await off_loop(lambda: where_to_keep(self._home, self._flags.address))
            self._flags = replace(self._flags, where=where)
        error, self._error = self._error, None
        try:
            client = await self._client()
        except MailwardError as damaged:
            client, error = None, error or damaged
        return self._render(
            request,
            "connect.html",
            answers=self._answers,
            flags=self._flags,
            settings=self._flags.settings(self._home),
            denied=SettingsSource(self._home.config).current().deny,
            accounts=Accounts(self._home).list(),
            saved=client,
            error=error,
            retry=isinstance(error, SignInAgain),
        )

    async def _submit(self, request: Request) -> Response:
        if self._work or self._connected.done():
            return self._site.redirect(PATH)
        form = await request.form()
        answers = Answers.posted(form)
        if answers.again != self._answers.again:  # the form is from before Back, or another tab
            self._turn_to(answers.again)
        self._answers = answers = replace(answers, again=self._answers.again)
        try:
            if form.get("do") == "delete":
                self._clients.delete()
                return self._site.redirect(f"{PATH}#client")
            if answers.via == "imap":
                choices, password = answers.over(self._flags), str(form.get("password", ""))
                flagged = self._command and self._command.address == self._flags.address
                server = self._imap if flagged else ImapServer()
                self._start(connect_imap(self._home, choices, server, password))
                return self._site.redirect(PATH)
            if given := await answers.client(form):
                self._clients.save(given)
                self._client_given = True
                self._answers = replace(answers, client_id="", client_secret="", redirect="")
            if not (client := await self._client()):
                raise Invalid("There is no OAuth client yet.", "Choose or paste one below.")
            if form.get("do") == "save":
                return self._site.redirect(f"{PATH}#client")
            consent = await self._listen(client, answers.over(self._flags))
        except MailwardError as error:
            self._error = error
            return self._site.redirect(PATH)
        # Not a redirect: browsers hold every hop after a form to the policy's form-action.
        return self._render(request, "connect_wait.html", onward=consent.url, away=True)

    async def _listen(self, client: OAuthClient, choices: Choices) -> Consent:
        async def on_answer(consent: Consent, answer: dict[str, str]) -> str:
            if self._work or self._connected.done():
                return self._site.url(PATH)
            try:
                login = await consent.redeem(answer)
            except MailwardError as error:
                self._error = error
                return self._site.url(PATH)
            self._start(connect_oauth(self._home, choices, login, self._ask))
            return self._site.link(PATH)  # consent may have been given in another browser profile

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
                if isinstance(error, SignInAgain) and error.address != self._answers.again:
                    self._turn_to(error.address)
            except Exception as fault:
                self._connected.set_exception(fault)
            finally:
                self._work = None
                self._news.set()

        self._error = None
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
        return self._site.redirect(PATH)

    def _render(self, request: Request, template: str, **values: object) -> Response:
        return self._site.render(
            request,
            template,
            200,
            path=PATH,
            in_console=not self._command,
            guidance=guidance,
            plain_words=IN_PLAIN_WORDS,
            **values,
        )
