import pytest

from shature import ShaTureError
from shature.evaluation.speed import Row, time_app


def test_app_rows_are_read_as_json_lines_until_the_process_fails(tmp_path, monkeypatch):
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo/__init__.py").touch()
    (tmp_path / "demo/bench.py").write_text(
        "import json, sys\nprint(json.dumps({'name': ' '.join(sys.argv[1:]), 'value': 0.25, 'unit': 's'}))\nsys.exit(3)"
    )
    monkeypatch.chdir(tmp_path)
    rows = time_app("a.jpg")
    assert next(rows) == Row("--photo a.jpg", 0.25, "s")
    with pytest.raises(ShaTureError, match="status 3"):
        next(rows)


def test_only_durations_are_given_in_reference_passes():
    assert Row("pose", 0.25).format_markdown(0.1) == "| pose | 250 ms | 2.5 |"
    assert Row("memory", 512.3, "MB").format_markdown(0.1) == "| memory | 512 MB | |"
