"""The commands that train and score the parser and the layout network."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from shature import ShaTureError
from shature.data.prepared import PreparedData, Split
from shature.data.splits import held_out
from shature.io.weights import Header, read_header
from shature.models.layout import LayoutNetwork
from shature.perception.parser import PARSER_FILE
from shature.resources import BUILTIN_DATA
from shature.structures.labels import Label
from shature.training.supervised import save_new_weights
from shature.warping.layout import LAYOUT_FILE
from tests.conftest import run_cli

CCP_SKIN = 41
CCP_IDS = {Label.BACKGROUND: 0, Label.HAIR: 19, Label.UPPER: 51, Label.PANTS: 31, Label.SHOES: 39, Label.SKIRT: 42}


@pytest.fixture(scope="module")
def ccp_directory(tmp_path_factory):
    """One rendered person in CCP's layout, twice for training and once held out."""
    directory, data = tmp_path_factory.mktemp("ccp"), PreparedData.open(BUILTIN_DATA)
    person, stems = data.load_person(data.train.photos[0]), [f"{number:04}" for number in range(100)]
    ccp_ids = np.array([CCP_IDS.get(label, CCP_SKIN) for label in Label], np.uint8)[person.classes]
    for name in ("photos", "labels"):
        (directory / name).mkdir()
    for stem in [next(filter(held_out, stems)), *[stem for stem in stems if not held_out(stem)][:2]]:
        Image.fromarray(person.photo.pixels).save(directory / f"photos/{stem}.jpg", quality=95)
        Image.fromarray(ccp_ids).save(directory / f"labels/{stem}.png")
    return directory


@pytest.fixture(scope="module")
def layout_directory(tmp_path_factory):
    """Four pairs that are both the training and the test split, so that a short run can fit them."""
    directory = shutil.copytree(BUILTIN_DATA, tmp_path_factory.mktemp("layout") / "data")
    data = PreparedData.open(directory)
    pairs = data.train.pairs[1::45]
    split = Split([source for source, _ in pairs], pairs)
    replace(data, train=split, test=split).save()
    return directory


def read_scores(capsys, *arguments):
    assert run_cli(*arguments) == 0
    return json.loads(capsys.readouterr().out)


def test_train_parser_learns_the_labels(ccp_directory, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("shature.training.parser_batches._TOKEN_GRIDS", [(4, 8)])
    path = tmp_path / "parser.safetensors"
    scores = read_scores(capsys, "train-parser", ccp_directory, "--steps", 30, "--device", "cpu", "-o", path)
    assert scores["person"] > 0.8
    assert scores["upper"] > 0.7
    assert read_header(path, "parser").provenance["data"].endswith("2 labeled photos")
    assert read_scores(capsys, "score-parser", ccp_directory, "--weights", path, "--device", "cpu") == scores


def test_train_layout_improves_on_an_untrained_network(layout_directory, tmp_path, capsys):
    """The input warp is too weak a baseline: an untrained network dilates it, which already raises the IoU."""
    path, untrained_path = tmp_path / "layout.safetensors", tmp_path / "untrained.safetensors"
    save_new_weights(untrained_path, LayoutNetwork(), Header("layout", {}, {}))
    baseline = read_scores(capsys, "score-layout", layout_directory, "--weights", untrained_path)
    scores = read_scores(capsys, "train-layout", layout_directory, "--steps", 40, "--device", "cpu", "-o", path)
    assert scores["data"]["layout"] > baseline["data"]["layout"] + 0.01
    assert read_scores(capsys, "score-layout", layout_directory, "--weights", path) == scores


@pytest.mark.parametrize("network", ["parser", "layout"])
def test_scoring_reads_the_shipped_weights_and_writes_nothing(network, request, tmp_path, monkeypatch, capsys):
    data_directory = request.getfixturevalue({"parser": "ccp_directory", "layout": "layout_directory"}[network])
    path = {"parser": PARSER_FILE, "layout": LAYOUT_FILE}[network]
    modification_time = path.stat().st_mtime_ns
    monkeypatch.chdir(tmp_path)
    scores = read_scores(capsys, f"score-{network}", data_directory)
    assert scores
    assert scores == read_scores(capsys, f"train-{network}", data_directory, "--steps", 0, "-o", path)
    assert (path.stat().st_mtime_ns, list(tmp_path.iterdir())) == (modification_time, [])


@pytest.mark.parametrize("command", ["train-parser", "train-layout"])
def test_training_refuses_an_existing_output(command, tmp_path, capsys):
    (path := tmp_path / "weights.safetensors").write_bytes(b"weights")
    assert run_cli(command, BUILTIN_DATA, "--steps", 1, "-o", path) == 1
    assert "already exists" in capsys.readouterr().err
    assert path.read_bytes() == b"weights"


def test_an_output_created_during_training_is_kept_and_so_are_the_new_weights(tmp_path):
    (path := tmp_path / "weights.safetensors").write_bytes(b"weights")
    with pytest.raises(ShaTureError, match="created during training") as error:
        save_new_weights(path, torch.nn.Linear(1, 1), Header("layout", {}, {"steps": 3}))
    (fallback_path,) = tmp_path.glob("weights-*.safetensors")
    assert str(fallback_path) in str(error.value)
    assert (path.read_bytes(), read_header(fallback_path, "layout").provenance) == (b"weights", {"steps": 3})
