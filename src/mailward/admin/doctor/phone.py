"""Checks of the phone's page and notices. No finding names a host, a topic or a device."""

from collections.abc import AsyncIterator, Mapping

from mailward.admin.devices import Devices
from mailward.admin.doctor.findings import Finding, Status
from mailward.admin.notifier import stored_notices
from mailward.admin.phone import require_served, uses_phone
from mailward.config import Settings
from mailward.errors import MailwardError
from mailward.home import Home
from mailward.plural import counted
from mailward.store.presence import running_daemon

_PAIR = "Run `mailward phone pair`."


async def check_phone(home: Home, tables: Mapping[str, Settings]) -> AsyncIterator[Finding]:
    phone, rings = tables[""].phone, bool(tables[""].notify.ntfy)
    channel = any(map(uses_phone, tables.values()))
    if channel and not phone.origin:
        yield _warning("The phone channel is on, and `phone.origin` is not set.", _PAIR)
    if phone.origin:
        devices = Devices(home).all()
        usable = sum(each.host == phone.host for each in devices)
        if usable < len(devices):
            yield _warning(
                f"{counted(len(devices) - usable, 'phone')} cannot sign in: the host name changed.",
                "Remove each with `mailward phone remove`, and pair it again.",
            )
        if not usable:
            yield _warning("No phone is paired.", _PAIR)
        elif not channel:
            cure = 'Add "phone" to `approval.channels`.'
            yield _warning("The phone channel is off, so its Outbox is empty.", cure)
    if not (phone.origin or rings):
        return
    if not running_daemon(home):
        message = "No daemon is running, so the phone gets no page and no notice."
        yield _warning(message, "Run `mailward daemon install`.")
        return
    if phone.origin:
        try:
            await require_served(phone)
            message = f"The page answers through the proxy, for {counted(usable, 'phone')}."
            yield Finding("phone", Status.OK, message)
        except MailwardError as error:
            yield _warning(error.message, error.hint)
    if rings and (problem := stored_notices(home).problem):
        yield _warning(f"The last notice failed. {problem}", "Try `mailward phone test`.")
    elif rings:
        yield Finding("phone", Status.OK, "Notices are on. `mailward phone test` sends one.")


def _warning(message: str, cure: str) -> Finding:
    return Finding("phone", Status.WARNING, message, cure)
