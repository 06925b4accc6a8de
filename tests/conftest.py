import os
import shutil
import signal
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support import fork_server

from mailward.home import Home

pytest_plugins = ["support.ways_in"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every command that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Without cached bytecode, every command that the tests start would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def forks():
    with fork_server.running() if fork_server.AVAILABLE else nullcontext("") as address:
        yield address


@pytest.fixture(autouse=True)
def quick_start(request, forks, monkeypatch):
    fresh = request.node.get_closest_marker("fresh_python")
    monkeypatch.setenv("FORK_SERVER", "" if fresh else forks)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty user profile, with no keychain, no browser and no way to the real Google."""
    profile = tmp_path / "profile"
    profile.mkdir()
    for name in os.environ:
        ours = name.startswith(("MAILWARD_", "GMAIL_", "SAFE_GMAIL_", "IMAP_", "SSL_CERT_"))
        if ours or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(profile))
    monkeypatch.setenv("USERPROFILE", str(profile))
    monkeypatch.setenv("MAILWARD_HOME", str(profile / ".mailward"))
    monkeypatch.setenv("MAILWARD_GOOGLE_URL", "http://127.0.0.1:0")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setenv("BROWSER", "true")
    return Home.locate()


@pytest.fixture
def google(home, monkeypatch):
    """The practice mailbox, with every Google address pointed at it."""
    from mailward.practice import PracticeGoogle

    with PracticeGoogle(units_per_minute=None) as practice:
        monkeypatch.setenv("MAILWARD_GOOGLE_URL", practice.url)
        yield practice


@pytest.fixture
def box(google):
    return google.account("me@example.com", name="Sam Rivers")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the outside test files are not in ../shared")
    return SHARED


@pytest.fixture(scope="session")
async def chromium(anyio_backend):
    """One browser for the whole process, since a start costs seconds. For async tests only."""
    from playwright.async_api import async_playwright

    path = shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.skip("Chromium is not installed")
    flags = (
        "--no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync"
        " --disable-background-networking --disable-component-update"
    )
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=path, args=flags.split()) as browser,
    ):
        yield browser


@pytest.fixture
def world(home, google, box):
    """`box` is connected, with every scope."""
    from support.harness import World

    world = World(home, google)
    world.connect(box)
    return world


@pytest.fixture
def opened(home, tmp_path, monkeypatch):
    from support.reviewing import Opened

    browser = Opened(tmp_path)
    monkeypatch.setenv("BROWSER", browser.command)
    return browser


@pytest.fixture
def clock(world, tmp_path):
    """The time of this process, of Google and of what `world` starts. Waits on it end at once."""
    from support.clock import SettableClock

    from mailward.clock import Clock, use

    settable = SettableClock(tmp_path / "clock")
    use(settable)
    world.google.clock = settable.now
    world.command = settable.command
    yield settable
    use(Clock())


@pytest.fixture
def large(request, google, box, world):
    """Fills `box` with 60,000 messages, and gives what is in it: see `practice.large.Contents`.

    `world` then has default settings, and Gmail's real quota is on. For a mailbox without
    categories: `@pytest.mark.parametrize("large", [{"categories": False}], indirect=True)`.
    """
    from mailward.practice import large

    world.use_default_settings()
    google.units_per_minute = 6000
    return large.seed(box, **getattr(request, "param", {}))
