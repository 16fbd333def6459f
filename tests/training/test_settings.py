"""Config files, resuming with other settings, and the defaults that data implies."""

import contextlib
import json
import shutil
from dataclasses import asdict, fields, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shature import ShaTureError
from shature.data.prepared import PreparedData, Split, store_person
from shature.imageops.tensors import to_pixels
from shature.io.weights import read_header
from shature.models.config import IncarnationConfig, ShaTureConfig
from shature.models.registry import VARIANTS
from shature.resources import BUILTIN_DATA
from shature.structures.person import Person
from shature.structures.photo import Photo
from shature.structures.viewport import Viewport
from shature.training.config import PRESETS, TrainingConfig
from shature.training.config_file import read_config_file, write_config_file
from shature.training.distributed import DistributedContext
from shature.training.run import Run, RunConfig
from shature.training.samples import Samples
from shature.training.settings import RunSettings
from shature.training.validation import Validator
from tests.conftest import ROOT, run_cli
from tests.training.helpers import CPU, TINY_CONFIG, list_differing_keys, load_state

OPTIONS = "--workers", 0, "--device", "cpu"


def build_run_config(path, text):
    path.write_text(text, "utf-8")
    return RunSettings(data=(BUILTIN_DATA,)).merge(read_config_file(path)).build_run_config()


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    root = tmp_path_factory.mktemp("settings")
    (root / "run.toml").write_text(TINY_CONFIG)
    assert run_cli("train", "--config", root / "run.toml", "--seed", 3, *OPTIONS, "-o", root / "run") == 0
    return root / "run"


def test_the_written_config_repeats_the_run(run_directory, tmp_path):
    config = RunConfig.load(run_directory)
    assert (config.config.widths, config.training_config.seed, config.training_config.steps) == ((4, 8), 3, 2)
    assert run_cli("train", "--config", run_directory / "resolved.toml", *OPTIONS, "-o", tmp_path) == 0
    assert list_differing_keys(load_state(run_directory), load_state(tmp_path)) == []


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("variant", ["default", "paper-patn"])
def test_every_field_round_trips_whatever_the_preset(tmp_path, variant, preset):
    config = RunSettings(variant, preset, (BUILTIN_DATA,)).build_run_config()
    write_config_file(tmp_path / "run.toml", replace(config, preset="gpu"))
    settings = read_config_file(tmp_path / "run.toml")
    assert (settings.network.keys(), settings.training.keys()) == (
        asdict(config.config).keys(),
        asdict(config.training_config).keys(),
    )
    assert settings.build_run_config() == config


def test_paths_start_at_the_files_directory_and_epochs_replace_steps(tmp_path):
    shutil.copytree(BUILTIN_DATA, tmp_path / "data")
    config = build_run_config(tmp_path / "run.toml", '\ufeffdata = ["data"]\n[training]\nepochs = 3')
    assert (config.data, config.training_config.count_steps(10)) == ((tmp_path / "data",), 10)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("variant = ", "not valid TOML"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="nesting"),
        pytest.param("#" * 60_000, "larger than", id="size"),
        ("format_version = 2", "upgrade"),
        ("steps = 5", "no field steps"),
        ('data = "builtin"', "data must be a list"),
        ('preset = "fast"', "no preset"),
        ("training.learning_rte = 1", "write learning_rate"),
        ("training.learning_rate = nan", "finite"),
        ("training.steps = 1.5", "integer"),
        ("training.augment = 1", "true or false"),
        ("training.betas = [0.5]", "2 values"),
        ("training.decay_start_fraction = 1", "below 1"),
        ('training.features = "vgg"', "one of vgg19"),
        ('network.stn = "affine"', '"own" or'),
        ("network.strides = [16, 16, 8, 4, 0]", "positive"),
        pytest.param(f'network.wiring = "{"ST" * 3000}"', "exceeds", id="wiring"),
        ('variant = "market-patn"\nnetwork.size = [63, 128]', "don't fit"),
        ('variant = "market-patn"\nnetwork.widths = [8192]', "parameters"),
    ],
)
def test_an_invalid_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(ShaTureError, match=cause):
        build_run_config(tmp_path / "run.toml", text)


FIELD_NAMES = [
    *(field.name for field in fields(RunSettings)),
    *(f"training.{field.name}" for field in fields(TrainingConfig)),
    *(f"network.{field.name}" for config in (ShaTureConfig, IncarnationConfig) for field in fields(config)),
]
SCALARS = st.sampled_from(
    ["0", "1", "3", "-1", "0.5", "inf", "9" * 30, "true", '"none"', '""', '"\\u0000"', "12:00:00"]
)
VALUES = st.recursive(SCALARS | st.just("{a = 1}"), lambda items: st.lists(items).map(lambda v: f"[{','.join(v)}]"))


@given(st.dictionaries(st.sampled_from(FIELD_NAMES), VALUES, max_size=2), st.sampled_from(["affine", "market-patn"]))
def test_any_file_gives_a_config_or_a_shature_error(tmp_path_factory, values, variant):
    text = "".join(f"{name} = {value}\n" for name, value in ({"variant": f'"{variant}"'} | values).items())
    with contextlib.suppress(ShaTureError):
        assert build_run_config(tmp_path_factory.getbasetemp() / "fuzzed.toml", text).training_config.count_steps(9) > 0


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (RunSettings(preset="paper"), "preset 'default', not 'paper'"),
        (RunSettings(variant="default"), "variant"),
        (RunSettings(start_from="default"), "did not start from"),
        (RunSettings(training={"l1": 9}), "training.l1"),
        (RunSettings(network={"blocks": 2}), "network.blocks 1, not 2"),
    ],
)
def test_resuming_refuses_a_setting_that_it_cannot_apply(run_directory, settings, cause):
    with pytest.raises(ShaTureError, match=cause):
        settings.resolve(run_directory)


def test_the_same_command_resumes_a_run_that_started_from_a_checkpoint(run_directory, tmp_path, capsys):
    command = "train", "--config", run_directory.parent / "run.toml", "--preset", "default", *OPTIONS, "-o", tmp_path
    assert run_cli(*command, "--start-from", run_directory, "--minutes", 0) == 0
    assert run_cli(*command, "--start-from", run_directory) == 0
    assert "2 steps done" in capsys.readouterr().out
    assert read_config_file(tmp_path / "resolved.toml").start_from == run_directory / "generator.safetensors"
    assert run_cli(*command, "--start-from", "default") == 1


def test_the_best_checkpoint_survives_worse_scores_and_resuming(run_directory, tmp_path, monkeypatch):
    distances, validate = iter([0.5, 0.2, 0.4, 0.3]), Validator.validate
    monkeypatch.setattr(
        Validator, "validate", lambda self: ({"validation_distance": next(distances)}, validate(self)[1])
    )
    command = "train", "--config", run_directory.parent / "run.toml", "--save-every", 1, *OPTIONS, "-o", tmp_path
    assert (run_cli(*command, "--steps", 3), run_cli(*command, "--steps", 4)) == (0, 0)
    assert read_header(tmp_path / "best.safetensors", "generator").provenance["steps"] == 2
    assert read_header(tmp_path / "generator.safetensors", "generator").provenance["steps"] == 4


def test_validation_reads_only_held_out_photos(run_directory, tmp_path, monkeypatch):
    assert 0 < json.loads((run_directory / "log.jsonl").read_text())["validation_ssim"] < 1
    builtin = PreparedData.open(BUILTIN_DATA)
    replace(builtin, root=shutil.copytree(BUILTIN_DATA, tmp_path / "data"), test=Split([], [])).save()
    config, context = RunConfig.load(run_directory), DistributedContext(CPU)
    runs = [
        Run(replace(config, data=data), tmp_path, context)
        for data in [(tmp_path / "data", BUILTIN_DATA), (tmp_path / "data",)]
    ]
    names, load_person = [], PreparedData.load_person
    monkeypatch.setattr(PreparedData, "load_person", lambda data, name: names.append(name) or load_person(data, name))
    runs[0].save_checkpoint({})
    assert names and set(names) <= set(builtin.test.photos)
    runs[1].save_checkpoint({})
    assert read_header(tmp_path / "generator.safetensors", "generator").provenance["validation"] == {}


def test_rendered_people_are_no_real_examples_beside_photos(tmp_path):
    replace(
        PreparedData.open(BUILTIN_DATA), root=shutil.copytree(BUILTIN_DATA, tmp_path / "a"), is_rendered=False
    ).save()

    def get_weights(*data, **training):
        return RunSettings(data=data, training=training).build_run_config().training_config.adversarial_weights

    assert get_weights(tmp_path / "a", BUILTIN_DATA) == (1, 0)
    assert get_weights(tmp_path / "a", BUILTIN_DATA, adversarial_weights=[1, 0.5]) == (1, 0.5)
    assert get_weights(BUILTIN_DATA) == ()


@pytest.mark.parametrize("variant", ["paper", "market-incarnation", "market-patn"])
def test_pedestrian_crops_are_trained_on_whole(tmp_path, variant):
    builtin, viewport = PreparedData.open(BUILTIN_DATA), Viewport(0.25, np.array([48.0, 0]), (64, 128))
    pair = builtin.train.pairs[0]
    for name in pair:
        person = builtin.load_person(name)
        pixels, labels, _ = viewport.sample_person(person)
        photo = Photo(pixels // 2, viewport.size, name)
        store_person(
            tmp_path, name, "", Person(photo, viewport.transform_pose(person.skeleton), person.visibility, labels)
        )
    (data := PreparedData(tmp_path, Split(list(pair), [pair]), Split([], []), {})).save()
    settings = read_config_file(ROOT / "scripts/market.toml").merge(RunSettings(variant, "default", (tmp_path,)))
    config = settings.build_run_config()
    assert config.config == replace(VARIANTS[variant].config, size=(64, 128))
    batch = Samples([data], config.config, config.training_config)[0]
    for image, name in zip((batch.inputs.image, batch.target), pair, strict=True):
        assert np.array_equal(to_pixels(image[0]), data.load_person(name).photo.pixels)
