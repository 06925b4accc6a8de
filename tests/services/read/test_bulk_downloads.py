import csv
from datetime import UTC, datetime
from pathlib import Path

import pytest
from support.documents import picture
from support.harness import json_of

from mailward.services.read import bulk_downloads

pytestmark = pytest.mark.anyio
DAY = datetime(2026, 3, 4, 12, tzinfo=UTC)


@pytest.fixture
def folder(world, tmp_path):
    world.configure(time_zone="UTC", files={"download_to": str(tmp_path / "downloads")})
    return tmp_path / "downloads"


@pytest.fixture
def unmasked(world, folder):
    """Spares a process for each file, where the test is not about secrets."""
    world.configure(mask_codes=False)


def bill(box, data=b"total 12", sender="Acme <billing@acme.example>", name="bill.txt", **more):
    files = [(name, "text/plain", data), *more.pop("also", ())]
    return box.receive(sender, attachments=files, received=DAY, **more)


def names(result):
    return [Path(path).name for path in result["paths"]]


def index_of(result):
    with Path(result["index"]).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


async def test_job_16_a_quarters_invoices_take_one_call(world, large, folder, monkeypatch):
    monkeypatch.setattr(bulk_downloads, "_SECONDS", 600)  # so that a busy machine does not matter
    steps = []

    async def progress(done, total, message):
        steps.append((done, total))

    async with world.serve("read,download") as assistant:
        query = {"query": "invoice newer_than:90d"}
        result = json_of(await assistant.client.call_tool("download_mail", query, None, progress))
    assert names(result) == [
        f"{datetime.fromtimestamp(each.internal_date / 1000, UTC):%Y-%m-%d}"
        f" {each.header('From').partition(' <')[0]} invoice.pdf"
        for each in large.invoices
    ]
    assert [(row["File"], row["Subject"]) for row in index_of(result)] == [
        (name, f"Invoice {2001 + number}") for number, name in enumerate(names(result))
    ]
    assert (set(result), steps[0], steps[-1]) == ({"paths", "index"}, (5, 45), (45, 45))


async def test_logos_and_what_is_saved_already_are_skipped(world, box, folder, unmasked):
    pictures = [("logo.png", "image/png", picture()), ("receipt.png", "image/png", picture())]
    bill(box, also=pictures)
    async with world.serve() as assistant:
        first = await assistant.download_mail(query="from:acme.example")
        again = await assistant.download_mail(query="from:acme.example")
        bill(box, b"total 13")  # the same name, day and size
        later = await assistant.download_mail(query="from:acme.example")
    assert names(first) == ["2026-03-04 Acme bill.txt", "2026-03-04 Acme receipt.png"]
    assert again == {"paths": [], "index": first["index"], "already_saved": 2, "logos_skipped": 1}
    assert (names(later), len(index_of(later))) == (["2026-03-04 Acme bill (1).txt"], 3)
    assert len(list(folder.iterdir())) == 5


async def test_names_stay_in_the_folder_and_cells_stay_text(world, box, folder, unmasked):
    subjects = ['=HYPERLINK("x")', "a;@SUM(1)", "00123", "1/2", 'Grüße, "Sam"']
    subjects = ["May 2026", "TRUE", "1E5", "Invoice May 2026", "May", *subjects]
    sender = '"-../../x" <a@example.org>'
    ids = [bill(box, each.encode(), sender, "run.exe", subject=each).id for each in subjects]
    async with world.serve() as assistant:
        result = await assistant.download_mail(message_ids=ids)
    assert {Path(path).parent for path in result["paths"]} == {folder}
    assert all(name.endswith(".download") for name in names(result))
    assert {row["Subject"] for row in index_of(result)} == {
        *('\'=HYPERLINK("x")', "a;'@SUM(1)", "'00123", "'1/2", subjects[-1]),
        *("'May 2026", "'TRUE", "'1E5", "Invoice May 2026", "May"),
    }
    assert index_of(result)[0]["From"].startswith("'-")


async def test_secrets_and_hidden_mail_are_left_out_of_the_set(world, box, folder):
    plain, outside = bill(box, labels=["Leads"]), bill(box, b"private")
    secret = bill(box, b"Your verification code is 482913.", name="code.txt", labels=["Leads"])
    async with world.serve(label="Leads") as assistant:
        result = await assistant.download_mail(message_ids=[secret.id, outside.id, plain.id])
    assert (names(result), result["missing"]) == (["2026-03-04 Acme bill.txt"], [outside.id])
    assert [(one["message_id"], one["name"]) for one in result["skipped"]] == [
        (secret.id, "code.txt")
    ]
    assert len(list(folder.iterdir())) == 2


async def test_a_set_past_one_calls_limit_goes_on_by_cursor(world, box, unmasked, monkeypatch):
    monkeypatch.setattr(bulk_downloads, "MAX_FILES", 4)
    ids = [bill(box, bytes([65 + number])).id for number in range(6)]
    async with world.serve() as assistant:
        first = await assistant.download_mail(message_ids=ids)
        rest = await assistant.download_mail(cursor=first["next_cursor"])
    assert (len(first["paths"]), len(rest["paths"]), "next_cursor" in rest) == (4, 2, False)
    assert [row["File"] for row in index_of(rest)] == sorted(names(first) + names(rest))


async def test_a_lack_of_quota_loses_no_file(world, box, unmasked, clock):
    world.configure(gmail={"units_per_minute": 620})
    ids = [bill(box, bytes([65 + number])).id for number in range(20)]
    async with world.serve() as assistant:
        result = await assistant.download_mail(message_ids=ids)
        assert result["retry_after"]
        while "next_cursor" in result:
            clock.advance(61)
            result = await assistant.download_mail(cursor=result["next_cursor"])
    assert len(index_of(result)) == 20


async def test_messages_are_saved_in_a_format_under_their_subjects(world, box, folder):
    box.receive("Acme <a@acme.example>", subject="Receipt 7", body="Paid.", received=DAY)
    async with world.serve() as assistant:
        result = await assistant.download_mail(query="from:acme.example", format="txt")
        assert (await assistant.download_mail(query="from:acme.example"))["paths"] == []
        assert (await assistant.refused("download_mail"))["error"] == "invalid"
    assert names(result) == ["2026-03-04 Acme Receipt 7.txt"]
