"""Starting with too little, and calls that make no sense."""

import pytest
from support.harness import World

from mailward.policy.capabilities import COMPOSE, READONLY

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_with_no_account_it_starts_says_how_to_connect_and_then_works(
    home, google, box, mode
):
    world = World(home, google)
    async with world.stdio(allow=None, mode=mode) as assistant:
        assert "mailward connect" in (await assistant.mailbox_status())["note"]
        refusal = await assistant.refused("search_mail")
        assert (refusal["error"], "mailward connect" in refusal["hint"]) == ("auth", True)
        world.connect(box)
        assert (await assistant.search_mail())["threads"] == []


async def test_the_list_follows_the_granted_scopes(world, box):
    world.connect(box, scopes=[READONLY, COMPOSE])
    async with world.serve() as assistant:
        tools = await assistant.tools()
        refusal = await assistant.refused("organize_mail", query="x", actions=["archive"])
    assert "confirm_send" in tools
    assert not {"organize_mail", "list_filters", "delete_forever"} & set(tools)
    assert (refusal["error"], "gmail.modify" in refusal["message"]) == ("not_allowed", True)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [(["--allow", "read,sned"], "sned"), (["--account", "x@example.com"], "x@example.com")],
)
async def test_a_bad_flag_stops_the_server(world, arguments, named):
    done = await world.run("serve", *arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert named in done.stderr and "Traceback" not in done.stderr


async def test_a_config_broken_while_serving_refuses_every_call_until_mended(world, home):
    async with world.serve() as assistant:
        home.config.write_text("[send]\nblokced = []")
        assert "send.blokced" in (await assistant.refused("search_mail"))["message"]
        world.configure()
        await assistant.search_mail()


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("search_mail", {"qeury": "x"}),
        ("search_mail", {"limit": 101}),
        ("search_mail", {"limit": True}),
        ("search_mail", {"cursor": "made up"}),
        ("read_mail", {}),
        ("read_mail", {"message_ids": []}),
        ("read_mail", {"message_ids": [5]}),
        ("triage_mail", {"view": "everything"}),
        ("save_drafts", {"messages": [{"body": "x" * 1_000_001}]}),
        ("no_such_tool", {}),
    ],
)
async def test_bad_arguments_are_invalid(world, tool, arguments):
    async with world.serve() as assistant:
        assert (await assistant.refused(tool, **arguments))["error"] == "invalid"


async def test_gmail_out_of_reach_is_unavailable(world, google):
    async with world.serve() as assistant:
        await assistant.search_mail()
        google.stop()
        assert (await assistant.refused("search_mail"))["error"] == "unavailable"
