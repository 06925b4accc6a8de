"""The clients that `install` knows, and where their configuration is on each system."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from mailward.auth import network
from mailward.home import typed_path

# Without these, neither the review page nor the keychain opens on Linux.
_DESKTOP_VARIABLES = (
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "DBUS_SESSION_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
    "XDG_CURRENT_DESKTOP",
    "XDG_CONFIG_HOME",
    "XDG_DATA_DIRS",
    "WSL_DISTRO_NAME",
    "BROWSER",
)
_VARIABLES = (*_DESKTOP_VARIABLES, *network.VARIABLES)


@dataclass(frozen=True)
class Client:
    title: str
    locate: Callable[[str], Path]  # takes the system, as `sys.platform` names it
    table: tuple[str, ...] = ("mcpServers",)  # the keys that lead to its servers
    extras: Mapping[str, object] = field(default_factory=dict)
    strips: tuple[str, ...] = ()  # variables that the server needs, and would not inherit
    # How an entry passes one on: listed in `env_vars`, or in `env` as ${NAME} or as its value.
    passes_by: Literal["name", "reference", "value"] = "value"
    # By system, its process, if it rewrites its file from memory and so must be quit first.
    process: Mapping[str, str] = field(default_factory=dict)

    @property
    def file(self) -> Path:
        return self.locate(sys.platform)

    @property
    def seems_installed(self) -> bool:
        folder = self.file.parent
        return self.file.exists() or (folder != Path.home() and folder.is_dir())

    def is_running(self) -> bool:
        """Whether its process is seen. False where there is no way to look."""
        if not (name := self.process.get(sys.platform)):
            return False
        command = ["pgrep", "-lx", name]
        if sys.platform == "win32":
            command = ["tasklist", "/NH", "/FI", f"IMAGENAME eq {name}"]
        try:
            listed = subprocess.run(command, capture_output=True, timeout=10).stdout
        except (OSError, subprocess.TimeoutExpired):
            return False
        return name.lower().encode() in listed.lower()


def _from(variable: str, default: Path) -> Path:
    return typed_path(os.environ.get(variable, "").strip() or default, variable)


def _applications(system: str) -> Path:
    if system == "darwin":
        return Path.home() / "Library" / "Application Support"
    if system == "win32":
        return _from("APPDATA", Path.home() / "AppData" / "Roaming")
    return _from("XDG_CONFIG_HOME", Path.home() / ".config")


def _claude_desktop(system: str) -> Path:
    folder = _applications(system) / "Claude"
    if system == "win32":
        # The Microsoft Store build reads its own copy of AppData.
        packages = _from("LOCALAPPDATA", Path.home() / "AppData" / "Local") / "Packages"
        folder = min(packages.glob("Claude_*/LocalCache/Roaming/Claude"), default=folder)
    return folder / "claude_desktop_config.json"


CLIENTS = {
    "claude-desktop": Client(
        "Claude Desktop",
        _claude_desktop,
        strips=_VARIABLES,
        process={"darwin": "Claude", "win32": "claude.exe", "linux": "claude-desktop"},
    ),
    "claude-code": Client(
        "Claude Code",
        lambda _: _from("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json",
        extras={"type": "stdio"},
    ),
    "cursor": Client("Cursor", lambda _: Path.home() / ".cursor" / "mcp.json"),
    "vscode": Client(
        "VS Code",
        lambda system: _applications(system) / "Code" / "User" / "mcp.json",
        table=("servers",),
        extras={"type": "stdio"},
    ),
    "codex": Client(
        "Codex",
        lambda _: _from("CODEX_HOME", Path.home() / ".codex") / "config.toml",
        table=("mcp_servers",),
        strips=_VARIABLES,
        passes_by="name",
    ),
    "gemini": Client(
        "Gemini CLI",
        lambda _: Path.home() / ".gemini" / "settings.json",
        # It withholds names with AUTH or CERT in them, and addresses that hold a password.
        strips=("XAUTHORITY", *network.VARIABLES),
        passes_by="reference",
    ),
    "openclaw": Client(
        "OpenClaw",
        lambda _: Path.home() / ".openclaw" / "openclaw.json",
        table=("mcp", "servers"),
        strips=_VARIABLES,
    ),
}
