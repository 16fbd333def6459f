"""Samples and training steps of the ablation family."""

from dataclasses import replace

import pytest
import torch

from shature.data.prepared import PreparedData
from shature.models.registry import REPAINT, VARIANTS
from shature.resources import BUILTIN_DATA
from shature.training.config import PRESETS, get_training_config
from shature.training.distributed import DistributedContext
from shature.training.samples import Samples
from shature.training.trainer import Trainer
from tests.conftest import HOST_SYNC_OPERATORS, OperatorRecorder
from tests.training.helpers import CPU


def make_sample(index):
    config = replace(PRESETS["ablation"], pair_fraction=0)
    return Samples([PreparedData.open(BUILTIN_DATA)], replace(REPAINT, size=(64, 96)), config)[index]


def build_trainer(name):
    config = replace(get_training_config(VARIANTS[name], "ablation"), features="pixels")
    return Trainer(VARIANTS[name].config, config, DistributedContext(CPU))


@pytest.mark.parametrize("index", range(4))
def test_the_input_is_aligned_with_the_target(index):
    batch = make_sample(index)
    alpha = batch.inputs.conditioning[:, :1]
    assert (alpha - batch.matte).abs().mean() < 0.2 * batch.matte.mean()
    assert (
        torch.lerp(batch.background, batch.inputs.image, alpha) - batch.target
    ).abs().mean() < 0.25 * batch.matte.mean()


@pytest.mark.parametrize("name", ["full", "incarnation"])
def test_an_update_trains_the_matte_and_never_synchronizes_with_the_host(name):
    trainer, batch = build_trainer(name), make_sample(0)
    trainer.optimizers["generator"].step = lambda: None  # on a CPU, it reads the learning rate on the host
    with OperatorRecorder() as operations:
        assert "matte" in trainer.update_networks(batch, adversarial=False)
    assert not operations.used & HOST_SYNC_OPERATORS


def test_the_second_seed_changes_the_initial_weights_but_not_the_samples():
    first, second = map(build_trainer, ("full", "full-second-seed"))
    assert first.config.seed == second.config.seed
    assert not torch.equal(next(first.generator.parameters()), next(second.generator.parameters()))
