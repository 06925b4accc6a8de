"""config.toml: what it may hold, reading it, and editing it."""

from mailward.config.model import Capability, Limit, Settings, parse_capabilities
from mailward.config.source import SettingsSource, snapshot

__all__ = ["Capability", "Limit", "Settings", "SettingsSource", "parse_capabilities", "snapshot"]
