"""`mailward doctor` as its owner runs it."""

import json
from pathlib import Path

from support.signin import mailward


class Report:
    def __init__(self, text):
        self.text = text
        self.document = json.loads(text)
        self.findings = self.document["findings"]
        for private in (str(Path.home()), "me@example.com", "GOCSPX", "1//", "ya29."):
            assert private not in text
        assert all(
            each["cure"] for each in self.findings if each["status"] in ("broken", "warning")
        )
        assert self.document["ok"] == (not self.having("broken"))

    def having(self, status):
        return [each["check"] for each in self.findings if each["status"] == status]

    def words(self, check, status):
        found = [it for it in self.findings if (it["check"], it["status"]) == (check, status)]
        assert found, self.text
        return "\n".join(f"{it['about']}: {it['message']} {it['cure']}" for it in found)


def doctor(*flags, expect=0):
    return Report(mailward("doctor", "--json", *flags, expect=expect))
