import pytest
from support.gmail_http import client


@pytest.fixture
def api(google, box):
    """An HTTP client with every scope on `box`."""
    with client(google, google.access_token(box)) as http:
        yield http
