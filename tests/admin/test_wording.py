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
    ],
)
def test_an_error_is_addressed_to_the_owner(error, shown):
    assert for_owner(error) == (shown or error.replace("The owner's", "Your"))
