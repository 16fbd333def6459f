import shutil

import numpy as np
import pytest
from PIL import Image

from shature import ShaTureError
from shature.data.benchmark import Benchmark
from shature.evaluation.generation import PairGenerator
from shature.evaluation.pair_files import assign_file_names, find_generated_files
from shature.resources import BUILTIN_DATA
from tests.conftest import run_cli


@pytest.fixture(autouse=True)
def _copy_source_as_result(monkeypatch):
    def generate_images(generator):
        return ((pair, generator.benchmark.load(pair[0])[0].pixels) for pair in generator.benchmark.pairs)

    monkeypatch.setattr(PairGenerator, "generate_images", generate_images)


def write_photos(directory, names):
    """Write photos whose grey level is 20 times their index."""
    for index, name in enumerate(names):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (32, 32), (20 * index,) * 3).save(directory / name)


def write_table(path, pairs):
    path.write_text("from,to\n" + "".join(f"{source},{target}\n" for source, target in pairs))
    return path


def test_colliding_pairs_get_separate_files_that_evaluate_finds(tmp_path):
    names = ["a.jpg", "a.png", "a/b.jpg", "a_b.jpg", "c.jpg", "t.jpg"]
    write_photos(tmp_path / "photos", names)
    table = write_table(tmp_path / "pairs.csv", [(name, "t.jpg") for name in names[:-1]])
    assert run_cli("generate", "--images", tmp_path / "photos", "--pairs", table, "-o", tmp_path / "out") == 0
    assert (tmp_path / "out/c___t.png").is_file()
    for index, name in enumerate(names[:-1]):  # one at a time, so that the table shows no collision
        benchmark = Benchmark.open(tmp_path / "photos", write_table(table, [(name, "t.jpg")]))
        (path,) = find_generated_files(tmp_path / "out", benchmark).values()
        assert np.asarray(Image.open(path)).mean() == pytest.approx(20 * index, abs=1)


@pytest.mark.parametrize(
    "pairs",
    [
        [("A.jpg", "t.jpg"), ("a.jpg", "t.jpg")],
        [("\u00e9.jpg", "t.jpg"), ("e\u0301.jpg", "t.jpg")],
        [("a___b.jpg", "c.jpg"), ("a.jpg", "b___c.jpg")],
        [("é" * 100 + ".jpg", "é" * 100 + f"{index}.jpg") for index in range(2)],
    ],
)
def test_names_are_unique_and_valid_on_any_file_system(pairs):
    names = list(assign_file_names(pairs).values())
    assert names[0][-16:] != names[1][-16:] and all(name[-17] == "-" for name in names)
    assert max(len(name.encode()) for name in names) <= 255


@pytest.mark.parametrize("output", ["photos", "link", "missing/../photos"])
def test_generate_writes_nothing_if_an_output_is_an_input(tmp_path, capsys, output):
    write_photos(tmp_path / "photos", ["a.png", "b.png", "b___a.png"])
    (tmp_path / "link").symlink_to(tmp_path / "photos")
    table = write_table(tmp_path / "pairs.csv", [("a.png", "b___a.png"), ("b.png", "a.png")])
    before = {path: path.read_bytes() for path in (tmp_path / "photos").iterdir()}
    assert run_cli("generate", "--images", tmp_path / "photos", "--pairs", table, "-o", tmp_path / output) == 1
    assert "also an input" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in (tmp_path / "photos").iterdir()} == before


def test_evaluate_does_not_overwrite_its_table(tmp_path, capsys):
    table = write_table(tmp_path / "pair_scores.csv", [("0000/00.jpg", "0000/01.jpg")])
    assert run_cli("evaluate", "--images", BUILTIN_DATA, "--pairs", table, "-o", tmp_path) == 1
    assert "also an input" in capsys.readouterr().err


def test_results_are_found_through_another_alias_of_their_photos(tmp_path):
    names = [f"bounding_box_test/0001_c{camera}s1_001051_03.jpg" for camera in (1, 2)]
    write_photos(tmp_path / "photos", names)
    tables = write_table(tmp_path / "paths.csv", [names]), write_table(tmp_path / "bare.csv", [[n[18:] for n in names]])
    for written, read in (tables, tables[::-1]):
        assert run_cli("generate", "--images", tmp_path / "photos", "--pairs", written, "-o", tmp_path / "out") == 0
        assert len(find_generated_files(tmp_path / "out", Benchmark.open(tmp_path / "photos", read))) == 1
        shutil.rmtree(tmp_path / "out")


def test_one_file_is_never_scored_for_two_pairs(tmp_path):
    write_photos(tmp_path, ["photos/a.jpg", "photos/a.png", "photos/t.jpg", "out/a___t.png"])
    table = write_table(tmp_path / "pairs.csv", [("a.jpg", "t.jpg"), ("a.png", "t.jpg")])
    with pytest.raises(ShaTureError, match="matches both"):
        find_generated_files(tmp_path / "out", Benchmark.open(tmp_path / "photos", table))
