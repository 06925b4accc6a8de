"""Says whether the daemon runs, for `status`, `doctor` and the console."""

from dataclasses import dataclass

from mailward.admin.service import service_for
from mailward.home import Home
from mailward.store.presence import running_daemon


@dataclass(frozen=True)
class DaemonStatus:
    running: bool
    installed: bool
    message: str
    cure: str = ""
    needs_attention: bool = False


def daemon_status(home: Home) -> DaemonStatus:
    state, service = running_daemon(home), service_for(home)
    installed = service.installed
    if state and state.problem:
        message = f"The daemon is running, and its work waits: {state.problem}"
        return DaemonStatus(True, installed, message, "It keeps trying.", needs_attention=True)
    if state:
        return DaemonStatus(True, installed, "The daemon is running.")
    if installed:
        message = f"The daemon is installed under {service.manager}, and is not running."
        cure = f"See {service.log}, or run `mailward daemon install` again."
        return DaemonStatus(False, True, message, cure, needs_attention=True)
    message = "No daemon is running, so scheduled mail and snoozes wait for an open client."
    return DaemonStatus(False, False, message, "`mailward daemon install` sets one up.")
