"""What every command shares: help, completion, colour, progress and Ctrl-C."""

import json
import re
import signal

import pytest
import typer
from support.signin import Running, mailward
from typer.testing import CliRunner

from mailward.cli.app import app
from mailward.cli.clients import CLIENTS
from mailward.config import Capability


def paths(command, path=()):
    yield path, command
    for name, each in getattr(command, "commands", {}).items():
        yield from paths(each, (*path, name))


COMMANDS = dict(paths(typer.main.get_command(app)))


def help_of(*path):
    result = CliRunner().invoke(app, [*path, "-h"], prog_name="mailward")
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_help_explains_every_flag_and_shows_no_python(path):
    text = help_of(*path)
    assert not re.search(r"<\w+>|<=|\[\[|[{}]|None", text)
    for parameter in COMMANDS[path].params:
        assert parameter.help
        assert all(flag in text for flag in parameter.opts if flag.startswith("-"))


def test_commands_are_grouped_and_the_first_steps_come_first():
    text = help_of()
    assert re.search(r"Get started:\n  demo .*\n  connect .*\n  install ", text, re.DOTALL)
    assert "Commands:" not in text
    assert all(f"\n  {name} " in text for name in COMMANDS[()].commands)


@pytest.mark.parametrize("command", ["connect", "serve"])
def test_help_names_every_capability(command):
    text = "".join(help_of(command).split())
    assert all(each in text for each in Capability)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("dis", ["disconnect"]),
        ("install ", list(CLIENTS)),
        ("connect --via ", ["api", "hosted", "imap"]),
    ],
)
def test_completion(monkeypatch, typed, offered):
    monkeypatch.setenv("_MAILWARD_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"mailward {typed}")
    monkeypatch.setenv("COMP_CWORD", str(typed.count(" ") + 1))
    assert mailward().split() == offered


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_progress_and_colour_unless_no_color_is_set(world, no_color):
    colours = {"TERM": "xterm", "NO_COLOR": no_color}
    with Running("status", terminal=True, env=colours) as command:
        output = command.finish()
    assert "Trying each login" in output
    assert bool(re.search(r"\x1b\[(\d;)?3[0-7]m", output)) == (not no_color)


def test_a_pipe_gets_neither(world):
    assert mailward("status").startswith("me@example.com (Gmail API)\n")


def test_serve_typed_by_hand_says_what_it_is_and_stops_at_one_ctrl_c(world):
    with Running("serve", terminal=True) as command:
        command.expect("Waiting for an MCP client")
        command.type(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}))
        command.expect('"result"|"error"')
        command.process.send_signal(signal.SIGINT)
        command.finish(130)
