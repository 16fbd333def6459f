"""Training of the layout network, and its IoU on held-out pairs."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from shature.data.prepared import PreparedData
from shature.errors import ShaTureError
from shature.io.weights import Header
from shature.models.layout import LayoutInput, LayoutNetwork
from shature.training import layout_samples
from shature.training.distributed import DistributedContext
from shature.training.layout_samples import LayoutSample
from shature.training.layout_tensors import encode_augmented_sample, encode_sample
from shature.training.supervised import SupervisedTask, require_new_path, save_new_weights
from shature.warping.layout import load_layout

_BATCH_SIZE = 12
_PEAK_LEARNING_RATE = 5e-3
_SAMPLING_WEIGHTS = {"paired": 0.35, "reconstruction": 0.35, "cross_identity": 0.3}


def train_layout(
    datasets: Sequence[PreparedData], output_path: Path, steps: int, device: torch.device, seed: int = 0
) -> None:
    """Train a new network and save it at `output_path`, which must not exist."""
    require_new_path(output_path)
    start_time, rng = time.monotonic(), np.random.default_rng(seed)
    sample_groups = _build_sample_groups(datasets, rng)
    torch.manual_seed(int(rng.integers(2**31)))
    network, context = LayoutNetwork(), DistributedContext(device)

    def compute_loss(*batch: Tensor) -> Tensor:
        *inputs, target_fractions = batch
        with context.autocast():
            logits = network(LayoutInput(*inputs))
        return (-logits.log_softmax(1) * target_fractions).sum(1).mean()

    task = SupervisedTask(network, compute_loss, steps, _PEAK_LEARNING_RATE, context)
    task.fit(_generate_batches(sample_groups, rng))
    provenance = {
        "data": [dataset.root.name for dataset in datasets],
        "samples": {name: len(group) for name, group in sample_groups.items()},
        "steps": steps,
        "minutes": round((time.monotonic() - start_time) / 60, 1),
    }
    save_new_weights(output_path, network, Header("layout", {"widths": network.widths}, provenance))


def _build_sample_groups(datasets: Sequence[PreparedData], rng: np.random.Generator) -> dict[str, list[LayoutSample]]:
    """Return the non-empty groups of `_SAMPLING_WEIGHTS`. Warping costs more than a step, so it is done only once."""
    unpaired_photos = layout_samples.list_unpaired_photos(datasets)
    sources = {
        "paired": (
            sample for data in datasets for sample in layout_samples.generate_paired_samples(data, data.train, rng)
        ),
        "reconstruction": layout_samples.generate_reconstruction_samples(unpaired_photos, rng),
        "cross_identity": layout_samples.generate_cross_identity_samples(unpaired_photos, rng),
    }
    groups = {name: group for name, source in sources.items() if (group := list(tqdm(source, f"Samples ({name})")))}
    if not groups:
        raise ShaTureError("The data has no training photos: prepare it again with `--test-share 0`.")
    return groups


def _generate_batches(groups: dict[str, list[LayoutSample]], rng: np.random.Generator) -> Iterator[Sequence[Tensor]]:
    weights = np.array([_SAMPLING_WEIGHTS[name] for name in groups])
    while True:
        names = rng.choice(list(groups), _BATCH_SIZE, p=weights / weights.sum())
        rows = [encode_augmented_sample(groups[name][rng.integers(len(groups[name]))], rng) for name in names]
        yield [torch.cat(tensors) for tensors in zip(*rows, strict=True)]


@torch.inference_mode()
def _compute_silhouette_ious(network: LayoutNetwork, sample: LayoutSample) -> list[float]:
    """Return the IoU with the target's silhouette, of the input warp and of the predicted layout."""
    *inputs, target_fractions = encode_sample(sample)
    known_mask, expected = target_fractions.sum(1) > 0.5, target_fractions[:, 1:].sum(1) > 0.5
    silhouettes = (layout[:, 0] < 0.5 for layout in (inputs[0], network(LayoutInput(*inputs)).softmax(1)))
    return [float((mask & expected).sum() / (mask & known_mask | expected).sum().clamp(min=1)) for mask in silhouettes]


def score_layout(datasets: Sequence[PreparedData], weights_path: Path) -> dict[str, dict[str, float]]:
    """Return, for each data set with held-out pairs, the mean silhouette IoU before and after the network."""
    network, rng, scores = load_layout(weights_path), np.random.default_rng(0), {}
    for dataset in datasets:
        samples = layout_samples.generate_paired_samples(dataset, dataset.test, rng)
        if ious := [_compute_silhouette_ious(network, sample) for sample in samples]:
            warp_iou, layout_iou = np.mean(ious, 0).round(3).tolist()
            scores[dataset.root.name] = {"pairs": len(ious), "warp": warp_iou, "layout": layout_iou}
    return scores
