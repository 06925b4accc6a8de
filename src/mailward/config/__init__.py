"""config.toml: what it may hold, reading it, and editing it."""

from mailward.config.loading import SettingsSource, snapshot
from mailward.config.model import Capability, Limit, Settings, parse_capabilities

__all__ = ["Capability", "Limit", "Settings", "SettingsSource", "parse_capabilities", "snapshot"]
