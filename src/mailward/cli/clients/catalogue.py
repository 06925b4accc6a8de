"""The clients that `install` knows, and where their configuration is on each system."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mailward.home import typed_path

# Codex starts servers without these, and then neither the review page nor the keychain opens.
_DESKTOP_VARIABLES = [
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
]


@dataclass(frozen=True)
class Client:
    title: str
    locate: Callable[[str], Path]  # takes the system, as `sys.platform` names it
    table: tuple[str, ...] = ("mcpServers",)  # the keys that lead to its servers
    extras: Mapping[str, object] = field(default_factory=dict)
    restart: str = "Restart it to load the tools"

    @property
    def file(self) -> Path:
        return self.locate(sys.platform)

    @property
    def seems_installed(self) -> bool:
        folder = self.file.parent
        return self.file.exists() or (folder != Path.home() and folder.is_dir())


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
        "Claude Desktop", _claude_desktop, restart="Quit it fully, then start it again"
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
        extras={"env_vars": _DESKTOP_VARIABLES},
    ),
    "gemini": Client("Gemini CLI", lambda _: Path.home() / ".gemini" / "settings.json"),
    "openclaw": Client(
        "OpenClaw",
        lambda _: Path.home() / ".openclaw" / "openclaw.json",
        table=("mcp", "servers"),
    ),
}
