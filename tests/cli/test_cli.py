import json
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from shature.io.pose_files import read_pose
from tests.conftest import ROOT, get_example_path, run_cli

PERSON = get_example_path("sunset-tee")


def test_a_written_pose_is_accepted_by_transfer(tmp_path, man):
    pose_path, output = tmp_path / "pose.json", tmp_path / "a.jpg"
    assert run_cli("pose", PERSON, "-o", pose_path) == 0
    assert np.allclose(read_pose(pose_path).points, man.pose.points, atol=0.01, equal_nan=True)
    assert run_cli("transfer", get_example_path("blue-shirt"), "--pose", pose_path, "--height", 256, "-o", output) == 0
    assert Image.open(output).size == (176, 256)


@pytest.mark.parametrize(("flags", "expected"), [([], "best"), (["--quality", "fast"], "fast")])
def test_quality_is_passed_to_the_pipeline(tmp_path, flags, expected):
    with mock.patch("shature.pipeline.Pipeline.load") as load:
        assert run_cli("transfer", PERSON, *flags, "-o", tmp_path / "a.png") == 0
    assert load.return_value.transfer.call_args.kwargs["quality"] == expected


def test_views_are_passed_with_their_photo(tmp_path, capsys):
    flags = "--view", "b.jpg", "--view", "c.jpg", "--shoes-view", "e.jpg", "-o", tmp_path / "a.png"
    with mock.patch("shature.pipeline.Pipeline.load") as load:
        assert run_cli("transfer", PERSON, *flags) == 1
        assert run_cli("transfer", PERSON, *flags, "--shoes", "d.jpg") == 0
    assert "--shoes-view is given without --shoes" in capsys.readouterr().err
    load.return_value.analyse.assert_called_with(PERSON, views=[Path("b.jpg"), Path("c.jpg")])
    load.return_value.reference.assert_called_with(Path("d.jpg"), "shoes", views=[Path("e.jpg")])


def test_parse_writes_the_labels_as_palette_indices(tmp_path, man):
    assert run_cli("parse", PERSON, "-o", tmp_path / "a.png") == 0
    assert np.array_equal(Image.open(tmp_path / "a.png"), man.labels)


@pytest.mark.parametrize("cause", ["No person", "not an image", "no pants"])
def test_an_invalid_photo_gives_one_line_with_its_cause_and_no_output(tmp_path, capsys, cause):
    path = tmp_path / "bad.jpg"
    arguments = [path]
    if cause == "No person":
        Image.linear_gradient("L").save(path)
    elif cause == "not an image":
        path.write_text("text")
    else:
        Image.open(get_example_path("black-hair")).crop((0, 0, 832, 700)).save(path)
        arguments = [PERSON, "--pants", path]
    assert run_cli("transfer", *arguments, "-o", tmp_path / "out.png") == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert "bad.jpg" in message
    assert cause in message
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("output", ["input.png", "link.png", "missing/../input.png"])
@pytest.mark.parametrize(
    "arguments",
    [
        ["transfer"],
        *(["transfer", PERSON, flag] for flag in ("--pose", "--face", "--upper", "--pants", "--checkpoint")),
        ["pose"],
        ["parse"],
        ["generate", "--images", ".", "--annotations"],
    ],
)
def test_an_output_never_overwrites_an_input(tmp_path, monkeypatch, capsys, arguments, output):
    monkeypatch.chdir(tmp_path)
    shutil.copy(PERSON, "input.png")
    (tmp_path / "link.png").symlink_to("input.png")
    assert run_cli(*arguments, "input.png", "-o", output) == 1
    assert "is also an input" in capsys.readouterr().err
    assert (tmp_path / "input.png").read_bytes() == PERSON.read_bytes()


def test_a_repeated_pose_is_refused(tmp_path, capsys):
    assert run_cli("transfer", PERSON, "--pose", "wave", "--pose", "walk", "-o", tmp_path / "a.png") == 1
    assert "--pose is given more than once (wave, walk)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("module", "expected"), [("timm.layers", "[train]"), ("controlnet_aux", "[openpose]"), ("cv2", "reinstall")]
)
def test_a_missing_module_names_the_extra_that_has_it(capsys, module, expected):
    with mock.patch("shature.io.downloads.download_blazepose", side_effect=ModuleNotFoundError(module, name=module)):
        assert run_cli("download") == 1
    assert expected in capsys.readouterr().err


def test_a_closed_pipe_prints_no_error():
    command = [sys.executable, "-m", "shature", "variants"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=ROOT) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_generate_draws_the_annotated_skeleton_in_the_targets_size(tmp_path, pipe, man):
    target = pipe.transfer(man, "wave", height=256).pose
    (tmp_path / "p").mkdir()
    shutil.copy(PERSON, tmp_path / "p/a.jpg")
    Image.new("RGB", (176, 256)).save(tmp_path / "p/b.jpg")  # only its skeleton may be used
    x, y = target.points.round().astype(int).T.tolist()
    x[16] = y[16] = -1
    (tmp_path / "joints.csv").write_text(f"name:keypoints_y:keypoints_x\np/b.jpg:{y}:{x}\n")
    (tmp_path / "pairs.csv").write_text("from,to\np/a.jpg,p/b.jpg\n")
    tables = "--pairs", tmp_path / "pairs.csv", "--annotations", tmp_path / "joints.csv"
    assert run_cli("generate", "--images", tmp_path, *tables, "-o", tmp_path / "out") == 0
    generated = pipe.analyse(tmp_path / "out/p_a___p_b.png")
    assert generated.photo.size == (176, 256)
    assert np.nanmax(np.abs(generated.pose.points - target.points)) < 12


def test_variants_lists_the_checkpoint_of_each_trained_variant(capsys):
    assert run_cli("variants", "--json") == 0
    checkpoints = {row["name"]: row["checkpoint"] for row in json.loads(capsys.readouterr().out)}
    assert checkpoints["default"].endswith("default.safetensors")
    assert checkpoints["paper"] is None


def test_a_transfer_imports_no_slow_module_that_it_does_not_use(tmp_path):
    script = "import sys; from shature.cli import main; assert not main(sys.argv[1:]); print(*sys.modules)"
    arguments = "transfer", PERSON, "--pose", "wave", "--quality", "fast", "-o", tmp_path / "a.png"
    process = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    slow_modules = {"av", "scipy.sparse", "scipy.ndimage", "sympy", "timm"}
    assert not slow_modules & set(process.stdout.split())
