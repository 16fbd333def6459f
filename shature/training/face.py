"""Training of the face network."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from shature.data.prepared import PreparedData
from shature.errors import ShaTureError
from shature.io.weights import Header
from shature.models.face import FaceNetwork
from shature.training import losses
from shature.training.distributed import DistributedContext
from shature.training.face_samples import FaceSample, augment_sample, generate_samples
from shature.training.features import FeatureNetwork
from shature.training.supervised import SupervisedTask, require_new_path, save_new_weights

_BATCH_SIZE = 8
_PEAK_LEARNING_RATE = 2.5e-3
_MAX_PAIR_COUNT = 3000  # of each data set. A sample takes 0.3 MB.
_SKIN_LEVEL = 1.4  # a relative color of 1 is this far above black, in an image of -1..1
_ALPHA_WEIGHT, _PERCEPTUAL_WEIGHT = 0.3, 1.0


def train_face(
    datasets: Sequence[PreparedData], output_path: Path, steps: int, device: torch.device, features: str = "resnet18"
) -> None:
    """Train a new network on the pairs of `datasets`, which are portraits, and save it at the new `output_path`."""
    require_new_path(output_path)
    start_time, rng, samples = time.monotonic(), np.random.default_rng(0), []
    for dataset in datasets:
        pairs = [dataset.train.pairs[index] for index in rng.permutation(len(dataset.train.pairs))[:_MAX_PAIR_COUNT]]
        samples += tqdm(generate_samples(dataset, pairs, rng), f"Samples ({dataset.root.name})", len(pairs))
    if not samples:
        raise ShaTureError("The data has no training pair that shows a face: prepare portraits from several angles.")
    torch.manual_seed(0)
    network, feature_network = FaceNetwork(), FeatureNetwork(features, contextual=False).to(device)

    def compute_loss(color: Tensor, alpha: Tensor, geometry: Tensor, mask: Tensor, target: Tensor) -> Tensor:
        target_color, target_alpha, target_hair = target.split([3, 1, 1], 1)
        color, logits = network(color, alpha, geometry)
        mask = mask * (1 - 0.8 * target_hair)  # another photo's hairline is not known
        color = torch.lerp(target_color, color, mask * target_alpha)
        fake, real = (feature_network(_SKIN_LEVEL * each * target_alpha - 1) for each in (color, target_color))
        return (
            F.l1_loss(color, target_color)
            + _ALPHA_WEIGHT * F.binary_cross_entropy_with_logits(logits, target_alpha, mask)
            + _PERCEPTUAL_WEIGHT * losses.compute_cosine_loss(list(fake.values()), list(real.values()))
        )

    task = SupervisedTask(network, compute_loss, steps, _PEAK_LEARNING_RATE, DistributedContext(device))
    task.fit(_generate_batches(samples, rng))
    provenance = {
        "data": [dataset.root.name for dataset in datasets],
        "samples": len(samples),
        "steps": steps,
        "minutes": round((time.monotonic() - start_time) / 60, 1),
    }
    save_new_weights(output_path, network, Header("face", {"widths": network.widths}, provenance))


def _generate_batches(samples: Sequence[FaceSample], rng: np.random.Generator) -> Iterator[Sequence[Tensor]]:
    while True:
        rows = [augment_sample(samples[index], rng) for index in rng.integers(len(samples), size=_BATCH_SIZE)]
        yield [torch.from_numpy(np.stack(arrays)).permute(0, 3, 1, 2) for arrays in zip(*rows, strict=True)]
