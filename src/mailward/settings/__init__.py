"""config.toml: what it may hold, reading it, and editing it."""

from mailward.settings.loading import SettingsSource
from mailward.settings.model import Capability, Limit, Settings, parse_capabilities

__all__ = ["Capability", "Limit", "Settings", "SettingsSource", "parse_capabilities"]
