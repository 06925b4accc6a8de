"""The switches. They go by the environment, so they work in the commands that a test starts."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

_noted = set()


def note(file, *row):
    with Path(os.environ["GUARDS_FOLDER"], file).open("a") as out:
        out.write(json.dumps(row) + "\n")


def _fire(check):
    test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]
    if test and "GUARDS_OFF" not in os.environ and (check, test) not in _noted:
        _noted.add((check, test))
        note("fired", check, test)


def is_on(check):
    return os.environ.get("GUARDS_OFF") != check


def reached(check):
    _fire(check)
    return is_on(check)


def condition(check, value, fires_on):
    return bool(value) if bool(value) != fires_on or reached(check) else not fires_on


@contextmanager
def watching(check):
    try:
        yield
    except Exception:
        _fire(check)
        raise


def require_all(check, real, fetched):
    with watching(check):
        return real(fetched) if is_on(check) else fetched.found
