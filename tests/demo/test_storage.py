import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from demo.storage import FileStorage, open_file_storage, remove_orphaned_storage
from tests.demo.support import REPOSITORY_ROOT

_STORE_UPLOAD_SCRIPT = """
from demo.storage import open_file_storage
with open_file_storage() as storage:
    (storage.directory / "me.jpg").touch()
    print(storage.directory / "me.jpg", flush=True)
    input()
"""


def test_uploads_are_deleted_after_sigkill(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", _STORE_UPLOAD_SCRIPT],
        cwd=REPOSITORY_ROOT,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        assert Path(process.stdout.readline().strip()).is_file()
        process.kill()
        deadline = time.monotonic() + 60
        while any(tmp_path.iterdir()) and time.monotonic() < deadline:
            time.sleep(0.05)
    assert list(tmp_path.iterdir()) == []


def test_startup_deletes_orphaned_storage_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    orphaned, unrelated = tmp_path / "shature-uploads-x/files", tmp_path / "shature-results/files"
    for directory in (orphaned, unrelated):
        directory.mkdir(parents=True)
    (tmp_path / "shature-uploads-link").symlink_to(unrelated.parent)
    with open_file_storage() as storage:
        assert not orphaned.parent.exists()
        remove_orphaned_storage()
        assert storage.directory.is_dir() and unrelated.is_dir()
    assert not storage.directory.parent.exists()


def test_only_old_files_are_removed(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).touch()
    os.utime(tmp_path / "old", (0, 0))
    FileStorage(tmp_path).remove_old_files(3600)
    assert [path.name for path in tmp_path.iterdir()] == ["new"]
