"""One training step. The tests that need CUDA are skipped without it."""

from dataclasses import replace

import pytest
import torch

from shature import Pipeline
from shature.models.registry import SMALL
from shature.pipeline.runtime import GeneratorRuntime
from shature.training import trainer as trainer_module
from shature.training.config import PRESETS
from shature.training.distributed import DistributedContext
from shature.training.trainer import Trainer
from tests.conftest import HOST_SYNC_OPERATORS, OperatorRecorder
from tests.training.helpers import CPU

requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="requires CUDA")


def test_the_update_never_synchronizes_with_the_host(samples, gpu_config):
    trainer, batch = Trainer(SMALL, gpu_config, DistributedContext(CPU)), samples[0]
    for optimizer in trainer.optimizers.values():
        optimizer.step = lambda: None  # on a CPU, it reads the learning rate on the host
    with OperatorRecorder() as operations:
        terms = trainer.update_networks(batch, adversarial=True)
    assert {"roi_perceptual", "detail", "discriminator"} <= terms.keys()
    assert "convolution_backward" in operations.used
    assert not operations.used & HOST_SYNC_OPERATORS


@pytest.mark.parametrize(("step_index", "expected_decay"), [(0, 0.1), (1000, 0.75)])
def test_the_ema_decay_warms_up(samples, gpu_config, step_index, expected_decay):
    trainer = Trainer(SMALL, replace(gpu_config, ema_decay=0.75, adversarial=0), DistributedContext(CPU))
    ema_weight, weight = next(trainer.ema_generator.parameters()), next(trainer.generator.parameters())
    ema_weight.fill_(1)
    trainer.train_step(samples[0], step_index)
    assert torch.allclose(ema_weight, expected_decay + (1 - expected_decay) * weight, atol=1e-6)


def test_the_paper_preset_has_400_epochs_of_4000_pairs():
    assert PRESETS["paper"].count_steps(101_966) == 400 * 4000 / 4
    assert replace(PRESETS["paper"], epoch_size=None).count_steps(100) == 400 * 100 / 4


def test_eq_9_sums_the_two_discriminators(samples):
    def compute_losses(**changes):
        config = replace(PRESETS["paper"], features="pixels", contextual=0, discriminator_width=2, **changes)
        terms = Trainer(SMALL, config, DistributedContext(CPU)).update_networks(samples[0], adversarial=True)
        return torch.stack([terms["adversarial"], terms["discriminator"]])

    assert torch.allclose(compute_losses(), 2 * compute_losses(sum_discriminators=False))


@requires_cuda
def test_graph_replay_trains_like_eager_execution(samples, gpu_config, monkeypatch):
    def record_losses():
        trainer = Trainer(SMALL, gpu_config, DistributedContext(torch.device("cuda", 0)))
        return [trainer.train_step(samples[index % 2], index)["l1"] for index in range(8)]

    graph_losses = record_losses()
    monkeypatch.setattr(trainer_module, "CudaGraphRunner", lambda function, _: function)
    assert graph_losses == pytest.approx(record_losses(), rel=0.05)
    assert graph_losses[6] != graph_losses[4]


@requires_cuda
def test_cuda_inference_matches_the_cpu(samples):
    generator = Pipeline.load(device="cpu").generator
    runtimes = [GeneratorRuntime(generator, torch.device(name)) for name in ("cuda", "cpu")]
    for inputs in (samples[index].inputs for index in range(3)):  # eager, capture, replay
        actual, expected = (runtime([inputs])[0].image.cpu() for runtime in runtimes)
        assert (actual - expected).abs().mean() < 2 / 127.5
