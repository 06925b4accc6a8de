"""The only two places where the model reaches the disk: the attach folder and the download folder.

A path is judged by its spelling first, so that a refusal says nothing about what lies outside.
It is then opened one step at a time, following no link, and the open file is what gets checked.
"""

import errno
import mimetypes
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from mailward import clock
from mailward.errors import Invalid, LimitReached, NotAllowed, NotFound, Unavailable
from mailward.home import Home
from mailward.mail.composing import MAX_FILE_BYTES
from mailward.mail.types import File
from mailward.policy.file_names import is_plain_folder_name, safe_name, split_extension

MAX_DOWNLOAD_BYTES = 100_000_000
MAX_PATH_CHARACTERS = 1_000

_HAS_DESCRIPTORS = os.open in os.supports_dir_fd
# O_NONBLOCK, because opening a named pipe would wait for a writer.
_CAREFULLY = sum(
    getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_NOCTTY", "O_BINARY")
)


def read_attachable(path: str, folder: Path | None, home: Home) -> File:
    """Read a file inside `folder`. `path` is absolute, starts with ~, or is relative to it."""
    if folder is None:
        raise NotAllowed("Attaching files from disk is off.", "The owner can attach it in Gmail.")
    steps = _steps_inside(path, folder, "attach")
    if not steps:
        raise _not_a_file()
    try:
        with _descend(folder, steps[:-1], home) as place:
            descriptor = place.open(steps[-1], os.O_RDONLY)
        try:
            data = _read(descriptor)
        finally:
            os.close(descriptor)
    except (FileNotFoundError, NotADirectoryError):
        raise NotFound("There is no such file in the attach folder.", "Check its name.") from None
    except OSError as error:
        raise Invalid(f"The file cannot be read: {error.strerror}.", "Tell the owner.") from None
    content_type, compression = mimetypes.guess_type(steps[-1])
    is_known = content_type is not None and compression is None
    return File(steps[-1], str(content_type) if is_known else "application/octet-stream", data)


def save_download(
    file: File, folder: Path, home: Home, subfolder: str = "", mark: bool = True
) -> Path:
    """Write a new file under a safe name, and return where. Nothing is ever overwritten."""
    if len(file.data) > MAX_DOWNLOAD_BYTES:
        raise LimitReached(
            f"A download may have at most {MAX_DOWNLOAD_BYTES:,} bytes.",
            "The owner can save it from Gmail.",
        )
    steps = _steps_inside(subfolder, folder, "download")
    if not all(map(is_plain_folder_name, steps)):
        raise Invalid("That cannot be the name of a folder.", "Use letters, digits and spaces.")
    try:
        with _descend(folder, steps, home, create=True) as place:
            name, descriptor = _create(place, safe_name(file.name))
            try:
                with os.fdopen(descriptor, "wb") as stream:
                    stream.write(file.data)
                    stream.flush()
                    if os.fstat(descriptor).st_size != len(file.data):
                        raise OSError(errno.EIO, "only part of it was written")
                    if mark:
                        _mark_as_downloaded(descriptor, place.path / name)
            except OSError:
                os.unlink(place.entry(name), dir_fd=place.descriptor)
                raise
            return place.path / name
    except OSError as error:
        raise Unavailable(
            f"The file could not be saved: {error.strerror}.",
            "Ask the owner to check the download folder.",
        ) from None


def find_download(file: File, folder: Path, home: Home) -> Path | None:
    """Return where the same bytes already lie under this name, or a numbered form of it."""
    with suppress(OSError), _descend(folder, (), home) as place:
        for name in _numbered(safe_name(file.name)):
            with suppress(NotAllowed):  # a link is not looked through
                status = place.status(name)
                if stat.S_ISREG(status.st_mode) and status.st_size == len(file.data):
                    with os.fdopen(place.open(name, os.O_RDONLY), "rb") as stream:
                        if stream.read(len(file.data) + 1) == file.data:
                            return place.path / name
    return None


@dataclass(frozen=True)
class _Place:
    """A folder, held open where the system allows, so that it cannot be swapped for a link."""

    path: Path
    descriptor: int | None

    def entry(self, name: str) -> str:
        return str(self.path / name) if self.descriptor is None else name

    def status(self, name: str) -> os.stat_result:
        status = os.lstat(self.entry(name), dir_fd=self.descriptor)
        is_junction = getattr(status, "st_reparse_tag", 0) & 0x20000000  # stands for another name
        if stat.S_ISLNK(status.st_mode) or is_junction:
            raise _through_link()
        return status

    def open(self, name: str, flags: int) -> int:
        expected = None if flags & os.O_CREAT else self.status(name)
        descriptor = os.open(self.entry(name), flags | _CAREFULLY, 0o600, dir_fd=self.descriptor)
        is_swapped = expected is not None and not os.path.samestat(expected, os.fstat(descriptor))
        if is_swapped or (self.descriptor is None and self.path.resolve() != self.path):
            os.close(descriptor)
            raise _through_link()
        return descriptor


def _steps_inside(path: str, folder: Path, purpose: str) -> tuple[str, ...]:
    path, folder = path.strip(), folder.expanduser()
    if len(path) > MAX_PATH_CHARACTERS or any(c < " " or "\ud800" <= c <= "\udfff" for c in path):
        raise Invalid("The path is too long or holds a control character.", "Check its spelling.")
    if path == "~" or path.startswith(("~/", f"~{os.sep}")):
        path = str(Path.home()) + path[1:]
    for root in (folder.absolute(), folder.resolve()):
        target = Path(os.path.normpath(root / path))
        if target.is_relative_to(root):
            steps = target.relative_to(root).parts
            if sys.platform != "win32" or not any(":" in step for step in steps):
                return steps
    raise NotAllowed(f"That path is outside the {purpose} folder.", f"Use one inside {folder}.")


@contextmanager
def _descend(
    folder: Path, steps: tuple[str, ...], home: Home, create: bool = False
) -> Iterator[_Place]:
    root = folder.expanduser().resolve()  # the owner's own choice may be a link
    _keep_out_of_state(root, steps, home)
    if create:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:

        def held(path: Path, descriptor: int | None) -> _Place:
            if descriptor is not None:
                stack.callback(os.close, descriptor)
            return _Place(path, descriptor)

        place = held(root, os.open(root, os.O_RDONLY | _CAREFULLY) if _HAS_DESCRIPTORS else None)
        for step in steps:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(place.entry(step), 0o700, dir_fd=place.descriptor)
            if _is_state(place.status(step), home):
                raise _in_state()
            opened = place.open(step, os.O_RDONLY) if _HAS_DESCRIPTORS else None
            place = held(place.path / step, opened)
        yield place


def _keep_out_of_state(root: Path, steps: tuple[str, ...], home: Home) -> None:
    """Refuse the state folder: by name, as it may not exist yet, and by identity, for links."""
    above = (path.stat() for path in (root, *root.parents) if path.exists())
    is_named = root.joinpath(*steps).is_relative_to(home.path.resolve())
    if is_named or any(_is_state(status, home) for status in above):
        raise _in_state()


def _is_state(status: os.stat_result, home: Home) -> bool:
    return home.path.exists() and os.path.samestat(status, home.path.stat())


def _read(descriptor: int) -> bytes:
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        raise _not_a_file()
    if status.st_nlink != 1:  # its other name may lie anywhere
        raise _through_link()
    if status.st_size <= MAX_FILE_BYTES:
        with os.fdopen(descriptor, "rb", closefd=False) as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
        if len(data) <= MAX_FILE_BYTES:
            return data
    raise LimitReached(
        f"The file is over Gmail's limit of {MAX_FILE_BYTES // 2**20} MB.", "Send a link to it."
    )


def _create(place: _Place, name: str) -> tuple[str, int]:
    names = _numbered(name)
    while True:
        name = next(names)
        with suppress(FileExistsError):
            return name, place.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL)


def _numbered(name: str) -> Iterator[str]:
    stem, extension = split_extension(name)
    yield name
    for copy in count(1):
        yield f"{stem} ({copy}){extension}"


def _mark_as_downloaded(descriptor: int, path: Path) -> None:
    """Mark the file so that the system warns before opening it, where the file system can."""
    with suppress(OSError):
        if sys.platform == "win32":
            Path(f"{path}:Zone.Identifier").write_bytes(b"[ZoneTransfer]\r\nZoneId=3\r\n")
        elif sys.platform == "darwin":
            import ctypes

            value = f"0081;{int(clock.now()):x};Mailward;".encode()
            size = ctypes.c_size_t(len(value))
            ctypes.CDLL(None).fsetxattr(descriptor, b"com.apple.quarantine", value, size, 0, 0)


def _not_a_file() -> Invalid:
    return Invalid("That path is not an ordinary file.", "Name a file in the attach folder.")


def _through_link() -> NotAllowed:
    return NotAllowed("That path goes through a link, and links are never followed.")


def _in_state() -> NotAllowed:
    return NotAllowed("That path is in Mailward's own folder, which is never read or written.")
