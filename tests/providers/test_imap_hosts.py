# ruff: noqa: F811 (fixtures are imported, and then named as arguments)
"""IMAP as real hosts are reported to behave, imitated by a relay in front of Dovecot."""

import re

import pytest
from support.harness import World
from support.imap import NOON, dovecot, letter, subjects_found  # noqa: F401

from mailward.admin.connect import ImapServer
from mailward.auth.accounts import Account, Accounts
from mailward.errors import Invalid, Unavailable
from mailward.providers.imap import standard
from mailward.providers.protocol import Detail, Query, ThreadRef

pytestmark = pytest.mark.anyio

BY_ID = re.compile(rb'(HEADER "(?:References|In-Reply-To|Message-ID)") "([^"]*)"')


def icloud(line):
    """Matches only a whole id, in its brackets."""
    return BY_ID.sub(lambda key: key[0] if key[2][:1] == b"<" else key[1] + b' "none"', line), None


def silent(line):
    return BY_ID.sub(rb'\1 "none"', line), None


def yahoo(line):
    return silent(line)[0], b"NO [SERVERBUG]" if BY_ID.search(line) else None


def unfetchable(bad, goes_on):
    """Answers NO to a FETCH of these UIDs, after the other messages or only the earlier ones."""

    def quirk(line):
        if not (fetch := re.search(rb"UID FETCH (\S+)", line)):
            return line, None
        runs = [[*map(int, run.split(b":"))] for run in fetch[1].split(b",")]
        uids = [uid for run in runs for uid in range(run[0], run[-1] + 1)]
        if not (hit := bad.intersection(uids)):
            return line, None
        given = [uid for uid in uids if uid not in bad and (goes_on or uid < min(hit))]
        uid_set = b",".join(b"%d" % uid for uid in given or [99999])
        return line.replace(fetch[0], b"UID FETCH " + uid_set), b"NO Some could not be FETCHed"

    return quirk


@pytest.fixture
def world(home, dovecot):
    account = Account(dovecot.address, "imap", None, "127.0.0.1", dovecot.server.port, False, False)
    Accounts(home).save(account, {"password": dovecot.server.password}, "file")
    return World(home, google=None)


def from_ana(site, subject, key, folder="INBOX", **headers):
    site.add(letter(subject, to=site.address, headers={"Message-ID": key, **headers}), folder)


@pytest.mark.parametrize("quirk", [icloud, silent, yahoo])
async def test_threads_are_whole_where_headers_cannot_be_searched(
    world, dovecot, quirk, monkeypatch
):
    monkeypatch.setattr(standard, "_NEWEST", 1)
    from_ana(dovecot, "Chairs für alle", "<1@x>")
    from_ana(dovecot, "Tables", "<2@x>")
    from_ana(dovecot, "Lamps", "<3@x>", "Leads")
    for subject, key in [("AW: Chairs für alle", "<1@x>"), ("Another subject", "<3@x>")]:
        reply = letter(subject, dovecot.address, "ana@example.org", headers={"References": key})
        dovecot.add(reply, "SENT")
    dovecot.server.quirk = quirk
    async with world.serve() as assistant:
        for word, count in [("Lamps", 2), ("Tables", 1), ("Chairs", 2)]:
            (row,) = (await assistant.search_mail(query=f"from:ana subject:{word}"))["threads"]
            assert (await assistant.read_thread(thread_id=row["thread_id"]))["count"] == count
    async with world.serve() as assistant:  # which has not seen that id
        assert (await assistant.read_thread(thread_id=row["thread_id"]))["count"] == 2


async def test_a_message_that_has_gone_is_not_blamed_on_the_server(dovecot):
    from_ana(dovecot, "Chairs", "<1@x>")
    from_ana(dovecot, "Re: Chairs", "<2@x>", References="<1@x>")
    mailbox, owner = dovecot.open(), dovecot.server.owner
    (ref,) = (await mailbox.list_threads(Query(), 9)).items
    owner.select_folder("INBOX")
    owner.delete_messages([2])
    (thread,) = (await mailbox.get_threads([ThreadRef(ref.id)], Detail.LABELS)).found.values()
    assert len(thread.messages) == 1
    assert not [each for each in dovecot.commands if re.search("SEARCH.*SUBJECT", str(each))]


@pytest.mark.parametrize("goes_on", [True, False])
@pytest.mark.parametrize("bad", [{1}, {4, 9}])
async def test_a_message_that_cannot_be_fetched_costs_only_itself(dovecot, bad, goes_on):
    dovecot.fill("Leads", [(letter(str(uid)), NOON + uid) for uid in range(1, 10)])
    mailbox = dovecot.open()
    ids = [ref.id for ref in (await mailbox.list_messages(Query(), 9)).items]
    dovecot.server.quirk = unfetchable(bad, goes_on)
    rest = [str(uid) for uid in range(9, 0, -1) if uid not in bad]
    assert await subjects_found(dovecot.open()) == rest
    missing = (await mailbox.get_messages(ids, Detail.FULL)).missing
    assert [error.code for error in missing.values()] == ["unavailable"] * len(bad)


async def test_a_server_that_gives_out_nothing_is_not_an_empty_mailbox(dovecot):
    dovecot.fill("Leads", [(letter(), NOON)] * 4)
    dovecot.server.quirk = unfetchable({1, 2, 3, 4}, goes_on=True)
    with pytest.raises(Unavailable, match="could not be FETCHed"):
        await subjects_found(dovecot.open())


async def test_under_a_fence_a_repeated_draft_is_saved_once_until_it_is_deleted(world, dovecot):
    from_ana(dovecot, "Chairs", "<1@x>", "Leads")
    owner = dovecot.server.owner

    async def save():
        async with world.serve(label="Leads") as assistant:
            (row,) = (await assistant.search_mail())["threads"]
            reply = {"in_reply_to": row["message_id"], "body": "Ten euros."}
            (draft,) = (await assistant.save_drafts(messages=[reply]))["drafts"]
        owner.select_folder("Brouillons")
        return draft["draft_id"], draft["thread_id"], owner.search()

    first = await save()
    assert await save() == first and first[2] == [1]
    owner.delete_messages([1])
    owner.expunge()
    assert (await save())[2] == [2]


async def test_a_fenced_lead_that_the_owner_has_answered_needs_no_reply(world, dovecot):
    for number, subject in enumerate(["Chairs", "Tables"]):
        headers = {"Message-ID": f"<{number}@x>"}
        lead = letter(subject, to=dovecot.address, body="What do they cost?", headers=headers)
        dovecot.server.add(lead, "Leads", [rb"\Answered"] * (subject == "Chairs"))
    async with world.serve(label="Leads") as assistant:
        waiting = (await assistant.triage_mail(view="needs_reply"))["threads"]
    assert [row["subject"] for row in waiting] == ["Tables"]
    assert dovecot.selected() == {("EXAMINE", "Leads")}


@pytest.mark.parametrize(
    ("address", "given", "meant"),
    [
        ("me@gmail.com", {}, ImapServer("imap.gmail.com", 993)),
        ("me@company.example", {}, ImapServer("imap.gmail.com", 993)),
        ("me@icloud.com", {}, ImapServer("imap.mail.me.com", 993, username="me")),
        ("me@own.example", {"host": "imap.mail.me.com"}, ImapServer("imap.mail.me.com", 993)),
        ("me@ymail.com", {}, ImapServer("imap.mail.yahoo.com", 993)),
        ("me@fastmail.fm", {}, ImapServer("imap.fastmail.com", 993)),
        ("me@proton.me", {}, ImapServer("127.0.0.1", 1143, tls=False)),
        ("me@yahoo.com", {"host": "a.test", "port": 143}, ImapServer("a.test", 143, starttls=True)),
        (
            "me@a.test",
            {"host": "a.test", "starttls": True},
            ImapServer("a.test", 143, starttls=True),
        ),
        ("me@a.test", {"host": "localhost", "tls": False}, ImapServer("localhost", 143, tls=False)),
    ],
)
def test_an_address_is_enough_to_find_the_server(address, given, meant):
    assert ImapServer(**given).for_address(address) == meant


@pytest.mark.parametrize(
    ("address", "host"), [("me@hotmail.com", ""), ("me@work.example", "Outlook.Office365.com")]
)
def test_outlook_is_said_to_take_no_password(address, host):
    with pytest.raises(Invalid, match="take no password"):
        ImapServer(host).for_address(address)


async def test_a_user_name_is_kept_and_used_in_place_of_the_address(home, dovecot):
    from_ana(dovecot, "Chairs", "<1@x>")
    world = World(home, google=None)
    server = ["--host", "127.0.0.1", "--port", str(dovecot.server.port), "--no-tls"]
    names = ["--address", "alias@example.net", "--username", dovecot.address]
    done = await world.run(
        "connect", "--via", "imap", *server, *names, stdin=dovecot.server.password
    )
    assert done.returncode == 0, done.stderr
    async with world.serve() as assistant:
        assert [row["subject"] for row in (await assistant.search_mail())["threads"]] == ["Chairs"]


async def test_lists_say_that_the_server_has_kept_mail_back(world, dovecot):
    for number in range(1, 7):
        from_ana(dovecot, f"Chairs {number}", f"<{number}@x>")
    dovecot.server.quirk = unfetchable({2, 3, 5}, goes_on=True)
    async with world.serve() as assistant:
        results = [
            await assistant.search_mail(),
            await assistant.search_mail(query="chairs"),  # now only the bad ones are fetched
            await assistant.triage_mail(view="needs_reply", days=36500),
        ]
    for result in results:
        assert len(result["threads"]) == 3
        assert "would not give out" in result["missing"][0]["message"]
    assert not results[2]["complete"]


async def test_a_message_that_went_bad_stops_neither_new_mail_nor_a_download(
    world, dovecot, tmp_path
):
    world.configure(files={"download_to": str(tmp_path / "downloads")})
    for number in range(1, 4):
        from_ana(dovecot, f"Chairs {number}", f"<{number}@x>")
    async with world.serve("read,download") as assistant:
        rows = (await assistant.search_mail())["threads"]
        assert len(rows) == 3
        dovecot.server.quirk = unfetchable({1}, goes_on=True)
        new = await assistant.triage_mail(view="new", days=36500)
        ids = [row["message_id"] for row in reversed(rows)]
        saved = await assistant.download_mail(message_ids=ids, format="txt")
    assert (len(new["threads"]), new["complete"], len(new["missing"])) == (2, True, 1)
    assert (len(saved["paths"]), saved["missing"]) == (2, ids[:1])
    assert "would not give out" in saved["note"]
