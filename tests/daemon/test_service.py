"""The daemon's service files. A script that notes its arguments stands in for the manager."""

import os
import plistlib
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from mailward.admin.service import service_for
from mailward.cli.app import app
from mailward.errors import Unavailable
from mailward.home import Home

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it is about systemd")


@pytest.fixture
def awkward(tmp_path, monkeypatch):
    """A state folder and a proxy with what each file format has to escape."""
    monkeypatch.setenv("HTTPS_PROXY", "http://me:p%40$s@proxy.example:3128")
    return Home(tmp_path / "Zoë's $mail & 100%h <x>")


@pytest.fixture
def systemctl(tmp_path, monkeypatch):
    script = tmp_path / "bin" / "systemctl"
    script.parent.mkdir()
    script.write_text(f'#!/bin/sh\necho "$*" >> {script}.log\n')
    script.chmod(0o700)
    monkeypatch.setenv("PATH", str(script.parent))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return script


def daemon(*arguments):
    return CliRunner().invoke(app, ["daemon", *arguments])


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_unit_passes_systemds_own_check(awkward, tmp_path):
    service = service_for(awkward, "linux")
    unit = tmp_path / service.file.name
    unit.write_text(service.text, encoding="utf-8")
    checked = subprocess.run(
        ["systemd-analyze", "--user", "--man=no", "verify", unit],
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (checked.returncode, unit.name in checked.stderr) == (0, False), checked.stderr
    assert "Zoë's $$mail & 100%%h <x>\"\n" in service.text
    assert 'Environment="HTTPS_PROXY=http://me:p%%40$s@proxy.example:3128"\n' in service.text


def test_the_launch_agent_names_the_folder_and_the_proxy(awkward):
    agent = plistlib.loads(service_for(awkward, "darwin").text.encode())
    assert agent["ProgramArguments"][-4:] == ["daemon", "run", "--home", str(awkward.path)]
    assert agent["EnvironmentVariables"]["HTTPS_PROXY"] == os.environ["HTTPS_PROXY"]
    assert agent["KeepAlive"] is True


def test_the_task_needs_no_elevation_and_has_no_time_limit(awkward):
    service = service_for(awkward, "win32")
    task = ElementTree.fromstring(service.text.encode(service.encoding))
    assert task.findtext(".//{*}LogonTrigger/{*}UserId")
    assert task.findtext(".//{*}LogonType") == "InteractiveToken"
    assert task.findtext(".//{*}ExecutionTimeLimit") == "PT0S"
    assert task.findtext(".//{*}Arguments").endswith(f'--home "{awkward.path}"')


def test_each_state_folder_has_its_own_service(home, awkward):
    assert service_for(home, "linux").file.name == "mailward.service"
    assert service_for(awkward, "linux").file.name != "mailward.service"


@linux_only
def test_install_status_and_uninstall(home, systemctl):
    service, log = service_for(home), systemctl.with_suffix(".log")
    assert daemon("install", "--print").stdout == service.text
    assert not (service.installed or log.exists())
    assert "mailward daemon install" in daemon("status").stdout

    assert daemon("install").exit_code == 0
    assert service.file.read_text() == service.text
    assert service.file.stat().st_mode & 0o077 == 0  # a proxy's address can hold a password
    status = daemon("status")
    assert status.exit_code == 1
    assert "installed under systemd, and is not running" in status.stdout

    assert daemon("uninstall").exit_code == 0
    assert not service.installed
    assert log.read_text().splitlines() == [
        "--user daemon-reload",
        "--user enable --now mailward.service",
        "--user disable --now mailward.service",
    ]


@linux_only
def test_a_failed_install_says_why_and_leaves_nothing(home, systemctl):
    systemctl.write_text("#!/bin/sh\necho 'Failed to connect to bus' >&2\nexit 1\n")
    with pytest.raises(Unavailable, match="Failed to connect to bus"):
        service_for(home).install()
    assert not service_for(home).installed
