"""Listens on a loopback port for Google's answer to one consent."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from mailward.auth.client import Callback, OAuthClient
from mailward.auth.consent import Consent
from mailward.errors import Invalid
from mailward.web.loopback import Loopback

OnAnswer = Callable[[Consent, dict[str, str]], Awaitable[str | None]]
"""Takes Google's answer, and may name the address to which the browser goes next."""


@asynccontextmanager
async def awaiting_consent(
    client: OAuthClient,
    scopes: Sequence[str],
    on_answer: OnAnswer,
    hint: str = "",
    callback: Callback | None = None,
) -> AsyncIterator[Consent]:
    """Pass on each answer with the right state. Back and a second try can bring another one."""
    callback = callback or client.registered or Callback()

    async def arrive(request: Request) -> Response:
        try:
            answer = consent.answer_in(f"?{request.url.query}")
        except Invalid as error:
            return site.notice(request, error.message, error.hint, 400)
        if onward := await on_answer(consent, answer):
            return RedirectResponse(onward, 303)
        return site.notice(
            request, "Mailward has Google's answer.", "The result is in your terminal."
        )

    async with Loopback(callback.port, callback.host) as site:
        consent = Consent(client, scopes, replace(callback, port=site.port).url, hint)
        site.public(callback.path or "/", arrive)
        yield consent
