"""How `--help` is laid out. Typer's own shows Python's types, and one long list of commands."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (each for each in self.params if isinstance(each, TyperArgument))
        names = (_name(each) if each.required else f"[{_name(each)}]" for each in arguments)
        return ["[OPTIONS]", *names]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write(formatter, map(_row, self.get_params(ctx)))


class Group(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        commands = [
            (getattr(each, "rich_help_panel", None) or "Commands", name, each.help or "")
            for name, each in self.commands.items()
        ]
        _write(formatter, [*commands, *map(_row, self.get_params(ctx))])


def add_commands(app: typer.Typer, commands: typer.Typer, heading: str) -> None:
    _lay_out(commands, heading)
    app.add_typer(commands)


def _lay_out(commands: typer.Typer, heading: str | None) -> None:
    for command in commands.registered_commands:
        command.cls, command.rich_help_panel = Command, heading
    for group in commands.registered_groups:
        group.cls, group.rich_help_panel = Group, heading
        if group.typer_instance:
            _lay_out(group.typer_instance, None)


def _name(parameter: Any) -> str:
    return str(parameter.metavar or parameter.name.upper())


def _row(parameter: Any) -> tuple[str, str, str]:
    if isinstance(parameter, TyperArgument):
        return "Arguments", _name(parameter), parameter.help or ""
    flags = ", ".join(sorted(parameter.opts, key=len))
    term = flags if parameter.is_flag else f"{flags} {_name(parameter)}"
    return parameter.rich_help_panel or "Options", term, parameter.help


def _write(formatter: Any, rows: Iterable[tuple[str, str, str]]) -> None:
    """Write rows of heading, term and meaning, grouped by heading."""
    sections = defaultdict(list)
    for heading, term, meaning in rows:
        sections[heading].append((term, meaning))
    for heading, lines in sections.items():
        with formatter.section(heading):
            formatter.write_dl(lines)
