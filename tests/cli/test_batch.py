from pathlib import Path
from unittest import mock

import pytest
from PIL import Image

from shature import Result
from shature.io.images import load_photo
from tests.conftest import get_example_path, run_cli


@pytest.fixture
def pipeline(tmp_path, monkeypatch):
    """A mock pipeline that decodes its photos, in a working directory with people/{a,b}.png and tops/{x,y}.png."""
    monkeypatch.chdir(tmp_path)
    for name in ("people/a", "people/b", "tops/x", "tops/y"):
        Path(name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (32, 32), "red").save(f"{name}.png")
    pipeline = mock.Mock()
    pipeline.analyse.side_effect = load_photo
    pipeline.transfer.return_value = Result(Image.new("RGB", (32, 48), "blue"), None)
    monkeypatch.setattr("shature.pipeline.Pipeline.load", lambda *_: pipeline)
    return pipeline


def list_outputs():
    return sorted(path.name for path in Path("out").glob("[!.]*"))


def run_table(text, *flags, path="jobs.csv", output="out"):
    Path(path).write_text(text)
    return run_cli("batch", path, "-o", output, *flags)


def test_all_combinations_are_written_and_each_photo_is_analysed_once(pipeline):
    sources = "--people", "people", "--poses", "wave", "walk+wave", "--upper", "tops"
    assert run_cli("batch", *sources, "--contact-sheet", "sheet.jpg", "-o", "out") == 0
    assert list_outputs() == [f"{a}__{b}__{c}.png" for a in "ab" for b in ("walk+wave", "wave") for c in "xy"]
    assert (pipeline.analyse.call_count, pipeline.analyser.analyse_reference.call_count) == (2, 2)
    assert Image.open("sheet.jpg").width > 3 * 384


def test_cells_override_flags_and_paths_are_relative_to_the_table(pipeline):
    table = "Person;height;retarget;background;output\na.png;100;FALSE;#336699;one.jpg\nb.png;;;;\n"
    assert run_table(table, "--height", 64, path="people/jobs.csv") == 0
    calls = [call.kwargs for call in pipeline.transfer.call_args_list]
    values = [(call["height"], call["retarget"], call["background"]) for call in calls]
    assert values == [(100, False, "#336699"), (64, True, "keep")]
    assert list_outputs() == ["b.png", "one.jpg"]


def test_views_are_attached_to_their_photo_and_are_inputs(pipeline, capsys):
    pipeline.analyse.side_effect = lambda photo, views=(): (photo, views) if views else load_photo(photo)
    pipeline.analyser.analyse_reference.side_effect = lambda photo: photo
    table = "person,views,outfit,outfit_views\npeople/a.png,people/b.png | tops/y.png,tops/x.png,tops/y.png\n"
    assert run_table(table) == 0
    arguments = pipeline.transfer.call_args.kwargs
    names = [[Path(view.name).stem for view in arguments[column][1]] for column in ("person", "outfit")]
    assert (names, "views" in arguments) == ([["b", "y"], ["y"]], False)
    Image.new("RGB", (40, 40)).save("people/b.png")
    assert (run_table(table), pipeline.transfer.call_count) == (0, 2)
    assert run_table("person,views,output\npeople/a.png,tops/x.png,x.png\n", output="tops") == 1
    assert run_table("person,hair_views\npeople/a.png,tops/x.png\n") == 1
    errors = capsys.readouterr().err
    assert "also an input" in errors
    assert "hair_views but no hair" in errors


def test_a_second_run_repeats_only_changed_and_missing_outputs(pipeline, capsys):
    table = "person,pose,output\npeople/a.png,wave,1.png\npeople/a.png,{},2.png\npeople/a.png,,3.png\npeople/b.png,,\n"
    assert run_table(table.format("walk")) == 0
    assert run_table(table.format("walk")) == 0
    assert pipeline.transfer.call_count == 4
    Path("out/3.png").unlink()
    Image.new("RGB", (40, 40)).save("people/b.png")
    assert run_table(table.format("run")) == 0
    assert capsys.readouterr().out.endswith("3 written, 1 up to date, 0 failed\n")


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("missing.png,,x.png", "Can't read missing.png"),
        (",,x.png", "person is missing"),
        ("people/a.png,tall,x.png", "not an integer"),
        ("people/a.png,,x.png,extra", "in no column"),
        ("people/a.png,,x.txt", "suffix"),
        ("people/a.png,,GOOD.png", "earlier job"),
        ("people/a.png,,../x.png", "not inside"),
    ],
)
def test_a_failed_row_is_reported_and_the_others_are_written(pipeline, capsys, row, expected):
    assert run_table(f"person,height,output\npeople/b.png,,good.png\n{row}\n") == 1
    message, summary = capsys.readouterr().err.splitlines()
    assert message.startswith("Line 3 of jobs.csv: ")
    assert expected in message
    assert summary.startswith("1 of 2 jobs failed")
    assert list_outputs() == ["good.png"]


def test_no_input_is_overwritten(pipeline, capsys):
    content = Path("people/b.png").read_bytes()
    assert run_table("person,output\npeople/a.png,b.png\npeople/b.png,c.png\n", output="people") == 1
    assert run_cli("batch", "--people", "people", "-o", "people") == 1
    assert run_cli("batch", "--people", "people", "-o", "out", "--contact-sheet", "people/b.png") == 1
    assert capsys.readouterr().err.count(" an input") == 3
    assert Path("people/b.png").read_bytes() == content


def test_an_unknown_column_is_refused(pipeline, capsys):
    assert run_table("person,poze\npeople/a.png,wave\n") == 1
    assert "unknown column 'poze'" in capsys.readouterr().err


def test_a_row_gives_the_image_of_transfer(pipe, man, tmp_path, monkeypatch):
    monkeypatch.setattr("shature.pipeline.Pipeline.load", lambda *_: pipe)
    table = f"person,pose,height,quality,output\n{get_example_path('sunset-tee')},wave,64,fast,a.png\n"
    assert run_table(table, path=tmp_path / "jobs.csv", output=tmp_path) == 0
    assert (
        Image.open(tmp_path / "a.png").tobytes()
        == pipe.transfer(man, "wave", height=64, quality="fast").image.tobytes()
    )
