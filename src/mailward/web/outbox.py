"""The Outbox's pages, on which the owner sees what waits, corrects it, and decides.

Every decision and edit is one POST to `_decide`, which turns the form into a `Decision` and asks
`authorize` who made it before anything is done.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import datetime
from math import ceil
from urllib.parse import quote

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from mailward.admin.decisions import Decision, Verb
from mailward.admin.outcomes import is_later, summary_of, tally
from mailward.admin.owner import OwnerService
from mailward.errors import Invalid, MailwardError
from mailward.jobs.records import Actor, Job, Phase, StepState
from mailward.jobs.review import ANSWERS_GOOGLE, Review
from mailward.policy.file_names import safe_name
from mailward.providers.protocol import DENY_ONCE
from mailward.services.compose.owner_edits import EDITABLE, Fields
from mailward.services.compose.schedule import next_time
from mailward.web.loopback import Loopback
from mailward.web.preview import preview_apart

Authorize = Callable[[Request, Job, Decision], Awaitable[Actor]]
"""Returns who has made a decision, or raises to refuse it."""

ROWS = 25
_MAX_NOTE = 1000


async def _by_session(request: Request, job: Job, decision: Decision) -> Actor:
    return Actor.PAGE


class OutboxPages:
    def __init__(
        self, site: Loopback, owner: OwnerService, authorize: Authorize = _by_session
    ) -> None:
        self._site = site
        self._owner = owner
        self._authorize = authorize
        site.section("Outbox", "/", self._show_outbox)
        site.get("/pulse", self._outbox_pulse)
        site.get("/items/{id}", self._show_item)
        site.get("/items/{id}/answered/{position:int}", self._show_answered)
        site.get("/items/{id}/newer/{position:int}", self._show_newer)
        site.get("/items/{id}/files/{position:int}/{index:int}", self._download)
        site.post("/items/{id}/pulse", self._item_pulse)
        site.post("/items/{id}/decide/{digest}", self._decide)

    async def _decide(self, request: Request) -> Response:
        job = self._item(request)
        decision = decision_in(await request.form(), request.path_params["digest"])
        try:
            by = await self._authorize(request, job, decision)
            job = await self._owner.decide(job, decision, by)
        except MailwardError as error:
            return await self._render_item(request, job, error, decision)
        place = f"#m{decision.position}" if decision.fields and job.progress[1] > 1 else ""
        return self._site.redirect(f"/items/{job.id}{place}")

    async def _show_outbox(self, request: Request) -> Response:
        owner = self._owner
        jobs = owner.items()
        rows = [
            {
                "job": job,
                "outcomes": outcomes,
                "label": owner.label_of(job),
                "tally": tally(job, outcomes),
                "obstacle": owner.obstacle(job) if is_later(job) else "",
                "zone": owner.zone(job),
                "group": "later" if is_later(job) else "open" if _needs_owner(job) else "ended",
            }
            for job, outcomes in zip(jobs, map(owner.outcomes, jobs), strict=True)
        ]
        warnings = (owner.daemon_warning(job) for job in jobs if job.scheduled)
        return self._site.render(
            request,
            "outbox.html",
            rows=rows,
            version=_version(*jobs),
            daemon_warning=next(warnings, ""),
        )

    async def _outbox_pulse(self, request: Request) -> Response:
        return JSONResponse({"version": _version(*self._owner.items())})

    async def _show_item(self, request: Request) -> Response:
        return await self._render_item(request, await self._owner.look_in_sent(self._item(request)))

    async def _render_item(
        self,
        request: Request,
        job: Job,
        refusal: MailwardError | None = None,
        refused: Decision | None = None,
    ) -> Response:
        owner = self._owner
        owner.hold(job)
        job = owner.get(job.id)
        keepable = {step.position for step in owner.keepable(job)}
        running = job.phase is Phase.RUNNING
        review = await owner.review(job) if job.decidable or (keepable and not running) else None
        letters = [one for one in review.letters if one.position in keepable] if review else []
        entries = {one.position for one in review.entries} if review else set()
        shown = {one.position for one in letters} | entries
        form = refused or Decision(Verb.APPROVE, job.digest, note=job.payload.note)
        if not refused or refused.fields:
            fresh = (one.position for one in letters if not one.overtaken or len(letters) == 1)
            form = replace(form, chosen=frozenset({*fresh, *entries}))
        editing = form.position if form.fields else number_in(request.query_params.get("edit"))
        fields = None
        if editing is not None and editing in shown - entries and job.decidable:
            fields = form.fields or owner.editable(job, editing)
        outcomes, at, zone = owner.outcomes(job), next_time(job), owner.zone(job)
        return self._site.render(
            request,
            "item.html",
            409 if refusal else 200,
            job=job,
            label=owner.label_of(job),
            summary=summary_of(job, owner.label_of(job), outcomes),
            zone=zone,
            version=_version(job),
            review=review,
            listing=await self._listing(request, job, review) if review else None,
            letters=letters,
            edited={step.position for step in owner.messages(job) if step.payload.edited},
            form=form,
            editing=editing if fields else None,
            fields=fields,
            outcomes=[
                one for one in outcomes if one.position not in shown or one.state == "failed"
            ],
            problem=refusal or job.payload.problem,
            refused=bool(refusal),
            answers_google=ANSWERS_GOOGLE if review and owner.google_will_ask(job) else "",
            no_drafts=owner.obstacle_to_drafts(job) if letters else "",
            can_try_again=owner.can_try_again(job),
            can_undo=job.phase is Phase.CLOSED and owner.can_undo(job),
            others=self._others(job),
            next_time=f"{datetime.fromtimestamp(at, zone):%Y-%m-%dT%H:%M}" if at else "",
            obstacle=owner.obstacle(job),
            google_offers_no=bool(
                review and review.question and DENY_ONCE in dict(review.question.choices)
            ),
            daemon_warning=owner.daemon_warning(job),
            preview=preview_apart,
        )

    async def _listing(self, request: Request, job: Job, review: Review) -> dict[str, object]:
        """Return the mail that a change is about: the review's sample, or one page of all of it."""
        ids, table, failure = self._owner.mail_of(job), review.table, ""
        pages = ceil(len(ids) / ROWS)
        page = min(number_in(request.query_params.get("page")) or 0, pages)
        if ids and not table:
            page = page or 1
        if page:
            try:
                table = await self._owner.table_of(job, ids[(page - 1) * ROWS : page * ROWS])
                failure = "" if table else "Gmail no longer has these messages."
            except MailwardError as error:
                table, failure = (), error.message
        return {
            "table": table,
            "total": len(ids),
            "page": page,
            "pages": pages,
            "size": ROWS,
            "failure": failure,
        }

    async def _item_pulse(self, request: Request) -> Response:
        job = self._item(request)
        self._owner.hold(job)
        running = job.phase is Phase.RUNNING
        return JSONResponse(
            {
                "version": _version(job),
                "done": job.progress[0],
                "states": [one.label for one in self._owner.outcomes(job)] if running else [],
                "others": self._others(job),
            }
        )

    async def _show_answered(self, request: Request) -> Response:
        job = self._item(request)
        answered = await self._owner.answered(job, request.path_params["position"])
        return self._show_mail(request, job, [answered] if answered else [])

    async def _show_newer(self, request: Request) -> Response:
        job = self._item(request)
        return self._show_mail(
            request, job, await self._owner.newer(job, request.path_params["position"])
        )

    def _show_mail(self, request: Request, job: Job, mail: object) -> Response:
        return self._site.render(request, "answered.html", mail=mail, zone=self._owner.zone(job))

    async def _download(self, request: Request) -> Response:
        where = request.path_params
        file = self._owner.file(self._item(request), where["position"], where["index"])
        disposition = f"attachment; filename*=UTF-8''{quote(safe_name(file.filename), safe='')}"
        headers = {"Content-Disposition": disposition}
        return Response(file.data, headers=headers, media_type="application/octet-stream")

    def _item(self, request: Request) -> Job:
        return self._owner.get(request.path_params["id"])

    def _others(self, job: Job) -> int:
        return sum(other.id != job.id for other in self._owner.waiting())


def decision_in(form: FormData, digest: str) -> Decision:
    """Read a form. A message goes only if the form names it, so one that was not shown stays."""

    def text(name: str) -> str:
        return str(form.get(name, ""))

    def positions(name: str) -> frozenset[int]:
        return frozenset(n for n in map(number_in, form.getlist(name)) if n is not None)

    try:
        verb = Verb.APPROVE if text("choice") else Verb(text("action"))
    except ValueError:
        raise Invalid("No decision was given.", "Press one of the buttons.") from None
    if verb is Verb.APPROVE and text("when") not in ("", text("was_when")):
        verb = Verb.MOVE
    to, cc, bcc, subject, body = map(text, EDITABLE)
    return Decision(
        verb,
        digest,
        chosen=positions("include"),
        keep=positions("keep"),
        note=text("note").strip()[:_MAX_NOTE],
        choice=text("choice"),
        when=text("when"),
        seen=frozenset(map(str, form.getlist("seen"))),
        position=number_in(form.get("position")),
        fields=Fields(to, cc, bcc, subject, body) if verb is Verb.EDIT else None,
    )


def number_in(value: object) -> int | None:
    return int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 9 else None


def _needs_owner(job: Job) -> bool:
    return job.decidable or (job.traits.itemized and StepState.UNKNOWN in job.counts)


def _version(*jobs: Job) -> str:
    """Return what changes when a page must be drawn anew. Being asked about changes nothing."""
    return " ".join(
        f"{job.id}:{job.digest[:8]}:{'open' if job.undecided else job.phase}"
        f":{bool(job.payload.question)}:{job.counts.get(StepState.UNKNOWN, 0)}"
        f":{job.progress[0] if job.decidable else ''}:{job.run_at if job.scheduled else ''}"
        for job in jobs
    )
