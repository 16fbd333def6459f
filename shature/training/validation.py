"""Scores and image grids of a run's EMA generator, on a fixed set of held-out samples."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from shature.data.prepared import PreparedData
from shature.imageops.ssim import compute_ssim
from shature.imageops.tensors import to_pixels
from shature.training import losses
from shature.training.batch import Batch
from shature.training.run_config import RunConfig
from shature.training.samples import Samples
from shature.training.trainer import Trainer, composite_output

SELECTION_SCORE = "validation_distance"  # the best checkpoint has the lowest
_BATCH_SAMPLE_COUNT = 8  # the first batch is also the image grid


class Validator:
    """Samples the data sets that have held-out photos. If none has, it draws training photos and gives no scores."""

    def __init__(self, config: RunConfig, datasets: Sequence[PreparedData], trainer: Trainer) -> None:
        self._trainer = trainer
        held_out = [index for index, dataset in enumerate(datasets) if dataset.test.photos]
        indices, weights = held_out or range(len(datasets)), config.training_config.sampling_weights
        self._has_held_out_photos = bool(held_out)
        self._sample_count = (
            config.validation_samples if held_out else min(config.validation_samples, _BATCH_SAMPLE_COUNT)
        )
        sample_config = replace(
            config.training_config,
            seed=0,
            sampling_weights=tuple(weights[index] for index in indices) if weights else (),
            adversarial_weights=(),
        )
        self._samples = Samples([datasets[index] for index in indices], config.config, sample_config, test=True)
        # Scores are comparable only between equal keys.
        self.key = repr(
            (
                [(datasets[index].root.name, len(datasets[index].test.photos)) for index in held_out],
                *(sample_config.sampling_weights, sample_config.features, self._sample_count),
            )
        )

    @cached_property
    def _batches(self) -> list[Batch]:
        samples = [self._samples[index] for index in range(self._sample_count)]
        starts = range(0, len(samples), _BATCH_SAMPLE_COUNT)
        return [Batch.join(samples[start : start + _BATCH_SAMPLE_COUNT]) for start in starts]

    @torch.no_grad()
    def validate(self) -> tuple[dict[str, float], np.ndarray]:
        """Return the mean scores, and a uint8 RGB grid with a column per crop and the rows input, output and target."""
        scores, grid_rows = defaultdict(list), list[np.ndarray]()
        for host_batch in self._batches:
            batch = host_batch.to(self._trainer.context.device)
            output, input_image = self._trainer.ema_generator(batch.inputs), batch.inputs.image
            if output.blend and output.blend.matte is not None:
                input_image = torch.lerp(batch.background, input_image, batch.inputs.conditioning[:, :1])
            image = composite_output(output, batch.background)
            grid_rows = grid_rows or [np.hstack(list(to_pixels(row))) for row in (input_image, image, batch.target)]
            if self._has_held_out_photos:
                for name, score in self._score_crops(torch.lerp(batch.target, image, batch.loss_mask), batch.target):
                    scores[name].append(score)
        return {name: round(fmean(values), 5) for name, values in scores.items()}, np.vstack(grid_rows)

    def _score_crops(self, images: Tensor, targets: Tensor) -> Iterator[tuple[str, float]]:
        network = self._trainer.feature_network
        features = network(images), network(targets)
        for index, (image, target) in enumerate(zip(images, targets, strict=True)):
            levels = ([each[name][index, None] for name in network.perceptual_layers] for each in features)
            yield SELECTION_SCORE, float(losses.compute_cosine_loss(*levels))
            yield "validation_l1", float((image - target).abs().mean())
            yield "validation_ssim", compute_ssim(to_pixels(image), to_pixels(target))
