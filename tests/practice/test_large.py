"""The large mailbox holds what it says, and the practice mailbox follows one clock."""

import time

import httpx2
from support.letters import files_of


def test_the_large_mailbox_holds_what_it_says(large, box):
    assert (len(box.messages), len(large.waiting), len(large.list_mail)) == (60_000, 38, 2000)
    assert set(large.list_mail + large.waiting) <= set(box.search("in:inbox newer_than:30d"))
    assert len(box.search("label:Newsletters")) == 20_000
    assert {one.id for one in box.search('in:sent ("I will" OR "I\'ll")')} == set(large.promises)
    assert len(large.promises) == 22
    assert box.search("filename:invoice.pdf newer_than:90d") == large.invoices[::-1]
    assert b"Invoice 2001" in files_of(large.invoices[0].raw)["invoice.pdf"]
    assert box.thread(large.long_thread[0].thread_id) == large.long_thread
    assert len(box.search(f"cc:{large.only_copied}")) == 2
    busiest = large.lists[0]
    assert set(box.search(f"from:{busiest.address} in:inbox")) == set(busiest.recent)
    assert busiest.url in busiest.recent[0].header("List-Unsubscribe")
    assert box.write(reply_to=large.waiting[0]).thread_id == large.waiting[0].thread_id


def test_dates_tokens_and_quota_follow_the_clock(google, box):
    now = [time.time() + 86_400 * 400]
    google.clock, google.units_per_minute = lambda: now[0], 1
    mail, token = box.receive(), google.access_token(box)
    assert mail.internal_date == int(now[0] * 1000)

    def status():
        url = f"{google.url}/gmail/v1/users/me/profile"
        return httpx2.get(url, headers={"Authorization": f"Bearer {token}"}).status_code

    assert (status(), status()) == (200, 403)
    now[0] += 61
    assert (status(), box.search("newer_than:1h")) == (200, [mail])
    now[0] += 3600
    assert (status(), box.search("newer_than:1h")) == (401, [])
