"""gmail-mcp's own JSON-lines log, and its dry-run answer. Both show arguments without content."""

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mcp.types import CallToolResult

from mailward import clock
from mailward.jobs.context import DryRun
from mailward.policy.budgets import BudgetSpent
from mailward.server.call import InputRequired
from mailward.server.compat.gmail_mcp.environment import Environment
from mailward.server.compat.gmail_mcp.results import as_json
from mailward.server.results import Json, instant
from mailward.server.schema import Arguments

_log = logging.getLogger(__name__)
_SECRET = re.compile("token|secret|password", re.IGNORECASE)
_CONTENT = {"body", "htmlBody", "attachments"}
_PERSONAL = {"subject", "to", "cc", "bcc", "from", "q", "forward", "query", "negatedQuery"}
_PERSONAL |= {"email", "senderEmail", "subjectText", "searchText"}


def elided(arguments: Arguments, verbose: bool, checked: bool = True) -> Json:
    """Return the arguments without content. Unless they were `checked`, any of them may hold it."""

    def shown(key: str, value: object) -> object:
        if _SECRET.search(key):
            return "[REDACTED]"
        hidden = not checked or key in _CONTENT or (key in _PERSONAL and not verbose)
        if hidden and isinstance(value, str | list):
            return f"[ELIDED:{len(value)} {'chars' if isinstance(value, str) else 'items'}]"
        return elided(value, verbose, checked) if isinstance(value, dict) else value

    return {key[:80]: shown(key, value) for key, value in arguments.items()}


def dry_run_result(name: str, arguments: Arguments, verbose: bool) -> CallToolResult:
    note = "The owner has set a dry run, so nothing was sent or changed."
    would = elided(arguments, verbose)
    return as_json({"dryRun": True, "tool": name, "wouldCallWith": would, "note": note})


@contextmanager
def logged(environment: Environment, tool: str, arguments: Arguments) -> Iterator[None]:
    result = "error"
    try:
        yield
        result = "ok"
    except (DryRun, BudgetSpent, InputRequired) as stop:
        # After a question the client repeats the call, and that one is logged.
        result = {DryRun: "dry-run", BudgetSpent: "rate_limited"}.get(type(stop), "")
        raise
    finally:
        if result:
            _append(environment.audit_log, tool, result, elided(arguments, environment.verbose))


def log_refusal(environment: Environment, tool: str, arguments: Arguments) -> None:
    _append(environment.audit_log, tool[:80], "error", elided(arguments, False, checked=False))


def _append(file: Path | None, tool: str, result: str, arguments: Json) -> None:
    """Add a line to the log. A failure must not turn a send that has happened into an error."""
    if not file:
        return
    line = {"ts": instant(clock.now()), "tool": tool, "result": result, "args": arguments}
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with os.fdopen(
            os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab"
        ) as stream:
            stream.write(json.dumps(line).encode() + b"\n")
    except OSError as error:
        _log.error("GMAIL_MCP_AUDIT_LOG cannot be written: %s.", error.strerror)
