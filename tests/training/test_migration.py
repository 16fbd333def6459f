"""Release 0.4.0 wrote `tests/stored/0.4.0`: one of two steps of a two-block generator, with ROI crops."""

import shutil
from dataclasses import replace

import pytest
import torch

from shature import Pipeline, ShaTureError
from shature.io.weights import load_weights, read_header, save_weights
from shature.resources import BUILTIN_DATA
from shature.training.config import TrainingConfig
from shature.training.distributed import DistributedContext
from shature.training.provenance import is_trained_without_background
from shature.training.run import STATE_FILE, Run, RunConfig
from tests.conftest import ROOT, run_cli
from tests.training.helpers import CPU, FAST_OPTIONS, load_state

STORED_RUN = ROOT / "tests/stored/0.4.0"


def test_every_stored_field_is_migrated():
    assert RunConfig.load(STORED_RUN).training_config == TrainingConfig(
        steps=2,
        batch_size=1,
        learning_rate=7e-4,
        betas=(0.8, 0.99),
        warmup_steps=1,
        ema_decay=0.997,
        adversarial=0.15,
        l1=2.0,
        perceptual=4.0,
        contextual=0.0,
        detail=2.0,
        roi_perceptual=1.5,
        features="pixels",
        cosine_distance=True,
        discriminator="feature",
        discriminator_width=2,
        sampling_weights=(2.0,),
        adversarial_weights=(0.5,),
        pair_fraction=0.7,
        remove_background=True,
        augment=True,
        crops_per_sample=2,
        crop_size=(64, 96),
    )


def test_every_stored_tensor_is_restored():
    config = replace(RunConfig.load(STORED_RUN), data=(BUILTIN_DATA,))
    restored = Run(config, STORED_RUN, DistributedContext(CPU)).trainer.state_dict()
    stored = load_state(STORED_RUN)
    assert len(restored) == len(stored)
    for name, tensor in stored.items():
        assert torch.equal(restored[name.replace("average.", "ema_generator.").replace("iser.", "izer.")], tensor)


def test_the_run_resumes_and_is_saved_as_version_2(tmp_path, caplog):
    directory = shutil.copytree(STORED_RUN, tmp_path / "run")
    options = "--preset", "default", "--validation-samples", 1, "--workers", 0, "--device", "cpu"
    assert run_cli("train", "builtin", *options, "-o", directory) == 0
    assert "no recorded preset" in caplog.text
    header = read_header(directory / STATE_FILE, "run")
    assert (header.config["format_version"], header.provenance["steps"]) == (2, 2)
    assert "recipe" not in header.config | header.provenance
    assert load_state(directory)["optimizer.generator.0.step"] == 2


def test_the_checkpoint_starts_a_new_run(tmp_path):
    assert run_cli("train", "builtin", *FAST_OPTIONS, "--steps", 1, "--start-from", STORED_RUN, "-o", tmp_path) == 0
    pipeline = Pipeline.load(tmp_path)
    assert pipeline.generator.config == RunConfig.load(STORED_RUN).config
    assert pipeline.provenance["started_from"]["training_config"]["crop_size"] == [64, 96]


def test_background_removal_is_read_from_both_versions():
    assert is_trained_without_background(read_header(STORED_RUN / "generator.safetensors", "generator").provenance)
    assert is_trained_without_background({"training_config": {"remove_background": True}})
    assert not is_trained_without_background({"recipe": {"cut_out": False}})
    assert not is_trained_without_background({})


def test_a_newer_run_format_is_rejected(tmp_path):
    tensors, header = load_weights(STORED_RUN / STATE_FILE, "run")
    save_weights(tmp_path / STATE_FILE, tensors, replace(header, config=header.config | {"format_version": 3}))
    with pytest.raises(ShaTureError, match="version 3"):
        RunConfig.load(tmp_path)
