"""The console's page of what the assistant did and what the owner decided."""

from datetime import datetime

from starlette.requests import Request
from starlette.responses import Response

from mailward.app import App
from mailward.web.loopback import Loopback

_MAX_ROWS = 200


class ActivityPage:
    def __init__(self, site: Loopback, app: App) -> None:
        self._site = site
        self._app = app
        site.section("Activity", "/activity", self._show)

    async def _show(self, request: Request) -> Response:
        entries = reversed(self._app.store.audit.latest(_MAX_ROWS))
        rows = [(datetime.fromtimestamp(each.at).astimezone(), each) for each in entries]
        return self._site.render(request, "activity.html", rows=rows)
