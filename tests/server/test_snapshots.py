"""What clients are offered is pinned. After a change that is meant, run scripts/tools-doc."""

import json
import os
from pathlib import Path

import pytest
from support.harness import EVERYTHING
from support.tools_page import tools_page

from mailward.config import Capability

pytestmark = pytest.mark.anyio

SNAPSHOTS = Path(__file__).parent / "snapshots"
PAGE = Path(__file__).parents[2] / "docs" / "reference" / "tools.md"
ALONE = [str(each) for each in Capability if each is not Capability.BULK_SEND]  # it needs send
SETS = {
    **{capability: {"allow": capability} for capability in ALONE},
    "bulk-send": {"allow": "send,bulk-send"},
    "default": {"allow": "read,draft"},
    "everything": {"allow": EVERYTHING},
    "fenced": {"allow": EVERYTHING, "label": "Leads"},
}


async def listing(world, **options):
    async with world.serve(**options) as assistant:
        client = assistant.client
        tools, prompts = (await client.list_tools()).tools, (await client.list_prompts()).prompts
        return {
            "instructions": client.instructions,
            "tools": [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools],
            "prompts": [prompt.model_dump(by_alias=True, exclude_none=True) for prompt in prompts],
        }


def assert_pinned(file, content):
    text = content if isinstance(content, str) else json.dumps(content, indent=1) + "\n"
    if os.environ.get("REWRITE_SNAPSHOTS"):
        file.write_text(text, "utf-8", newline="\n")
    assert file.read_text("utf-8") == text, "If the change is meant, run scripts/tools-doc."


@pytest.mark.parametrize("name", SETS)
async def test_each_capability_set_lists_what_is_pinned(world, box, name):
    box.label("Leads")
    offered = await listing(world, **SETS[name])
    assert_pinned(SNAPSHOTS / f"{name}.json", offered)
    assert await listing(world, **SETS[name], mode="legacy") == offered


@pytest.mark.parametrize(
    ("allowed", "share"),
    [(set(Capability) - {"delete", "download"}, 0.9), ({"read", "draft"}, 0.45)],
)
async def test_the_tool_list_stays_under_its_share_of_the_leanest_peers(world, allowed, share):
    """Counted as `scripts/bench peers` does, which found 12,337 characters for that peer."""
    tools = (await listing(world, allow=",".join(allowed)))["tools"]
    listed = [{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in tools]
    assert len(json.dumps(listed, ensure_ascii=False, separators=(",", ":"))) < share * 12_337


async def test_two_accounts_list_what_is_pinned(world, google):
    world.connect(google.account("work@example.com"))
    assert_pinned(SNAPSHOTS / "two-accounts.json", await listing(world, **SETS["default"]))


async def test_the_tools_page_follows_the_schemas(world):
    alone = {capability: await listing(world, **SETS[capability]) for capability in ALONE}
    assert_pinned(PAGE, tools_page(await listing(world), alone))
