"""The page on which the owner sees what waits, and decides."""

import asyncio
import time
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import quote

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from mailward.admin.owner import OwnerService
from mailward.errors import Invalid, MailwardError
from mailward.jobs.records import Actor, Job, Phase, StepState
from mailward.jobs.review import ANSWERS_GOOGLE
from mailward.policy.file_names import safe_name
from mailward.web.loopback import Loopback, open_browser
from mailward.web.preview import preview

_QUIET_SECONDS = 600
_MAX_UNANSWERED_TABS = 5


class ReviewSite:
    def __init__(self, owner: OwnerService, port: int = 0) -> None:
        self._owner = owner
        self.site = self._site = site = Loopback(port)
        self._announced: dict[tuple[str, bool], float] = {}
        site.section("Outbox", "/", self._show_outbox)
        site.get("/pulse", self._outbox_pulse)
        site.get("/items/{id}", self._show_item)
        site.get("/items/{id}/answered/{position:int}", self._show_answered)
        site.get("/items/{id}/files/{position:int}/{index:int}", self._download)
        site.post("/items/{id}/pulse", self._item_pulse)
        site.post("/items/{id}/decide/{digest}", self._decide)

    async def link(self, job: Job | None = None) -> str:
        """A one-time link, for the owner's browser or terminal only."""
        await self._site.start()
        return self._site.link(f"/items/{job.id}" if job else "/")

    async def announce(self, job: Job) -> None:
        """Open a tab for it, though never so often that a model could bury the owner in tabs."""
        now, key = time.monotonic(), (job.id, bool(job.payload.question))
        self._announced = {
            each: at for each, at in self._announced.items() if now - at < _QUIET_SECONDS
        }
        unanswered = sum(not self._was_answered(job_id) for job_id, _ in self._announced)
        if key not in self._announced and unanswered < _MAX_UNANSWERED_TABS:
            self._announced[key] = now
            open_browser(await self.link(job))

    async def until_left(self) -> None:
        """Until no page has been open for a while and nothing runs."""
        while time.monotonic() - self._site.last_seen < _QUIET_SECONDS or any(
            job.phase is Phase.RUNNING for job in self._owner.items()
        ):
            await asyncio.sleep(5)

    async def close(self) -> None:
        await self._site.stop()

    def _was_answered(self, job_id: str) -> bool:
        with suppress(MailwardError):
            job = self._owner.get(job_id)
            return bool(job.approver) or job.ending == "rejected"
        return True

    def _item(self, request: Request) -> Job:
        return self._owner.get(request.path_params["id"])

    def _others(self, job: Job) -> list[Job]:
        return [other for other in self._owner.waiting() if other.id != job.id]

    async def _show_outbox(self, request: Request) -> Response:
        items = self._owner.items()
        rows = [(job, self._owner.outcomes(job)) for job in items]
        return self._site.render(request, "outbox.html", rows=rows, version=_version(*items))

    async def _outbox_pulse(self, request: Request) -> Response:
        return JSONResponse({"version": _version(*self._owner.items())})

    async def _show_item(self, request: Request) -> Response:
        return await self._render_item(request, self._item(request))

    async def _render_item(
        self,
        request: Request,
        job: Job,
        refusal: MailwardError | None = None,
        unticked: Collection[int] | None = None,
    ) -> Response:
        owner = self._owner
        owner.hold(job)
        job = owner.get(job.id)
        keepable = {step.position for step in owner.keepable(job)}
        running = job.phase is Phase.RUNNING
        review = await owner.review(job) if job.decidable or (keepable and not running) else None
        letters = [one for one in review.letters if one.position in keepable] if review else []
        if unticked is None:
            unticked = [one.position for one in letters if one.overtaken and len(letters) > 1]
        shown = {one.position for one in letters}
        return self._site.render(
            request,
            "item.html",
            409 if refusal else 200,
            job=job,
            version=_version(job),
            review=review,
            letters=letters,
            unticked=unticked,
            outcomes=[one for one in owner.outcomes(job) if one.position not in shown],
            problem=refusal or job.payload.problem,
            answers_google=ANSWERS_GOOGLE if review and owner.google_will_ask(job) else "",
            no_drafts=owner.obstacle_to_drafts(job) if letters else "",
            others=len(self._others(job)),
            preview=preview,
        )

    async def _item_pulse(self, request: Request) -> Response:
        job = self._item(request)
        self._owner.hold(job)
        running = job.phase is Phase.RUNNING
        return JSONResponse(
            {
                "version": _version(job),
                "done": job.progress[0],
                "states": [one.state for one in self._owner.outcomes(job)] if running else [],
                "others": len(self._others(job)),
            }
        )

    async def _show_answered(self, request: Request) -> Response:
        answered = await self._owner.answered(self._item(request), request.path_params["position"])
        return self._site.render(request, "answered.html", answered=answered)

    async def _download(self, request: Request) -> Response:
        where = request.path_params
        file = self._owner.file(self._item(request), where["position"], where["index"])
        disposition = f"attachment; filename*=UTF-8''{quote(safe_name(file.filename), safe='')}"
        headers = {"Content-Disposition": disposition}
        return Response(file.data, headers=headers, media_type="application/octet-stream")

    async def _decide(self, request: Request) -> Response:
        owner, job, form = self._owner, self._item(request), await request.form()
        digest, unticked = request.path_params["digest"], self._unticked(job, form)
        try:
            if form.get("action") == "reject":
                owner.reject(job, Actor.PAGE, str(form.get("note", "")))
            elif form.get("action") == "keep":
                await owner.keep_as_drafts(job, digest, Actor.PAGE, unticked)
            elif form.get("action") == "approve" or form.get("choice"):
                owner.approve(job, digest, Actor.PAGE, unticked, str(form.get("choice", "")))
            else:
                raise Invalid("No decision was given.", "Press one of the buttons.")
        except MailwardError as error:
            return await self._render_item(request, job, error, unticked)
        return self._site.redirect(f"/items/{job.id}")

    def _unticked(self, job: Job, form: FormData) -> list[int]:
        """A message goes only if the form names it, so one that the page did not show stays."""
        ticked = form.getlist("include")
        return [
            one.position for one in self._owner.messages(job) if str(one.position) not in ticked
        ]


def _version(*items: Job) -> str:
    """Changes when the page must be drawn anew. Being asked about it changes nothing to show."""
    return " ".join(
        f"{job.id}:{'open' if job.undecided else job.phase}:{bool(job.payload.question)}"
        f":{job.counts.get(StepState.UNKNOWN, 0)}"
        for job in items
    )
