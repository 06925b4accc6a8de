import time

import pytest
from mcp.types import ElicitResult
from support.lists import newsletter

from mailward.policy.recipients import is_near_miss

pytestmark = pytest.mark.anyio
DANA = "dana.reyes@northwind.example"
LOOKALIKE = "dana.reyes@northwnd.example"


async def found(assistant, query):
    people = (await assistant.find_people(query=query))["people"]
    return [(each["address"], each["written_to"]) for each in people]


async def test_job_15_a_meeting_is_prepared_in_three_calls(world, box, google, large):
    name, _, address = large.regulars[3].rstrip(">").partition(" <")
    async with world.serve(None) as assistant:
        (person,) = (await assistant.find_people(query=name))["people"]
        assert (person["address"], person["name"], person["written_to"]) == (address, name, True)
        rows = await assistant.search_mail(query=f"{{from:{address} to:{address}}} newer_than:30d")
        read = await assistant.read_thread(thread_ids=[row["thread_id"] for row in rows["threads"]])
        assert "next_cursor" not in read
        assert {each.id for each in large.long_thread} < {m["message_id"] for m in read["messages"]}
        for query in ("philippa", "Phil"):
            assert await found(assistant, query) == [(large.only_copied, False)]
        first = name.split()[0]
        namesakes = {each.rstrip(">").partition("<")[2] for each in large.regulars if first in each}
        assert namesakes <= {
            address for address, written in await found(assistant, first) if written
        }


async def test_a_name_that_anyone_can_give_ranks_below_whom_the_owner_writes_to(world, box):
    for to in (DANA, DANA, "Dana Li <dana@example.org>"):
        box.write(to)
    box.receive(f"Dana Reyes <{DANA}>")
    box.receive("Dana Reyes <reyes@northwind.example>")
    box.write("reyes@northwind.example", headers={"Auto-Submitted": "auto-replied"})
    box.receive("Dana Spam <dana@spam.example>", labels=["SPAM"])
    async with world.serve() as assistant:
        await assistant.save_drafts(messages=[{"to": ["dana@planted.example"], "body": "x"}])
        assert await found(assistant, "Dana") == [
            (DANA, True),
            ("dana@example.org", True),
            ("reyes@northwind.example", False),
        ]
        # Her name is only in mail that she wrote, and the owner's mail to her still counts.
        assert (await found(assistant, 'Reyes, "Dana"'))[0] == (DANA, True)
        assert (await assistant.refused("find_people", query=" * "))["error"] == "invalid"


async def test_part_of_a_word_is_found_in_recent_mail_and_says_so(world, box):
    box.receive(cc="Jörg Müller <jm@example.org>", labels=[])
    box.write()
    async with world.serve() as assistant:
        result = await assistant.find_people(query="mull")
    assert ([each["name"] for each in result["people"]], "recent" in result["note"]) == (
        ["Jörg Müller"],
        True,
    )


async def test_only_mail_in_view_counts(world, box):
    world.configure(withhold_from=["clinic.example"])
    box.receive(DANA, cc="dana@clinic.example", labels=["Leads"])
    box.write([DANA, "dana@private.example"])
    async with world.serve(label="Leads") as assistant:
        assert await found(assistant, "dana") == [(DANA, False)]


async def test_a_code_in_a_senders_name_is_not_confirmed(world, box):
    box.receive("Code 482913 <login@acme.example>", subject="Your verification code is 482913")
    async with world.serve() as assistant:
        right, wrong = [await assistant.find_people(query=guess) for guess in ("482913", "482914")]
        assert right == wrong
        assert await found(assistant, "acme") == [("login@acme.example", False)]
    assert "482913" not in "".join(assistant.transcript)


@pytest.mark.parametrize(
    ("typed", "near"),
    [
        *((typed, True) for typed in ("tom1@northwnd.example", "tmo1@northwind.example")),
        *((typed, True) for typed in ("torn1@northwind.example", "tom1@northwind.exampple")),
        *((typed, False) for typed in ("tom2@northwind.example", "Tom1+x@northwind.example")),
        ("tom1@southwind.example", False),
    ],
)
def test_a_near_miss_is_one_slip(typed, near):
    assert is_near_miss(typed, "tom1@northwind.example") is near


@pytest.mark.parametrize("typed", ["dana.reyes@northwnd.example", "dana.ryes@northwind.example"])
async def test_a_mistyped_recipient_gets_a_did_you_mean(world, box, typed):
    box.write(DANA, received=1_600_000_000)
    for number in range(15):
        box.write(f"colleague{number}@northwind.example")
    letter = {"to": [typed, "colleague3@northwind.example", "new@example.org"], "body": "Hello."}
    async with world.serve() as assistant:
        (draft,) = (await assistant.save_drafts(messages=[letter]))["drafts"]
        prepared = await assistant.prepare_send(messages=[letter])
    assert draft["did_you_mean"] == prepared["preview"][0]["did_you_mean"] == [DANA]
    async with world.owner() as owner:
        flag = (await owner.review(owner.get(prepared["send_id"]))).letters[0].flags[0]
    assert flag.text.startswith(f"Did you mean {DANA}?")


async def test_only_the_owner_learns_of_a_near_miss_outside_the_fence(world, box):
    asked = []

    async def decline(context, params):
        asked.append(params.message)
        return ElicitResult(action="decline")

    world.configure(approval={"channels": ["client", "terminal"]})
    box.label("Leads")
    box.write(DANA)
    async with world.serve(label="Leads", elicitation_callback=decline) as assistant:
        send = await assistant.send({"to": ["dana.reyes@northwnd.example"], "body": "Hello."})
    assert (len(asked), DANA in "".join([*asked, *assistant.transcript])) == (1, False)
    async with world.owner() as owner:
        assert DANA in (await owner.review(owner.get(send["send_id"]))).letters[0].flags[0].text


async def test_on_the_hosted_way_a_frequent_recipient_crowds_out_no_other(world, google, box):
    world.connect(box, via="hosted")
    google.hosted.of(box).allow_reading()
    box.write("dana@example.org", received=time.time() - 9000)
    for number in range(31):
        box.write(DANA, received=time.time() - 8000 + number)
    box.receive("Dana Li <dana@example.org>")
    async with world.serve() as assistant:
        assert await found(assistant, "Dana") == [(DANA, True), ("dana@example.org", True)]


async def test_withheld_mail_does_not_show_as_others_who_may_match(world, box):
    world.configure(withhold_from=["clinic.example"])
    box.fill(30, "Oncology <group@lists.example>", headers={"Sender": "dr@clinic.example"})
    async with world.serve() as assistant:
        results = [await assistant.find_people(query=each) for each in ("Oncology", "Cardiology")]
    assert results[0] == results[1]


async def test_the_review_says_did_you_mean_on_the_hosted_way_too(world, google, box):
    world.connect(box, via="hosted")
    google.hosted.of(box).allow_reading()
    box.write(DANA)
    async with world.serve() as assistant:
        prepared = await assistant.prepare_send(messages=[{"to": [LOOKALIKE], "body": "Hello."}])
    async with world.owner() as owner:
        flag = (await owner.review(owner.get(prepared["send_id"]))).letters[0].flags[0]
    assert flag.text.startswith(f"Did you mean {DANA}?")


async def test_mail_that_left_a_list_makes_its_address_no_correspondent(world, box):
    box.write(DANA)
    news = newsletter(box, "club", offers=f"<mailto:{LOOKALIKE}>", way="mail")
    box.receive(f"Dana Reyes <{LOOKALIKE}>")
    async with world.serve() as assistant:
        await world.approve((await assistant.unsubscribe(message_ids=[news.id]))["change_id"])
        assert len(box.submissions) == 1
        assert await found(assistant, "Dana") == [(DANA, True), (LOOKALIKE, False)]
        prepared = await assistant.prepare_send(messages=[{"to": [LOOKALIKE], "body": "Hello."}])
    async with world.owner() as owner:
        flags = (await owner.review(owner.get(prepared["send_id"]))).letters[0].flags
    assert flags[0].text.startswith(f"Did you mean {DANA}?")
