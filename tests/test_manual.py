"""The links, commands, flags and settings that the manual names are real."""

import re
from pathlib import Path

import pytest
import typer

from mailward.cli.app import app
from mailward.config import Settings, SettingsSource
from mailward.config.loading import setting_keys

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
MAILWARD = typer.main.get_command(app)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", read(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", read(page), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@each_page
def test_commands_and_their_flags_exist(page):
    for line in re.findall(r"(?:^|`)(?:mailward|mw) ([a-z][^`\n#]*)", read(page), re.MULTILINE):
        command, words = MAILWARD, line.split("  ")[0].split()
        while words and hasattr(command, "commands"):
            names = words.pop(0).split("\\|")
            assert set(names) <= set(command.commands), line
            command = command.commands[names[0]]
        flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= {*flags, "--help"}, line


def test_the_readme_leads_to_every_page():
    readme = read(ROOT / "README.md")
    paths = [each.relative_to(ROOT).as_posix() for each in ROOT.glob("docs/**/*.md")]
    assert [each for each in paths if each not in readme] == []


def test_the_settings_page_shows_every_setting_with_its_default(home):
    text = read(ROOT / "docs" / "reference" / "settings.md")
    shown = re.search(r"```toml\n(.*?)```", text, re.DOTALL)[1]
    assert SettingsSource(home.config).check(shown)[""] == Settings()
    for key in set(setting_keys()) - {"imported"}:
        assert re.search(rf"^(# )?{key.rpartition('.')[2]} = ", shown, re.MULTILINE), key
