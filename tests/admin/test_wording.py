import pytest

from mailward.admin.wording import for_owner


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        ("The owner has paused sending. Tell the owner.", "You have paused sending."),
        ("The owner's rules do not allow mail to my_id@a.test.", None),
        ("Do not send it again. list_outbox shows how it stands.", "Do not send it again."),
        ("Gmail cannot be reached (ConnectTimeout).", "Gmail cannot be reached."),
        ("The owner should run `mailward doctor`.", "Run `mailward doctor`."),
        (
            "Google asks the owner to confirm this, and they have not answered yet (a826fe9ed3f9).",
            "Google asks you to confirm this, and you have not answered yet.",
        ),
        ("The owner approves in no other way.", "You approve in no other way."),
        ("The owner can do it in their mail program.", "You can do it in your mail program."),
    ],
)
def test_an_error_is_addressed_to_the_owner(error, shown):
    assert for_owner(error) == (shown or error.replace("The owner's", "Your"))
