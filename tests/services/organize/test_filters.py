import pytest
from support.organizing import methods, names, own_labels, review_of

pytestmark = pytest.mark.anyio
SHOP = {"from": "shop@example.net"}


def rules(box):
    return [(rule["criteria"], rule["action"]) for rule in box.filters.values()]


async def test_filters_are_listed_by_label_name_and_forwarding_is_pointed_out(world, box):
    async with world.serve() as assistant:
        assert await assistant.list_filters() == {"filters": []}
        plain = box.add_filter(SHOP, {"addLabelIds": ["Bills"], "removeLabelIds": ["INBOX"]})
        assert await assistant.list_filters() == {
            "filters": [
                {"filter_id": plain, **SHOP, "add_labels": ["Bills"], "remove_labels": ["INBOX"]}
            ]
        }
        box.add_filter({"subject": "invoice"}, {"forward": "away@example.net"})
        listed = await assistant.list_filters()
    assert listed["filters"][0]["forward"] == "away@example.net"
    assert "forwards" in listed["warning"]


async def test_a_long_list_is_paged(world, box):
    made = [box.add_filter({"query": f"{n} " * 60}, {"addLabelIds": ["A"]}) for n in range(300)]
    async with world.serve() as assistant:
        pages = [await assistant.list_filters()]
        while cursor := pages[-1].get("next_cursor"):
            pages.append(await assistant.list_filters(cursor=cursor))
    assert len(pages) > 1
    assert [row["filter_id"] for page in pages for row in page["filters"]] == made


async def test_a_filter_that_labels_is_made_once_works_and_is_undone(world, box):
    asked = {**SHOP, "larger_than": 10, "actions": ["star"], "add_labels": ["Shops"]}
    async with world.serve() as assistant:
        made = await assistant.create_filter(**asked)
        assert (await assistant.create_filter(**asked), made["state"]) == (made, "done")
        assert list(box.filters) == [made["filter_id"]]
        assert names(box, box.receive(SHOP["from"])) == {"INBOX", "UNREAD", "STARRED", "Shops"}
        assert (await assistant.undo_change(change_id=made["change_id"]))["changed"] == 1
    assert box.filters == {}


async def test_a_lost_answer_makes_no_second_filter(world, box, google):
    google.drop("filters.create", when="after")
    async with world.serve() as assistant:
        await assistant.call("create_filter", **SHOP, actions=["star"])
        made = await assistant.create_filter(**SHOP, actions=["star"])
    assert (made["state"], [made["filter_id"]]) == ("done", list(box.filters))
    assert [call.status for call in google.calls if "filters.create" in call.method] == [0]


@pytest.mark.parametrize(
    "how",
    [
        *({"actions": [action]} for action in ("archive", "read", "trash")),
        {"remove_labels": ["INBOX"], "add_labels": ["Quiet"]},
        {"add_labels": ["trash"]},
        {"add_labels": ["CATEGORY_UPDATES"]},
    ],
)
async def test_a_filter_that_hides_mail_waits_for_the_owner(world, box, how):
    async with world.serve() as assistant:
        waiting = await assistant.create_filter(**SHOP, **how)
        assert (waiting["state"], box.filters, own_labels(box)) == ("waiting", {}, set())
        assert (await review_of(world, waiting)).details[0] == "If sender: shop@example.net"
        await world.approve(waiting["change_id"])
        made = await assistant.create_filter(**SHOP, **how)
    assert (made["change_id"], [made["filter_id"]]) == (waiting["change_id"], list(box.filters))


async def test_a_filter_that_could_test_a_code_waits_for_the_owner(world, box):
    async with world.serve() as assistant:
        waiting = await assistant.create_filter(query="482913", actions=["star"])
    assert (waiting["state"], box.filters) == ("waiting", {})


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({**SHOP, "forward": "away@example.net"}, "not_allowed"),
        ({**SHOP, "forward": "me@example.com", "add_labels": ["New"]}, "not_allowed"),
        ({"actions": ["star"]}, "invalid"),
        ({"from": " ", "actions": ["star"]}, "invalid"),
        ({"query": "subject:()", "actions": ["star"]}, "invalid"),
        ({"subject": "a\nb", "actions": ["star"]}, "invalid"),
        (SHOP, "invalid"),
        ({**SHOP, "add_labels": ["One", "Two"]}, "invalid"),
        ({**SHOP, "add_labels": ["Archive"]}, "invalid"),
        ({**SHOP, "remove_labels": ["Nope"]}, "not_found"),
    ],
)
async def test_forwarding_and_bad_input_are_refused(world, box, google, arguments, error):
    async with world.serve() as assistant:
        assert (await assistant.refused("create_filter", **arguments))["error"] == error
    assert not [method for method in methods(google) if "create" in method]
    async with world.owner() as owner:
        assert owner.items() == []


async def test_a_deleted_filter_comes_back_whole_and_once(world, box):
    criteria = {
        **SHOP,
        "to": "me@example.com",
        "subject": "bill",
        "query": "due",
        "negatedQuery": "paid",
        "hasAttachment": True,
        "excludeChats": True,
        "size": 9,
        "sizeComparison": "smaller",
    }
    filter_id = box.add_filter(criteria, {"addLabelIds": ["Bills"], "removeLabelIds": ["SPAM"]})
    before = rules(box)
    async with world.serve() as assistant:
        deleted = await assistant.delete_filter(filter_id=filter_id)
        assert box.filters == {}
        gone = await assistant.refused("delete_filter", filter_id=filter_id)
        undos = [await assistant.undo_change(change_id=deleted["change_id"]) for _ in range(2)]
    assert ([undo["changed"] for undo in undos], gone["error"]) == ([1, 0], "not_found")
    assert rules(box) == before


async def test_a_deleted_filter_that_hides_mail_comes_back_only_with_the_owner(world, box):
    criteria = {**SHOP, "hasAttachment": True, "negatedQuery": "paid"}
    filter_id = box.add_filter(criteria, {"addLabelIds": ["Bills"], "removeLabelIds": ["INBOX"]})
    before = rules(box)
    async with world.serve() as assistant:
        deleted = {"change_id": (await assistant.delete_filter(filter_id=filter_id))["change_id"]}
        waiting = await assistant.undo_change(**deleted)
        assert (await assistant.undo_change(**deleted), box.filters) == (waiting, {})
        assert (await review_of(world, waiting)).details[-2:] == (
            "If has attachment",
            "Archive it and label it “Bills”.",
        )
        await world.approve(waiting["change_id"])
        assert rules(box) == before
        box.filters.clear()
        again = await assistant.undo_change(**deleted)
    assert (again["state"], again["skipped"], box.filters) == ("done", 1, {})


@pytest.mark.parametrize("label", ["STARRED", "TRASH"])
async def test_undo_never_makes_a_filter_that_forwards(world, box, label):
    filter_id = box.add_filter(SHOP, {"forward": "away@example.net", "addLabelIds": [label]})
    async with world.serve() as assistant:
        deleted = await assistant.delete_filter(filter_id=filter_id)
        undone = await assistant.undo_change(change_id=deleted["change_id"])
    assert "will not bring it back" in deleted["note"]
    assert (undone["skipped"], box.filters) == (1, {})
