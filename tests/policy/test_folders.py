import os
import stat
import sys
import threading
from pathlib import PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.errors import Invalid, LimitReached, MailwardError, NotAllowed, NotFound, Unavailable
from mailward.mail.composing import MAX_FILE_BYTES
from mailward.mail.types import File
from mailward.policy.file_names import safe_name
from mailward.policy.folders import MAX_DOWNLOAD_BYTES, read_attachable, save_download

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links, pipes and modes")
DATA = b"\xfb\xff\x00\r\n"


@pytest.fixture
def folder(home):
    folder = home.path.parent / "Attach"
    (folder / "sub").mkdir(parents=True)
    (folder / "sub" / "report.pdf").write_bytes(DATA * 100_000)
    (folder.parent / "Attach-private").mkdir()
    (folder.parent / "Attach-private" / "report.pdf").write_text("private")
    return folder


def named(name):
    return File(name, "application/octet-stream", DATA)


@pytest.mark.parametrize(
    "form", ["sub/report.pdf ", "~/Attach/sub/report.pdf", "{}/sub/./report.pdf"]
)
def test_attaches_by_any_spelling(folder, home, form):
    file = read_attachable(form.format(folder), folder, home)
    assert file == File("report.pdf", "application/pdf", DATA * 100_000)


@posix_only
@pytest.mark.parametrize("form", ["../Attach-private/{}", "~/Attach-private/{}", "door/{}"])
def test_a_refusal_does_not_tell_whether_an_outside_file_exists(folder, home, form):
    (folder / "door").symlink_to(folder.parent / "Attach-private")
    messages = set()
    for name in ("report.pdf", "missing.pdf"):
        with pytest.raises(NotAllowed) as refusal:
            read_attachable(form.format(name), folder, home)
        messages.add(refusal.value.message)
    assert len(messages) == 1


@posix_only
def test_only_plain_files_within_the_limit_attach(folder, home):
    private = folder.parent / "Attach-private" / "report.pdf"
    (folder / "soft").symlink_to(private)
    (folder / "hard").hardlink_to(private)
    os.mkfifo(folder / "pipe")
    with (folder / "big").open("wb") as stream:
        stream.truncate(MAX_FILE_BYTES + 1)
    expected = {"soft": NotAllowed, "hard": NotAllowed, "big": LimitReached, "gone": NotFound}
    expected |= dict.fromkeys(["pipe", "sub", "", "a\0b", "x" * 300], Invalid) | {
        "pipe/a": NotFound
    }
    for path, error in expected.items():
        with pytest.raises(error):
            read_attachable(path, folder, home)
    with pytest.raises(NotAllowed):
        read_attachable("sub/report.pdf", None, home)


def test_the_state_folder_is_never_read_or_written(home):
    home.write(home.config, "allow = []")
    for root, path in ((home.path.parent, ".mailward/config.toml"), (home.path, "config.toml")):
        with pytest.raises(NotAllowed):
            read_attachable(path, root, home)
    with pytest.raises(NotAllowed):
        save_download(named("a"), home.path / "downloads", home)
    assert list(home.path.iterdir()) == [home.config]


@posix_only
def test_swapping_a_folder_for_a_link_never_leaks(folder, home):
    (folder / "link").symlink_to(folder.parent / "Attach-private")
    stop = threading.Event()

    def swap():
        while not stop.is_set():
            for name in ("sub", "link"):
                (folder / name).rename(folder / "moving")
                (folder / "moving").rename(folder / name)

    thread = threading.Thread(target=swap)
    thread.start()
    try:
        for _ in range(500):
            try:
                assert read_attachable("moving/report.pdf", folder, home).data != b"private"
            except MailwardError:
                continue
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("RE: plan.eml", "RE_ plan.eml"),
        ("", "attachment"),
        ("A" * 400 + ".pdf", "A" * 116 + ".pdf"),
        ("../../a.txt", "_.._a.txt"),
        (".bashrc", "bashrc"),
        ("nul.txt", "mail-nul.txt"),
        ("CLAUDE.md", "mail-CLAUDE.md"),
        ("agents.MD. ", "mail-agents.MD"),
        ("photo\u202egpj.exe", "photogpj.exe.download"),
        ("報告.pdf", "報告.pdf"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_downloads_get_safe_names_and_exact_bytes(tmp_path, home, name, saved):
    path = save_download(named(name), tmp_path / "new", home)
    assert (path, path.read_bytes()) == (tmp_path.resolve() / "new" / saved, DATA)


@posix_only
def test_a_download_is_private_and_overwrites_nothing(folder, home):
    (folder / "a.txt").symlink_to(folder.parent / "target")
    paths = [save_download(named("a.txt"), folder, home) for _ in range(2)]
    assert [path.name for path in paths] == ["a (1).txt", "a (2).txt"]
    assert paths[0].stat().st_mode & 0o777 == 0o600
    assert not (folder.parent / "target").exists()


@posix_only
def test_a_subfolder_stays_inside(folder, home):
    (folder / "door").symlink_to(folder.parent)
    for inside in ("x/example.com", str(folder / "x/example.com")):
        assert save_download(named("a"), folder, home, inside).parent == folder / "x/example.com"
    for outside in ("../a", str(folder.parent), "door", "door/a", "~"):
        with pytest.raises(NotAllowed):
            save_download(named("a"), folder, home, outside)
    with pytest.raises(Invalid):
        save_download(named("a.md"), folder, home, ".claude/commands")
    assert not (folder.parent / "a").exists()


@given(st.text(st.characters() | st.sampled_from("./\\: \ud800"), max_size=200))
def test_any_name_becomes_one_short_visible_component(name):
    safe = safe_name(name)
    assert PureWindowsPath(safe).parts == (safe,)
    assert len(safe.encode()) <= 140 and safe[0] != "." and safe[-1] not in ". "


def test_a_download_past_the_limit_writes_nothing(tmp_path, home):
    huge = File("a.bin", "application/octet-stream", bytes(MAX_DOWNLOAD_BYTES + 1))
    with pytest.raises(LimitReached):
        save_download(huge, tmp_path / "Downloads", home)
    assert not (tmp_path / "Downloads").exists()


def test_a_download_that_does_not_fit_leaves_no_part_behind(tmp_path, home):
    resource = pytest.importorskip("resource")
    file = File("a.bin", "application/octet-stream", bytes(50_000_000))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (40_000_000, limits[1]))
    try:
        with pytest.raises(Unavailable, match="could not be saved"):
            save_download(file, tmp_path / "Downloads", home)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list((tmp_path / "Downloads").iterdir()) == []


@posix_only
def test_where_folders_cannot_be_held_open_links_are_still_refused(folder, home, monkeypatch):
    monkeypatch.setattr("mailward.policy.folders._HAS_DESCRIPTORS", False)  # as on Windows
    (folder / "link").symlink_to(folder.parent / "Attach-private")
    saved = save_download(named("a.bin"), folder, home, "sub", mark=False)
    assert read_attachable(str(saved), folder, home).data == DATA
    with pytest.raises(NotAllowed):
        read_attachable("link/report.pdf", folder, home)


def altered_fstat(monkeypatch, field):
    """Make `os.fstat` report one more in that field of its tuple."""
    real = os.fstat
    monkeypatch.setattr(
        os, "fstat", lambda fd: os.stat_result(v + (n == field) for n, v in enumerate(real(fd)))
    )


def test_a_download_that_is_cut_short_in_silence_is_removed(tmp_path, home, monkeypatch):
    altered_fstat(monkeypatch, stat.ST_SIZE)
    with pytest.raises(Unavailable, match="only part"):
        save_download(named("a.bin"), tmp_path / "Downloads", home)
    assert list((tmp_path / "Downloads").iterdir()) == []


def test_a_file_that_is_swapped_between_the_look_and_the_opening_is_refused(
    folder, home, monkeypatch
):
    altered_fstat(monkeypatch, stat.ST_INO)
    with pytest.raises(NotAllowed, match="link"):
        read_attachable("sub/report.pdf", folder, home)


def test_the_state_folder_is_known_under_another_name(folder, home, monkeypatch):
    """As where the file system ignores case. The check by name would not see it there."""
    monkeypatch.setattr("mailward.policy.folders._keep_out_of_state", lambda *_: None)
    home.write(home.config, "")
    with pytest.raises(NotAllowed):
        read_attachable(str(home.config), folder.parent, home)


@pytest.mark.parametrize("path", ["sub/report\n.pdf", "sub/../" * 200 + "sub/report.pdf"])
def test_a_path_is_short_and_has_no_control_character(folder, home, path):
    with pytest.raises(Invalid, match="too long or holds"):
        read_attachable(path, folder, home)
