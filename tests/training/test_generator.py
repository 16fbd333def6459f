"""`shature train`, end to end."""

import itertools
import json
import math
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from shature import Pipeline, ShaTureError
from shature.data.prepared import PreparedData, Split
from shature.io.weights import read_header
from shature.models.registry import PAPER
from shature.resources import BUILTIN_DATA
from shature.training import loop, losses
from shature.training.config import PRESETS
from shature.training.generator import train
from shature.training.loop import TrainerOptions
from shature.training.run import STATE_FILE, RunConfig, lock_run_directory
from tests.conftest import get_example_path, run_cli
from tests.training.helpers import CPU, FAST_OPTIONS, list_differing_keys, load_state


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory, pipe, man):
    """One pair, one unpaired photo, and one photo without a person."""
    root = tmp_path_factory.mktemp("training")
    (root / "photos/man").mkdir(parents=True)
    shutil.copy(get_example_path("sunset-tee"), root / "photos/man/front.jpg")
    pipe.transfer(man, "walk").save(root / "photos/man/walk.jpg")
    shutil.copy(get_example_path("yellow-skirt"), root / "photos/single.JPG")
    Image.new("RGB", (99, 99)).save(root / "photos/nobody.png")
    assert run_cli("prepare", "--images", root / "photos", "-o", root / "data", "--test-share", 0) == 0
    return root / "data"


def test_prepare_pairs_a_subdirectory_and_reports_skipped_photos(data_directory):
    prepared = PreparedData.open(data_directory)
    assert prepared.train.photos == ["man/front.jpg", "man/walk.jpg", "single.JPG"]
    assert prepared.train.pairs == [("man/front.jpg", "man/walk.jpg"), ("man/walk.jpg", "man/front.jpg")]
    assert "No person" in prepared.skipped["nobody.png"]


def test_a_timed_out_run_resumes_to_the_same_weights(data_directory, tmp_path):
    command = (
        "train",
        data_directory,
        "--steps",
        4,
        "--batch",
        1,
        "--validation-samples",
        2,
        "--workers",
        0,
        "--device",
        "cpu",
        "-o",
    )
    reference, resumed = tmp_path / "reference", tmp_path / "resumed"
    assert run_cli(*command, reference) == 0
    assert run_cli(*command, resumed, "--minutes", 0) == 0
    assert read_header(resumed / STATE_FILE, "run").provenance["steps"] == 1
    assert run_cli("train", "-o", resumed, "--workers", 0, "--device", "cpu") == 0
    assert list_differing_keys(load_state(reference), load_state(resumed)) == []
    assert Pipeline.load(resumed).provenance["steps"] == 4
    assert (resumed / "sheets/0000004.jpg").is_file()
    events = EventAccumulator(str(resumed / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("l1")] == [1, 4]
    assert events.Tags()["images"] == ["image_grid"]


def test_a_killed_run_of_the_second_model_resumes_to_the_same_weights(tmp_path):
    command = "train", "builtin", "--variant", "incarnation", "--steps", 12, "--save-every", 2, *FAST_OPTIONS, "-o"
    reference, killed = tmp_path / "reference", tmp_path / "killed"
    process = subprocess.Popen([sys.executable, "-m", "shature", *map(str, command), killed])
    while not (killed / STATE_FILE).exists():
        assert process.poll() is None
        time.sleep(0.02)
    process.kill()
    process.wait()
    assert read_header(killed / STATE_FILE, "run").provenance["steps"] < 12
    assert (run_cli(*command, killed), run_cli(*command, reference)) == (0, 0)
    assert list_differing_keys(load_state(reference), load_state(killed)) == []


_PROCESS_SCRIPT = """
import os, sys
from safetensors.torch import save_file
from shature.cli import main
from shature.training import generator

runs, Run = [], generator.Run
generator.Run = lambda *arguments: runs.append(Run(*arguments)) or runs[-1]
assert main(sys.argv[1:]) == 0
state = {name: tensor.contiguous() for name, tensor in runs[0].trainer.state_dict().items()}
save_file(state, f"{sys.argv[-1]}/{os.environ['RANK']}")
"""


def test_two_processes_end_with_equal_weights(tmp_path):
    (script := tmp_path / "process.py").write_text(_PROCESS_SCRIPT)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    launcher = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-port", port, script
    command = *launcher, "train", "builtin", "--variant", "incarnation", "--steps", 3, *FAST_OPTIONS, "-o", tmp_path
    subprocess.run(list(map(str, command)), check=True, timeout=240)
    first, second = load_file(tmp_path / "0"), load_file(tmp_path / "1")
    assert list_differing_keys(first, second) == list_differing_keys(first, load_state(tmp_path)) == []
    assert first["generator.merge.0.1.running_mean"].any()


def test_a_non_finite_loss_does_not_change_the_saved_files(tmp_path, monkeypatch, capsys):
    assert run_cli("train", "builtin", "--variant", "baseline", *FAST_OPTIONS, "--minutes", 0, "-o", tmp_path) == 0
    saved_files = {path: path.read_bytes() for path in tmp_path.glob("*.safetensors")}
    monkeypatch.setattr(losses, "compute_cosine_loss", lambda fake, _: fake[0].sum() * math.nan)
    assert run_cli("train", *FAST_OPTIONS, "--save-every", 1, "-o", tmp_path) == 1
    assert "not finite at step 1" in capsys.readouterr().err
    assert len(saved_files) == 3
    assert saved_files == {path: path.read_bytes() for path in saved_files}


def test_fit_ends_the_schedule_within_the_time_limit(tmp_path, monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    assert (
        run_cli("train", "builtin", "--variant", "baseline", *FAST_OPTIONS, "--minutes", 1, "--fit", "-o", tmp_path)
        == 0
    )
    provenance = Pipeline.load(tmp_path).provenance
    assert 5 < provenance["steps"] == provenance["training_config"]["steps"] < 15


def test_the_paper_preset_fits_a_few_pairs_and_its_checkpoint_runs(tmp_path, man):
    builtin = PreparedData.open(BUILTIN_DATA)
    shutil.copytree(BUILTIN_DATA, tmp_path / "data")
    pairs = builtin.train.pairs[::23]
    replace(builtin, root=tmp_path / "data", train=Split([name for pair in pairs for name in pair], pairs)).save()
    model_config = replace(PAPER, size=(32, 48), widths=(16,) * 5, hidden=(8,) * 5)
    overrides = {"features": "resnet18", "discriminator_width": 8, "learning_rate": 3e-3, "adversarial": 0.05}
    config = RunConfig("paper", model_config, replace(PRESETS["paper"], steps=60, **overrides), (tmp_path / "data",))
    train({tmp_path: config}, TrainerOptions(CPU, save_every=10, workers=0))
    first, *_, last = map(json.loads, (tmp_path / "log.jsonl").read_text().splitlines())
    assert set(last) >= {"step", "l1", "perceptual", "contextual", "adversarial", "discriminator", "waiting"}
    assert last["validation_l1"] < first["validation_l1"]
    assert last["l1"] < 0.5 * first["l1"]
    assert not np.array_equal(Pipeline.load(tmp_path).transfer(man, "wave").image, man.photo.pixels)


def test_the_finetune_preset_trains_from_a_replay_buffer(tmp_path, capfd):
    options = "--preset", "finetune", "--variant", "baseline", *FAST_OPTIONS, "--real", 0.5
    assert run_cli("train", "builtin", *options, "--batch", 1, "--steps", 2, "--workers", 1, "-o", tmp_path) == 0
    assert "terminate" not in capfd.readouterr().err
    config = Pipeline.load(tmp_path).provenance["training_config"]
    assert (config["steps"], config["adversarial_weights"]) == (2, [0.5])
    assert config["replay_capacity"] == PRESETS["finetune"].replay_capacity


def test_a_new_run_does_not_overwrite_a_checkpoint_without_state(tmp_path, capsys):
    (checkpoint := tmp_path / "generator.safetensors").write_bytes(b"weights")
    assert run_cli("train", "builtin", *FAST_OPTIONS, "--steps", 1, "-o", tmp_path) == 1
    assert "would overwrite" in capsys.readouterr().err
    assert checkpoint.read_bytes() == b"weights"


def test_the_lock_excludes_a_second_process(tmp_path):
    with lock_run_directory(tmp_path), pytest.raises(ShaTureError, match="Another"), lock_run_directory(tmp_path):
        pass
