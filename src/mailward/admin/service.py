"""Sets the daemon up under the user's own service manager, which needs no administrator."""

import getpass
import hashlib
import os
import plistlib
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

from mailward.auth import network
from mailward.errors import Invalid, Unavailable
from mailward.home import Home, replace_file

Command = Sequence[str]

_DESCRIPTION = "Mailward: scheduled mail, snoozes and approved work"
_UNIT = """\
[Unit]
Description={description}
StartLimitIntervalSec=0

[Service]
ExecStart={command}
{environment}Restart=always
RestartSec=30
# A browser that it has opened must outlive it.
KillMode=process

[Install]
WantedBy=default.target
"""
# The time trigger starts it again if it has ended. Without a UserId the task needs elevation.
_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>{description}</Description></RegistrationInfo>
  <Triggers>
    <LogonTrigger><UserId>{user}</UserId></LogonTrigger>
    <TimeTrigger>
      <Repetition><Interval>PT5M</Interval></Repetition>
      <StartBoundary>2020-01-01T00:00:00</StartBoundary>
    </TimeTrigger>
  </Triggers>
  <Principals>
    <Principal id="Author">
      <UserId>{user}</UserId>
      <LogonType>InteractiveToken</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
  </Settings>
  <Actions Context="Author">
    <Exec><Command>{program}</Command><Arguments>{arguments}</Arguments></Exec>
  </Actions>
</Task>
"""


@dataclass(frozen=True)
class Service:
    """The daemon of one state folder, as one service manager knows it."""

    manager: str
    file: Path
    text: str
    start: Sequence[Command]
    stop: Sequence[Command]
    log: str  # where to find what the daemon has said
    encoding: str = "utf-8"

    @property
    def installed(self) -> bool:
        return self.file.exists()

    def install(self) -> None:
        """Write the file and start the daemon, in place of any earlier one."""
        if self.installed:
            self._stop()
        self.file.parent.mkdir(parents=True, exist_ok=True)
        replace_file(self.file, self.text.encode(self.encoding))
        for command in self.start:
            if failure := _failure_of(command):
                self.uninstall()
                raise Unavailable(
                    f"{self.manager} did not start the daemon: {failure}",
                    "Nothing is installed. You can keep `mailward daemon run` open instead.",
                )

    def uninstall(self) -> None:
        self._stop()
        self.file.unlink(missing_ok=True)

    def _stop(self) -> None:
        for command in self.stop:
            _failure_of(command)  # it fails if the service is not running


def service_for(home: Home, platform: str = sys.platform) -> Service:
    name = "mailward"
    if home != Home.locate({}):
        name += "-" + hashlib.sha256(os.fsencode(home.path)).hexdigest()[:8]
    # The environment's own Python, unresolved, is a path that stays the same through an upgrade.
    command = [sys.executable, "-P", "-m", "mailward", "daemon", "run", "--home", str(home.path)]
    names = ("MAILWARD_GOOGLE_URL", *network.VARIABLES)
    environment = {each: os.environ[each] for each in names if os.environ.get(each)}
    if platform == "darwin":
        return _launchd(name, command, environment, home)
    if platform == "win32":
        return _task_scheduler(name, command, home)
    return _systemd(name, command, environment)


def _systemd(name: str, command: Command, environment: Mapping[str, str]) -> Service:
    unit, systemctl = f"{name}.service", ("systemctl", "--user")
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user")
    program, *arguments = command
    text = _UNIT.format(
        description=_DESCRIPTION,
        command=" ".join(map(_quoted, [program, *(one.replace("$", "$$") for one in arguments)])),
        environment="".join(f"Environment={_quoted(f'{k}={v}')}\n" for k, v in environment.items()),
    )
    start = [(*systemctl, "daemon-reload"), (*systemctl, "enable", "--now", unit)]
    stop = [(*systemctl, "disable", "--now", unit)]
    return Service("systemd", folder / unit, text, start, stop, f"`journalctl --user -u {name}`")


def _quoted(word: str) -> str:
    if not word.isprintable():
        raise Invalid("A path or a variable holds a control character.", "Remove it.")
    return '"{}"'.format(word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%"))


def _launchd(name: str, command: Command, environment: Mapping[str, str], home: Home) -> Service:
    label, log = f"local.{name}", home.path / "daemon.log"
    file = Path.home() / "Library" / "LaunchAgents" / f"{label}.plist"
    agent = {
        "Label": label,
        "ProgramArguments": command,
        "EnvironmentVariables": environment,
        "RunAtLoad": True,
        "KeepAlive": True,
        "ThrottleInterval": 30,
        "AbandonProcessGroup": True,
        "Umask": 0o077,
        "StandardErrorPath": str(log),
    }
    domain = f"gui/{Path.home().stat().st_uid}"
    start = [("launchctl", "bootstrap", domain, str(file))]
    stop = [("launchctl", "bootout", f"{domain}/{label}")]
    return Service("launchd", file, plistlib.dumps(agent).decode(), start, stop, str(log))


def _task_scheduler(name: str, command: Command, home: Home) -> Service:
    """A task takes the user's own environment, and `pythonw` opens no console window."""
    file = home.path / "daemon-task.xml"
    user = "\\".join(filter(None, [os.environ.get("USERDOMAIN"), getpass.getuser()]))
    text = _TASK.format(
        description=_DESCRIPTION,
        user=escape(user),
        program=escape(str(Path(command[0]).with_name("pythonw.exe"))),
        arguments=escape(subprocess.list2cmdline(command[1:])),
    )
    start = [
        ("schtasks", "/Create", "/TN", name, "/XML", str(file), "/F"),
        ("schtasks", "/Run", "/TN", name),
    ]
    stop = [("schtasks", "/End", "/TN", name), ("schtasks", "/Delete", "/TN", name, "/F")]
    return Service("Task Scheduler", file, text, start, stop, "the task's history", "utf-16")


def _failure_of(command: Command) -> str:
    """Run a command of the service manager. Return why it failed, or nothing."""
    try:
        ended = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=60, check=False
        )
    except FileNotFoundError:
        return f"there is no {command[0]} here."
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"{error}."
    return (ended.stderr.strip() or f"status {ended.returncode}.") if ended.returncode else ""
