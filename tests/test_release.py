"""The files that describe a release agree with the package."""

import json
from pathlib import Path

from mailward import __version__

ROOT = Path(__file__).parents[1]


def test_the_bundle_and_the_registry_entry_carry_the_packages_version():
    manifest = json.loads((ROOT / "bundle" / "manifest.json").read_text("utf-8"))
    entry = json.loads((ROOT / "server.json").read_text("utf-8"))
    assert manifest["version"] == entry["version"] == __version__
    (package,) = entry["packages"]
    assert package["identifier"].endswith(f"/v{__version__}/mailward-{__version__}.mcpb")
