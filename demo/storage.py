"""The temporary directory for the API's uploads and results, and its cleanup."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

_DIRECTORY_PREFIX = "shature-uploads-"
_RESULT_NAME = re.compile(r"shature-result-[0-9a-f]{32}\.(png|mp4|webp|gif)")
# Its standard input reaches end of file when the server exits, also after SIGKILL.
_WATCHDOG_SCRIPT = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@dataclass(frozen=True)
class FileStorage:
    """Gradio stores each upload in a subdirectory of `directory` that is named by a hash, so never in "results"."""

    directory: Path

    def create_result_path(self, suffix: str = "png") -> Path:
        (self.directory / "results").mkdir(parents=True, exist_ok=True)
        return self.directory / "results" / f"shature-result-{secrets.token_hex(16)}.{suffix}"

    def is_result(self, path: str) -> bool:
        """Return whether the untrusted `path` is one that `create_result_path` could have returned."""
        return Path(path).parent == self.directory / "results" and bool(_RESULT_NAME.fullmatch(Path(path).name))

    def contains_file(self, path: Path) -> bool:
        return path.resolve().is_relative_to(self.directory) and path.is_file()

    def remove_old_files(self, max_age_seconds: float) -> None:
        """Gradio's own cleanup misses uploads that no call used."""
        for path in self.directory.rglob("*"):
            with suppress(OSError):  # in use or already deleted; the next cleanup tries again
                if path.is_file() and path.stat().st_mtime < time.time() - max_age_seconds:
                    path.unlink()


@contextmanager
def open_file_storage() -> Iterator[FileStorage]:
    """Yield storage in a private temporary directory, which a watchdog process deletes when this process ends."""
    remove_orphaned_storage()
    root = Path(tempfile.mkdtemp(prefix=_DIRECTORY_PREFIX)).resolve()
    watchdog_command = [sys.executable, "-I", "-S", "-c", _WATCHDOG_SCRIPT, str(root)]
    with subprocess.Popen(watchdog_command, stdin=subprocess.PIPE, start_new_session=True), FileLock(root / "lock"):
        (root / "files").mkdir()  # only once the lock is held: `remove_orphaned_storage` relies on that order
        yield FileStorage(root / "files")


def remove_orphaned_storage() -> None:
    """Delete this user's storage directories that no process has locked, such as those left by a power failure."""
    for files in Path(tempfile.gettempdir()).glob(f"{_DIRECTORY_PREFIX}*/files"):
        root = files.parent
        with suppress(OSError):  # includes `filelock.Timeout`: that server is running
            if root.is_symlink() or (hasattr(os, "getuid") and root.stat().st_uid != os.getuid()):
                continue
            with FileLock(root / "lock", blocking=False):
                shutil.rmtree(files)
            shutil.rmtree(root)
