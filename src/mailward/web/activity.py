"""The console's pages of what the assistant saw and did, with undo."""

from datetime import datetime
from itertools import groupby
from math import ceil
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import Response

from mailward.admin.activity import Activity
from mailward.admin.owner import OwnerService
from mailward.admin.wording import day_of, for_owner
from mailward.app import App
from mailward.errors import Invalid, MailwardError
from mailward.jobs.records import Actor, Job
from mailward.web.loopback import Loopback
from mailward.web.outbox import ROWS, number_in


class ActivityPage:
    def __init__(self, site: Loopback, app: App) -> None:
        self._site = site
        self._app = app
        self._activity = Activity(app)
        self._owner = OwnerService(app)
        site.section("Activity", "/activity", self._show)
        site.get("/activity/shown/{number:int}", self._show_mail)
        site.get("/activity/changes/{id}", self._show_change)
        site.post("/activity/changes/{id}", self._undo)

    async def _show(self, request: Request) -> Response:
        activity, zone, asked = self._activity, self._activity.zone, request.query_params
        chosen = {name: asked.get(name, "") for name in ("account", "client")}
        account, client = chosen.values()
        events, earlier = activity.events(account, client, number_in(asked.get("before")))
        timed = ((datetime.fromtimestamp(each.entry.at, zone), each) for each in events)
        days = [(day, list(rows)) for day, rows in groupby(timed, lambda row: day_of(row[0], zone))]
        return self._site.render(
            request,
            "activity.html",
            days=days,
            totals=activity.totals(account, client),
            earlier=earlier,
            chosen=chosen,
            choices={
                "account": [each.address for each in self._app.accounts.list()],
                "client": self._app.store.audit.clients(),
            },
            link=lambda **changes: self._site.url(f"/activity?{urlencode(chosen | changes)}"),
            can_undo=self._owner.can_undo,
            mail_of=self._owner.mail_of,
        )

    async def _show_mail(self, request: Request) -> Response:
        entry = self._activity.entry(request.path_params["number"])
        return await self._render_mail(request, entry.account, list(entry.details.message_ids))

    async def _show_change(
        self, request: Request, problem: MailwardError | None = None
    ) -> Response:
        job = self._owner.get(request.path_params["id"])
        return await self._render_mail(request, job.account, self._owner.mail_of(job), job, problem)

    async def _render_mail(
        self,
        request: Request,
        account: str,
        ids: list[str],
        job: Job | None = None,
        problem: MailwardError | None = None,
    ) -> Response:
        place = f"changes/{job.id}" if job else f"shown/{request.path_params['number']}"
        pages = max(ceil(len(ids) / ROWS), 1)
        page = min(number_in(request.query_params.get("page")) or 1, pages)
        return self._site.render(
            request,
            "activity_mail.html",
            409 if problem else 200,
            account=account,
            rows=await self._activity.look_up(account, ids[(page - 1) * ROWS : page * ROWS]),
            listing={"page": page, "pages": pages, "total": len(ids), "size": ROWS},
            zone=self._activity.zone,
            job=job,
            label=self._owner.label_of(job) if job else "",
            restored=self._owner.restored(job) if job else (),
            can_undo=bool(job and self._owner.can_undo(job)),
            problem=problem,
            path=f"/activity/{place}",
        )

    async def _undo(self, request: Request) -> Response:
        job, form = self._owner.get(request.path_params["id"]), await request.form()
        chosen = [str(each) for each in form.getlist("message")]
        try:
            if form.get("action") == "all":
                chosen = []
            elif not chosen:
                raise Invalid("No message is ticked.", "Nothing was undone.")
            undone = await self._owner.undo(job, Actor.PAGE, chosen)
        except MailwardError as error:
            return await self._show_change(request, error)
        if undone.restoring and undone.restoring.undecided:
            return self._site.redirect(f"/items/{undone.restoring.id}")
        restoring = undone.restoring and await self._owner.finish(undone.restoring)
        if restoring and restoring.state != "done":
            return self._site.redirect(f"/items/{restoring.id}")
        heading = f"Restored {undone.restored(restoring):,} of {undone.total:,}"
        text = f"“{job.payload.title}”. {for_owner(undone.note)}"
        return self._site.notice(request, heading, text)
