import pytest
from support.reviewing import Opened


@pytest.fixture
def opened(home, tmp_path, monkeypatch):
    browser = Opened(tmp_path)
    monkeypatch.setenv("BROWSER", browser.command)
    return browser
