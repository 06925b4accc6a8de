import pytest
from support.organizing import methods, names, own_labels

pytestmark = pytest.mark.anyio


async def test_a_nested_label_gets_its_parents_and_a_colour_that_can_be_read(world, box, google):
    async with world.serve() as assistant:
        saved = await assistant.save_label(name="Clients/Acme/2026", color="Yellow")
        await assistant.save_label(name="clients/acme", color="#1C4587")
        await assistant.save_label(name="Clients/Acme/2026", color="yellow")
        listed = (await assistant.mailbox_status())["labels"]
    assert (saved["name"], saved["color"]) == ("Clients/Acme/2026", "#fad165")
    assert own_labels(box) == {"Clients", "Clients/Acme", "Clients/Acme/2026"} <= set(listed)
    assert [box.label_named(name).color for name in ("Clients/Acme/2026", "Clients/Acme")] == [
        {"backgroundColor": "#fad165", "textColor": "#000000"},
        {"backgroundColor": "#1c4587", "textColor": "#ffffff"},
    ]
    assert methods(google)["labels.create"] == 3


async def test_every_colour_that_the_tool_names_is_one_of_gmails(world, box):
    async with world.serve() as assistant:
        schema = (await assistant.tools())["save_label"].input_schema
        colors = schema["properties"]["color"]["description"].split(", ")
        for color in colors:
            await assistant.save_label(name=color, color=color)
    assert len({box.label_named(color).color["backgroundColor"] for color in colors}) == 12


async def test_a_rename_takes_the_children_along_and_is_undone(world, box):
    mail = box.receive(labels=["Work", "Work/Acme", "Workshop"])
    async with world.serve() as assistant:
        renamed = await assistant.save_label(name="work", new_name="Jobs", color="red")
        assert names(box, mail) == {"Jobs", "Jobs/Acme", "Workshop"}
        undos = [await assistant.undo_change(change_id=renamed["change_id"]) for _ in range(2)]
    assert [undo["changed"] for undo in undos] == [2, 0]
    assert names(box, mail) == {"Work", "Work/Acme", "Workshop"}
    assert box.label_named("Work").color is None


async def test_a_label_moved_under_its_own_name_keeps_a_parent(world, box):
    mail = box.receive(labels=["Work", "Work/Acme"])
    async with world.serve() as assistant:
        await assistant.save_label(name="Work", new_name="Work/Old")
    assert names(box, mail) == {"Work/Old", "Work/Old/Acme"}
    assert "Work" in own_labels(box)


async def test_undo_leaves_a_label_that_was_made_or_that_the_owner_has_renamed(world, box):
    label_id = box.label("Work")
    async with world.serve() as assistant:
        changes = [
            await assistant.save_label(name="New"),
            await assistant.save_label(name="Work", new_name="Jobs"),
        ]
        box.labels[label_id].name = "Mine"
        for change in changes:
            undone = await assistant.undo_change(change_id=change["change_id"])
            assert (undone["changed"], undone["skipped"], "note" in undone) == (0, 1, True)
    assert own_labels(box) == {"New", "Mine"}


async def test_labels_that_the_owner_makes_or_deletes_meanwhile_are_noticed(world, box):
    mail, old_id = box.receive(), box.label("Old")
    async with world.serve() as assistant:
        await assistant.mailbox_status()
        box.delete_label(old_id)
        box.label("Fresh")
        await assistant.organize_mail(message_ids=[mail.id], add_labels=["Old", "fresh"])
    assert names(box, mail) == {"INBOX", "UNREAD", "Old", "Fresh"}


@pytest.mark.parametrize("name", ["Clients / Acme", "Two  spaces"])
async def test_an_untidy_name_of_the_owners_is_found_as_it_is_listed(world, box, name):
    labelled, other = box.receive(labels=[name]), box.receive(labels=[])
    async with world.serve(label=name) as assistant:
        assert len((await assistant.search_mail())["threads"]) == 1
    async with world.serve() as assistant:
        await assistant.organize_mail(message_ids=[labelled.id], remove_labels=[name])
        await assistant.organize_mail(message_ids=[other.id], add_labels=[name])
        await assistant.save_label(name=name, color="red")
    assert (names(box, labelled), names(box, other), own_labels(box)) == (set(), {name}, {name})


async def test_a_label_that_has_a_reserved_name_already_can_be_renamed(world, box):
    box.labels[box.label("Later")].name = "Todo"
    async with world.serve() as assistant:
        await assistant.save_label(name="Todo", new_name="Tasks")
    assert own_labels(box) == {"Tasks"}


async def test_every_label_that_is_made_counts_against_the_budget(world, box):
    world.configure(limits={"labels": "3/day"})
    mail = box.receive()
    async with world.serve() as assistant:
        await assistant.refused("save_label", name="a/b/c/d")
        await assistant.refused("organize_mail", message_ids=[mail.id], add_labels=["x", "a/b/c"])
        assert own_labels(box) == set()
        await assistant.organize_mail(message_ids=[mail.id], add_labels=["a/b", "a/c"])
        assert "budget" in (await assistant.refused("save_label", name="x"))["message"]
    assert own_labels(box) == {"a", "a/b", "a/c"}


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        *(({"name": name}, "invalid") for name in ("Inbox", "all mail", "[Gmail]/Sent", "\\Seen")),
        *(({"name": name}, "invalid") for name in ("", "^k", "/a", "a/", "a\u202eb", "x" * 226)),
        ({"name": "New", "color": "#123456"}, "invalid"),
        ({"name": "Work", "new_name": "Trash"}, "invalid"),
        ({"name": "Work", "new_name": "x" * 222}, "invalid"),
        ({"name": "Work", "new_name": "bills"}, "conflict"),
        ({"name": "Work", "new_name": "Jobs"}, "conflict"),
        ({"name": "Nope", "new_name": "Other"}, "not_found"),
    ],
)
async def test_a_bad_name_or_colour_changes_nothing(world, box, arguments, error):
    existing = {"Work", "Work/Acme", "Bills", "Jobs/Acme"}
    box.receive(labels=existing)
    async with world.serve() as assistant:
        assert (await assistant.refused("save_label", **arguments))["error"] == error
    assert own_labels(box) == existing


async def test_status_pages_through_thousands_of_labels(world, box):
    wanted = [f"Client number {number} of the firm" for number in range(2500)]
    for name in wanted:
        box.label(name)
    async with world.serve() as assistant:
        pages = [await assistant.mailbox_status()]
        while cursor := pages[-1].get("next_cursor"):
            pages.append(await assistant.mailbox_status(cursor=cursor))
    listed = [name for page in pages for name in page["labels"] if name.startswith("Client")]
    assert sorted(listed) == sorted(wanted) and "budgets" in pages[0]


async def test_an_error_that_echoes_a_huge_name_stays_within_a_result(world, box):
    async with world.serve() as assistant:
        result = await assistant.call("save_label", **{"x" * 100_000: "y"})
    assert result.is_error and len(result.content[0].text) <= 30_000
