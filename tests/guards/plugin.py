"""The pytest side: notes how long each test takes, or runs tests with one check off."""

import json
import os
from pathlib import Path

from _pytest.runner import runtestprotocol
from guards.probe import note


def pytest_runtest_logreport(report):
    if report.when == "call" and report.passed:
        note("passed", report.nodeid, report.duration)


def pytest_runtestloop(session):
    if not (plan := os.environ.get("GUARDS_PLAN")):
        return None
    items = {item.nodeid: item for item in session.items}
    caught = set()
    for check, test in json.loads(Path(plan).read_text()):
        if check in caught or not (item := items.get(test)):
            continue
        os.environ["GUARDS_OFF"] = check
        # With the module as what comes next, the session's fixtures stay up.
        reports = runtestprotocol(item, log=False, nextitem=item.parent)
        failure = "".join(report.longreprtext for report in reports[1:2] if report.failed)
        session._setupstate.teardown_exact(session)
        is_caught = bool(failure) and "from pytest-timeout" not in failure
        caught.update([check] * is_caught)
        note("removed", check, test, is_caught, failure[-300:])
    return True
