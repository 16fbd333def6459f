"""Training of the parser's heads on Clothing Co-Parsing (CCP), and its IoU on the held-out photos."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from shature.data import ccp
from shature.data.prepared import PreparedData
from shature.imageops.tensors import normalize_imagenet, to_tensor
from shature.io.weights import Header
from shature.models.parser import ParserHead, SceneHead
from shature.perception.dino import Dino
from shature.perception.parser import Parser
from shature.structures.labels import DETAILS, Label, to_public_labels
from shature.training.distributed import DistributedContext
from shature.training.parser_batches import ParserBatches
from shature.training.parser_samples import ParserSample, read_parser_samples, read_prepared_samples, sample_crop
from shature.training.parser_targets import add_headscarf
from shature.training.scene_head import SCENE_WIDTH, encode_scenes, fit_scene_head
from shature.training.segmentation_loss import compute_segmentation_loss
from shature.training.supervised import SupervisedTask, require_new_path, save_new_weights

_BATCH_SIZE = 8
_HEAD_WIDTH = 128  # channels
_PEAK_LEARNING_RATE = 6e-3
_CHANNEL_SHUFFLE_PROBABILITY = 0.15
_SCENE_COUNT = 2400  # composed images, for a run of 2,000 steps or more
_HEADSCARF_INTERVAL = 8  # one in this many annotated photos gets a copy with a headscarf
_SCORED_LABELS = Label.UPPER, Label.PANTS, Label.HAIR, Label.FACE, Label.ARMS, Label.LEGS, Label.SHOES


class _EncodedCrop(NamedTuple):
    pixels: np.ndarray  # (H, W, 3) uint8
    features: Tensor  # (C, H/14, W/14) float16, from DINOv2
    labels: np.ndarray  # (H, W)


def train_parser(
    ccp_directory: Path,
    output_path: Path,
    steps: int,
    device: torch.device,
    datasets: Sequence[PreparedData] = (),
    seed: int = 0,
) -> None:
    """Train both heads for `steps` each, and save them at `output_path`, which must not exist.

    `datasets` add model-labelled photos to the training of the `SceneHead`.
    """
    require_new_path(output_path)
    start_time, rng = time.monotonic(), np.random.default_rng(seed)
    torch.manual_seed(seed)
    samples = read_parser_samples(ccp_directory, test=False)
    crop_groups, head = _encode_crops(samples, device, rng), ParserHead(_HEAD_WIDTH)

    def compute_loss(image: Tensor, features: Tensor, labels: Tensor) -> Tensor:
        return compute_segmentation_loss(head(image, features), labels)

    task = SupervisedTask(head, compute_loss, steps, _PEAK_LEARNING_RATE, DistributedContext(device))
    task.fit(_generate_batches(crop_groups, rng))
    del crop_groups
    batches = _compose_batches(samples + read_prepared_samples(datasets), device, rng)
    batch_count = math.ceil(min(_SCENE_COUNT, _SCENE_COUNT * steps / 2000) / _BATCH_SIZE)
    scenes = encode_scenes(tqdm(itertools.islice(batches, batch_count), "Scenes", batch_count), head, device)
    head.scene_head = SceneHead(SCENE_WIDTH)
    fit_scene_head(head.scene_head, scenes, steps, device, rng)
    provenance = {
        "data": f"Clothing Co-Parsing, {len(samples)} labeled photos",
        "backbone": "facebook/dinov2-small, frozen",
        "steps": steps,
        "scene_images": len(scenes),
        "scene_steps": steps,
        "minutes": round((time.monotonic() - start_time) / 60, 1),
    }
    save_new_weights(
        output_path, head, Header("parser", {"width": _HEAD_WIDTH, "scene_width": SCENE_WIDTH}, provenance)
    )


def _compose_batches(samples: list[ParserSample], device: torch.device, rng: np.random.Generator) -> ParserBatches:
    """Return the batches of `samples` and of their copies with headscarves."""
    samples = [sample.fit_to_canvas() for sample in samples if sample.labels.any()]
    annotated = [sample for sample in samples if sample.ccp_ids is not None]
    copies = [
        add_headscarf(sample, annotated[rng.integers(len(annotated))], rng)
        for sample in annotated[_HEADSCARF_INTERVAL - 1 :: _HEADSCARF_INTERVAL]
    ]
    return ParserBatches(samples + copies, _BATCH_SIZE, device, rng)


@torch.no_grad()
def _encode_crops(
    samples: Sequence[ParserSample], device: torch.device, rng: np.random.Generator
) -> list[list[_EncodedCrop]]:
    """Return three crops per photo, grouped by size. The backbone is frozen, so features are computed once (3 GB)."""
    backbone = Dino().to(device)
    groups: dict[tuple[int, ...], list[_EncodedCrop]] = {}
    for sample in tqdm(samples, "Features"):
        for framing in ("full", "half", str(rng.choice(["head", "legs", "legs", "garment", "full"]))):
            pixels, labels = sample_crop(sample, framing, rng)
            features = backbone(normalize_imagenet(to_tensor(pixels)[None].to(device)))[0].half().cpu()
            groups.setdefault(labels.shape, []).append(_EncodedCrop(pixels, features, labels))
    return list(groups.values())


def _generate_batches(groups: list[list[_EncodedCrop]], rng: np.random.Generator) -> Iterator[Sequence[Tensor]]:
    """Yield (B, 3, H, W) images, their features, and (B, H/2, W/2) labels, from each group in turn."""
    for group in itertools.cycle(groups):
        crops = [group[index] for index in rng.integers(len(group), size=_BATCH_SIZE)]
        image = to_tensor(np.stack([crop.pixels for crop in crops]))
        features = torch.stack([crop.features for crop in crops]).float()
        labels = torch.from_numpy(np.stack([crop.labels for crop in crops])).long()
        if rng.random() < 0.5:
            image, features, labels = image.flip(-1), features.flip(-1), labels.flip(-1)
        if rng.random() < _CHANNEL_SHUFFLE_PROBABILITY:
            image = image[:, rng.permutation(3)]
        row, column = rng.integers(2, size=2)
        yield image, features, labels[:, row::2, column::2]


def score_parser(ccp_directory: Path, parser: Parser) -> dict[str, float]:
    """Return the IoU of the person and of each label that occurs, over all pixels of the held-out photos.

    Bags count as person. The classes in `ccp.AMBIGUOUS` are excluded from the garments.
    """
    counts: dict[str, np.ndarray] = {}
    for sample in read_parser_samples(ccp_directory, test=True):
        assert sample.ccp_ids is not None
        predicted, details = parser(sample.pixels, sample.person_box, sample.pose)
        masks = {"person": (predicted > 0, sample.ccp_ids > 0)}
        valid_mask = sample.labels != ccp.IGNORE
        unambiguous_mask = valid_mask & ~np.isin(sample.ccp_ids, ccp.AMBIGUOUS)
        masks["bag"] = (predicted == Label.BAG) & valid_mask, sample.labels == Label.BAG
        for label in DETAILS:
            masks[label.name.lower()] = (details == label) & (sample.details != ccp.IGNORE), sample.details == label
        predicted, expected = to_public_labels(predicted), to_public_labels(sample.labels * valid_mask)
        for label in _SCORED_LABELS:
            region = unambiguous_mask if label in (Label.UPPER, Label.PANTS) else valid_mask
            masks[label.name.lower()] = (predicted == label) & region, (expected == label) & region
        for name, (predicted_mask, expected_mask) in masks.items():
            areas = np.array([(predicted_mask & expected_mask).sum(), (predicted_mask | expected_mask).sum()])
            counts[name] = counts.get(name, 0) + areas
    return {name: round(float(intersection / union), 3) for name, (intersection, union) in counts.items() if union}
