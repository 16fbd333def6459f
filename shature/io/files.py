"""Atomic writes, and size-limited reads."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from shature.errors import ShaTureError, WriteError

PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 64_000_000
_TEMPORARY_NAME = re.compile(r"\.[0-9a-f]{32}\.(part|lock)")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block raises no exception.

    A process's first write to a directory deletes the temporary files that killed processes left in it.
    """
    path = Path(path)
    if "\0" in str(path):
        raise ShaTureError(f"Can't write {str(path)!r}: remove the NUL character from the path.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_orphaned_files(path.parent.absolute())
        with _own_temporary_file(path.parent / f".{uuid.uuid4().hex}.part") as temporary_path:
            yield temporary_path
            temporary_path.replace(path)
    except OSError as error:
        raise WriteError(
            f"Can't write {path} ({error.strerror or error}): free some space or use another path."
        ) from error


@contextmanager
def _own_temporary_file(path: Path, *, blocking: bool = True) -> Iterator[Path]:
    """Hold the lock of `path` during the block, then delete both. The kernel releases a killed process's lock."""
    from filelock import FileLock  # imports asyncio, which would slow down `shature --help`

    lock_path = path.with_suffix(".lock")
    lock = FileLock(lock_path, blocking=blocking)
    lock.acquire()
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
        lock.release()
        with suppress(OSError):
            lock_path.unlink()


@lru_cache(maxsize=1024)  # listing the directory for every file would make a large batch quadratic
def _remove_orphaned_files(directory: Path) -> None:
    for path in directory.glob(".*"):
        if _TEMPORARY_NAME.fullmatch(path.name):
            # filelock's Timeout, an OSError, means that the writer is still running.
            with suppress(OSError), _own_temporary_file(path.with_suffix(".part"), blocking=False):
                pass


def read_bytes(path: PathLike, max_bytes: int, name: str | None = None) -> bytes:
    """Return a file's content, refusing more than `max_bytes`. Error messages use `name`, or else the path."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise ShaTureError(f"Can't read {name or path} ({error.strerror}): check the path.") from error
    if len(content) > max_bytes:
        raise ShaTureError(f"{name or path} is larger than {max_bytes / 10**6:g} MB: split it into smaller files.")
    return content


def read_text(path: PathLike) -> str:
    """Return the text of a UTF-8, UTF-16 or UTF-32 file of at most `MAX_TEXT_BYTES`, without its byte order mark."""
    content = read_bytes(path, MAX_TEXT_BYTES)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise ShaTureError(f"{path} is not Unicode text: save it again as UTF-8.") from error
