"""What the manual names is real, and its reference leaves nothing out."""

import re
from pathlib import Path

import pytest
import typer

from mailward.cli.app import app
from mailward.config import Settings, SettingsSource
from mailward.config.model import Capability
from mailward.config.source import setting_keys

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
REFERENCE = ROOT / "docs" / "reference"
MADE_AT_RUN_TIME = {"dist/", "secrets/", "watches/"}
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


def commands_under(command, path=()):
    """Yield the words and the long flags of each command that can be run."""
    if not hasattr(command, "commands"):
        flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        yield path, {flag for flag in flags if flag.startswith("--")}
    for name, each in getattr(command, "commands", {}).items():
        yield from commands_under(each, (*path, name))


def test_the_commands_page_shows_every_command_with_every_flag():
    text = read(REFERENCE / "commands.md")
    usages = re.findall(r"`mailward ([^`]*)`", text)
    for path, flags in commands_under(MAILWARD):
        shown = [
            usage
            for usage in usages
            if len(words := usage.split()) >= len(path)
            and all(name in word.split("\\|") for name, word in zip(path, words, strict=False))
        ]
        assert shown, path
        assert flags <= set(re.findall(r"--[a-z-]+", " ".join(shown))), path
    assert [flag for each in MAILWARD.params for flag in each.opts if flag not in text] == []


def test_the_settings_page_shows_every_capability_and_variable():
    source = "".join(read(each) for each in ROOT.glob("src/**/*.py"))
    names = {*Capability, *re.findall(r"\bMAILWARD_[A-Z_]+", source)}
    text = read(REFERENCE / "settings.md")
    assert [name for name in names if f"| `{name}` |" not in text] == []


@each_page
def test_the_settings_that_it_names_exist(page):
    keys = set(setting_keys())
    tables = "|".join({key.partition(".")[0] for key in keys if "." in key} - {"gmail"})
    assert set(re.findall(rf"`((?:{tables})\.[a-z_]+)[` ]", read(page))) <= keys


@each_page
def test_the_source_files_that_it_names_exist(page):
    for path in re.findall(r"`((?:\w+/)+(?:\w+\.py)?|scripts/[\w-]+)`", read(page)):
        places = (ROOT, ROOT / "src" / "mailward")
        assert path in MADE_AT_RUN_TIME or any((each / path).exists() for each in places), path


def test_the_readme_leads_to_every_page():
    readme = read(ROOT / "README.md")
    paths = [each.relative_to(ROOT).as_posix() for each in ROOT.glob("docs/**/*.md")]
    assert [each for each in paths if each not in readme] == []


def test_the_settings_page_shows_every_setting_with_its_default(home):
    text = read(REFERENCE / "settings.md")
    shown = re.search(r"```toml\n(.*?)```", text, re.DOTALL)[1]
    assert SettingsSource(home.config).check(shown)[""] == Settings()
    for key in set(setting_keys()) - {"imported"}:
        assert re.search(rf"^(# )?{key.rpartition('.')[2]} = ", shown, re.MULTILINE), key
