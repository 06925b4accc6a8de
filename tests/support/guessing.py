"""Guesses at a one-time code, and whether a tool tells a right one from a wrong one."""

import json
import re

from support.harness import json_of

CODE, WRONG = "739184", "739185"
SAYS = f"Your verification code is {CODE}."
VIEWS = ("needs_reply", "awaiting_reply", "new", "senders")

GUESSES = [
    *("{}", '"code is {}"', "-{}", "+{}", "lunch OR {}", "{{lunch {}}}", "-(-{})", "subject:{}"),
    *("from:login@example.net {}", "code:{}", 'from:""{}', "in:anywhere {}", "is:{}", "has:{}"),
    *("from:code.{}", "from:@{}", "code AROUND 3 {}", "filename:{}", "larger:{}x"),
]


def without_chance(result, guess):
    """A result less its random handles and the echo of the guess."""
    text = json.dumps(json_of(result)).replace(guess, "GUESS")
    return re.sub(r'"(next_cursor|change_id|expires)": "[^"]*"', r'"\1": ""', text)


async def told_apart(assistant, tool, form, right=CODE, wrong=WRONG, field="query", **arguments):
    answers = []
    for guess in (wrong, right, wrong):  # a right guess must not change later answers either
        result = await assistant.call(tool, **{field: form.format(guess)}, **arguments)
        assert "internal error" not in result.content[0].text
        answers.append(without_chance(result, guess))
    return len(set(answers)) > 1
