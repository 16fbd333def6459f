import subprocess
import sys
from contextlib import contextmanager

import pytest

from shature import ShaTureError
from shature.io import files
from shature.io.files import atomic_write, read_text
from tests.conftest import ROOT

WRITER = """
import sys
from shature.io.files import atomic_write

with atomic_write(sys.argv[1]) as path:
    path.write_text("from the child")
    print(flush=True)
    sys.stdin.read()
"""


@contextmanager
def start_writer(path):
    """Yield a process that stays inside `atomic_write(path)` until its stdin is closed."""
    command = [sys.executable, "-c", WRITER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT) as process:
        process.stdout.readline()
        yield process


def test_a_write_removes_the_temporary_files_of_a_killed_process_only(tmp_path):
    (tmp_path / ".notes.part").write_text("the user's file")
    with start_writer(tmp_path / "killed.txt") as process:
        process.kill()
    assert len(list(tmp_path.glob("*.part"))) == 2
    with atomic_write(tmp_path / "next.txt") as path:
        path.write_text("")
    assert {path.name for path in tmp_path.iterdir()} == {".notes.part", "next.txt"}


def test_a_write_keeps_the_temporary_file_of_a_running_process(tmp_path):
    with start_writer(tmp_path / "slow.txt"), atomic_write(tmp_path / "fast.txt") as path:
        path.write_text("")
    assert (tmp_path / "slow.txt").read_text() == "from the child"
    assert {path.name for path in tmp_path.iterdir()} == {"slow.txt", "fast.txt"}


def test_text_over_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 1000)
    (path := tmp_path / "pairs.csv").write_text("a" * 1000)
    assert len(read_text(path)) == 1000
    path.write_text("a" * 1001)
    with pytest.raises(ShaTureError, match=r"pairs\.csv is larger than 0\.001 MB"):
        read_text(path)
