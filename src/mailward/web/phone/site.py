"""The site on the phone port: the Outbox's own pages, with passkeys in place of one-time links.

Any program on this computer can reach the port, and can write any header, so no header counts as a
person. A passkey opens a session, which only shows. Each decision needs a new assertion, over the
form's address (which holds the item and its digest) and every field of the form.
"""

import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from mailward import clock
from mailward.admin.decisions import Decision
from mailward.admin.devices import Device, Devices
from mailward.admin.owner import OwnerService
from mailward.admin.phone import PING_ANSWER, PING_PATH
from mailward.app import App
from mailward.config.model import PhoneSettings
from mailward.errors import Invalid, MailwardError, NotAllowed, NotFound
from mailward.jobs.records import Actor, Job
from mailward.web.loopback import MAX_FORM_BYTES, Loopback
from mailward.web.outbox import OutboxPages
from mailward.web.phone.passkeys import Passkeys

IDLE_SECONDS = 15 * 60
SESSION_SECONDS = 12 * 3600
_COOKIE = "__Host-mailward"
_ASSERTION = "assertion"

_Call = Callable[[Request, FormData], Awaitable[Response]]


@dataclass
class _Session:
    passkey_id: str
    opened: float
    seen: float

    @property
    def live(self) -> bool:
        return clock.now() < min(self.seen + IDLE_SECONDS, self.opened + SESSION_SECONDS)


class _PhoneOwner(OwnerService):
    """Has no job of an account whose `approval.channels` leaves the phone out."""

    def items(self) -> list[Job]:
        return list(filter(self._is_shown, super().items()))

    def get(self, job_id: str) -> Job:
        with suppress(NotFound):
            if self._is_shown(job := super().get(job_id)):
                return job
        raise NotFound("That is not in the Outbox.")

    def _is_shown(self, job: Job) -> bool:
        return Actor.PHONE in self._settings.current(job.account).approval.channels


class PhoneSite(Loopback):
    def __init__(self, app: App, settings: PhoneSettings) -> None:
        super().__init__(settings.port)
        self._prefix = ""  # a notice and a bookmark need an address that lasts
        self._form_key = b""  # assertions guard the forms, which thus outlive a restart
        self._templates.globals["on_phone"] = True
        self._app, self._settings = app, settings
        self._devices = Devices(app.home)
        self._passkeys = Passkeys(self._devices, settings)
        self._sessions: dict[str, _Session] = {}
        self._owner = _PhoneOwner(app)
        OutboxPages(self, self._owner, self._authorize)
        self.public(PING_PATH, self._ping)
        self.public("/pair", self._show_pairing)
        self._call("/pair/options", self._pairing_options)
        self._call("/pair", self._pair)
        self._call("/unlock/options", self._unlock_options)
        self._call("/unlock", self._unlock)
        self._call("/challenge/{form:path}", self._challenge)

    @property
    def origin(self) -> str:
        return self._settings.origin or ""

    async def _authorize(self, request: Request, job: Job, decision: Decision) -> Actor:
        if not (device := self._device(request)):
            raise NotAllowed("This page has locked itself. Nothing was done.", "Reload it.")
        form = await request.form()
        purpose = _purpose(request.scope["path"], form)
        self._passkeys.verify(str(form.get(_ASSERTION)), purpose, device)
        self._owner.require_channel(job, Actor.PHONE)
        self._app.store.audit.record(
            job.account,
            "passkey",
            decision.verb,
            item=job.id,
            digest=decision.digest,
            subject=device.name,
            actor=Actor.PHONE,
        )
        return Actor.PHONE

    async def _challenge(self, request: Request, form: FormData) -> Response:
        if not (device := self._device(request)):
            return JSONResponse({"locked": True, "problem": "This page has locked itself."}, 403)
        purpose = _purpose("/" + request.path_params["form"], form)
        return JSONResponse(self._passkeys.assertion_options(purpose, device))

    async def _unlock_options(self, request: Request, form: FormData) -> Response:
        return JSONResponse(self._passkeys.assertion_options("unlock"))

    async def _unlock(self, request: Request, form: FormData) -> Response:
        device = self._passkeys.verify(str(form.get(_ASSERTION)), "unlock")
        self._sessions = {key: each for key, each in self._sessions.items() if each.live}
        key = secrets.token_urlsafe(32)
        self._sessions[key] = _Session(device.passkey.id, clock.now(), clock.now())
        response = JSONResponse({})
        response.set_cookie(_COOKIE, key, secure=True, httponly=True, samesite="lax")
        return response

    async def _show_pairing(self, request: Request) -> Response:
        return self.render(request, "phone_pair.html")

    async def _pairing_options(self, request: Request, form: FormData) -> Response:
        return JSONResponse(self._passkeys.registration_options(str(form.get("secret"))))

    async def _pair(self, request: Request, form: FormData) -> Response:
        code = self._passkeys.register(str(form.get("secret")), str(form.get("credential")))
        return JSONResponse({"code": code})

    async def _ping(self, request: Request) -> Response:
        return PlainTextResponse(PING_ANSWER)

    def _call(self, path: str, handler: _Call) -> None:
        """Add a POST for the page's script. It needs no session, and answers in JSON."""

        async def guarded(request: Request) -> Response:
            length = request.headers.get("content-length", "")
            try:
                if not length.isdecimal() or int(length) > MAX_FORM_BYTES:
                    raise Invalid("That is too large.", "Shorten it.")
                async with request.form(max_files=0) as form:
                    return await handler(request, form)
            except MailwardError as error:
                problem = f"{error.message} {error.hint}".replace("`", "")
                return JSONResponse({"problem": problem}, 403)

        self._router.add_route(path, guarded, ["POST"])

    def _device(self, request: Request) -> Device | None:
        """Return the device whose session this is, if the session lives and it is still paired."""
        session = self._sessions.get(request.cookies.get(_COOKIE, ""))
        if not (session and session.live):
            return None
        session.seen = clock.now()
        with suppress(MailwardError):
            return self._devices.find(session.passkey_id, self._settings.host)
        return None

    def _is_ours(self, request: Request) -> bool:
        # Tailscale marks what comes from the open internet. The owner may not know that it is on.
        return super()._is_ours(request) and "tailscale-funnel-request" not in request.headers

    def _is_owner(self, request: Request) -> bool:
        return self._device(request) is not None

    def _locked_out(self, request: Request) -> Response:
        return self.render(request, "phone_locked.html", 403)


def _purpose(path: str, form: FormData) -> object:
    fields = [(name, str(value)) for name, value in form.multi_items() if name != _ASSERTION]
    return [path, sorted(fields, key=lambda field: field[0])]
