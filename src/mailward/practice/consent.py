"""The practice sign-in's pages."""

from html import escape

from mailward.practice.wire import Response

_FRAME = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Practice sign-in</title>
<link rel="icon" href="data:,">
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 40rem; margin: 3rem auto }}
label {{ display: block }} fieldset {{ margin: 1rem 0 }} button {{ font: inherit }}
</style>
<h1>Practice sign-in</h1>
<p>This is not Google. It is a stand-in on this computer, and no real account is involved.</p>
{content}
</html>"""


def page(accounts: list[str], hint: str, scopes: list[str]) -> Response:
    """The form's fields are `account`, `scope` (repeated) and `decision` (allow or deny)."""
    if not accounts:
        return error_page("There is no practice account to sign in to.")
    chosen = hint if hint in accounts else accounts[0]
    choices = "".join(_choice("radio", "account", it, it == chosen) for it in accounts)
    boxes = "".join(_choice("checkbox", "scope", scope, True) for scope in scopes)
    return _html(
        200,
        f'<form method="post"><fieldset><legend>Account</legend>{choices}</fieldset>'
        f"<fieldset><legend>The app asks for</legend>{boxes}</fieldset>"
        '<button name="decision" value="allow">Allow</button> '
        '<button name="decision" value="deny">Deny</button></form>',
    )


def error_page(problem: str) -> Response:
    return _html(400, f'<p role="alert">{escape(problem)}</p>')


def _choice(kind: str, name: str, value: str, checked: bool) -> str:
    text, state = escape(value), " checked" if checked else ""
    return f'<label><input type="{kind}" name="{name}" value="{text}"{state}> {text}</label>'


def _html(status: int, content: str) -> Response:
    body = _FRAME.format(content=content).encode()
    return Response(status, body, {"Content-Type": "text/html; charset=utf-8"})
