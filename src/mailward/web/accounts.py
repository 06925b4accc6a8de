"""The console's page of accounts: what each one lets the assistant do, and changing it."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import Response

from mailward.admin.guidance import WAYS
from mailward.admin.owner import OwnerService
from mailward.admin.rules import Rules, set_paused
from mailward.admin.status import AccountStatus, Installed, check, is_paused
from mailward.app import App
from mailward.auth.accounts import Account, Accounts
from mailward.config import Capability, SettingsSource
from mailward.config.model import LimitSettings
from mailward.errors import MailwardError, NotFound
from mailward.policy.capabilities import IN_PLAIN_WORDS
from mailward.web.loopback import Loopback

_CHECK_WAIT_SECONDS = 3  # Pause must stay within reach while Gmail does not answer
_CHECK_LASTS_SECONDS = 60
_RECIPIENT_LISTS = ("allowed", "blocked", "trusted")


class AccountsPage:
    """Shows each account and saves its forms, writing only what differs from what a form showed.

    So a page that has been open for a while cannot undo a rule that was set elsewhere meanwhile.
    """

    def __init__(
        self, site: Loopback, app: App, clients: Callable[[], Sequence[Installed]]
    ) -> None:
        self._site = site
        self._home = app.home
        self._owner = OwnerService(app)
        self._clients = clients
        self._checks: dict[tuple[str, str | None], tuple[float, asyncio.Task[AccountStatus]]] = {}
        site.section("Accounts", "/accounts", self._show)
        site.post("/accounts/pause", self._pause)
        site.post("/accounts/rules/{entry}/{part}", self._save)

    async def _show(
        self, request: Request, error: MailwardError | None = None, typed: FormData | None = None
    ) -> Response:
        home, clients = self._home, self._clients()
        accounts = Accounts(home).list()
        return self._site.render(
            request,
            "accounts.html",
            409 if error else 200,
            cards=await asyncio.gather(*(self._card(each, clients) for each in accounts)),
            paused=is_paused(home),
            stopped=self._owner.stopped(),
            saved=request.query_params.get("saved"),
            failed="{entry}-{part}".format(**request.path_params) if error else "",
            error=error,
            typed=typed,
            ways=WAYS,
            plain_words=IN_PLAIN_WORDS,
        )

    async def _card(self, account: Account, clients: Sequence[Installed]) -> Mapping[str, object]:
        settings = SettingsSource(self._home.config).current(account.address)
        key, now = (account.login, settings.label), time.monotonic()
        if key not in self._checks or now - self._checks[key][0] > _CHECK_LASTS_SECONDS:
            self._checks[key] = now, asyncio.create_task(check(self._home, account, settings))
        done, _ = await asyncio.wait([self._checks[key][1]], timeout=_CHECK_WAIT_SECONDS)
        checked = done.pop().result() if done else None
        status = await AccountStatus.of(
            self._home, checked.account if checked else account, settings
        )
        return {
            "status": status,
            "checked": checked,
            "entries": status.differing(self._home, clients),
            "left": status.budgets_left(self._home),
        }

    async def _pause(self, request: Request) -> Response:
        set_paused(self._home, (await request.form()).get("do") == "pause")
        return self._site.redirect("/accounts")

    async def _save(self, request: Request) -> Response:
        entry, part = request.path_params["entry"], request.path_params["part"]
        account = next((one for one in Accounts(self._home).list() if one.entry == entry), None)
        if not account or part not in _PARTS:
            raise NotFound("That account is not connected any more.", "Go back and reload.")
        form = await request.form()
        try:
            await _PARTS[part](Rules(self._home, account.address, by_owner=True), form)
        except MailwardError as error:
            return await self._show(request, error, form)
        return self._site.redirect(f"/accounts?saved={entry}-{part}#{entry}-{part}")


async def _save_capabilities(rules: Rules, form: FormData) -> None:
    ticked, shown = (
        frozenset(each for each in Capability if each in form.getlist(name))
        for name in ("allow", "was_allow")
    )
    if shown - ticked:
        rules.deny(shown - ticked)
    if ticked - shown:
        rules.allow(ticked - shown)


async def _save_fence(rules: Rules, form: FormData) -> None:
    for label in _changed(form, ["label"]).values():
        await rules.fence(label or None)


async def _save_recipients(rules: Rules, form: FormData) -> None:
    lists = _changed(form, _RECIPIENT_LISTS).items()
    values: dict[str, object] = {name: re.findall(r"[^\s,;]+", text) for name, text in lists}
    values |= {name: bool(text) for name, text in _changed(form, ["unattended"]).items()}
    if values:
        rules.set("send", values)


async def _save_limits(rules: Rules, form: FormData) -> None:
    if values := _changed(form, list(LimitSettings.model_fields)):
        rules.set("limits", values)


def _changed(form: FormData, names: Sequence[str]) -> dict[str, str]:
    """Return the fields whose text differs from what the page showed."""
    typed = {name: str(form.get(name, "")).strip() for name in names}
    return {name: text for name, text in typed.items() if text != form.get(f"was_{name}")}


_PARTS: dict[str, Callable[[Rules, FormData], Awaitable[None]]] = {
    "capabilities": _save_capabilities,
    "fence": _save_fence,
    "recipients": _save_recipients,
    "limits": _save_limits,
}
