"""Training of the parser's `SceneHead` on composed images. All before it is frozen, so each image is encoded once."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from shature.imageops.tensors import normalize_imagenet
from shature.models.parser import ParserHead, SceneHead
from shature.perception.dino import Dino
from shature.training.distributed import DistributedContext
from shature.training.parser_batches import ParserBatch
from shature.training.segmentation_loss import compute_segmentation_loss
from shature.training.supervised import SupervisedTask

SCENE_WIDTH = 64  # channels
_BATCH_SIZE = 8
_PEAK_LEARNING_RATE = 5e-3
_DETAIL_WEIGHT = 0.4
_CELLS_PER_TOKEN = 4  # along each axis, at which the loss is computed


class EncodedScene(NamedTuple):
    """The float16 arguments of `SceneHead` for one image, and its targets."""

    logits: Tensor
    features: Tensor
    bones: Tensor
    targets: Tensor  # (2, 4h, 4w) uint8: `ParserBatch.classes` and `ParserBatch.details`


@torch.no_grad()
def encode_scenes(batches: Iterable[ParserBatch], head: ParserHead, device: torch.device) -> list[EncodedScene]:
    """Return every image of `batches`, in 1.2 MB of the CPU's memory each."""
    backbone, scenes = Dino().to(device), []
    for batch in batches:
        features = backbone(normalize_imagenet(batch.image))
        size = [_CELLS_PER_TOKEN * side for side in features.shape[2:]]
        logits, targets = (
            F.interpolate(each, size, mode="nearest-exact")
            for each in (head.eval()(batch.image, features), torch.stack([batch.classes, batch.details], 1).float())
        )
        tensors = logits.half(), features.half(), batch.bones.half(), targets.byte()
        scenes += [EncodedScene(*row) for row in zip(*(tensor.cpu() for tensor in tensors), strict=True)]
    return scenes


def fit_scene_head(
    head: SceneHead, scenes: Sequence[EncodedScene], steps: int, device: torch.device, rng: np.random.Generator
) -> None:
    def compute_loss(logits: Tensor, features: Tensor, bones: Tensor, targets: Tensor) -> Tensor:
        classes, details = head(logits.float(), features.float(), bones.float())
        detail_loss = compute_segmentation_loss(details, targets[:, 1])
        return compute_segmentation_loss(classes, targets[:, 0]) + _DETAIL_WEIGHT * detail_loss

    task = SupervisedTask(head.train(), compute_loss, steps, _PEAK_LEARNING_RATE, DistributedContext(device))
    task.fit(_generate_batches(scenes, rng))


def _generate_batches(scenes: Sequence[EncodedScene], rng: np.random.Generator) -> Iterator[Sequence[Tensor]]:
    """Yield the stacked fields of random scenes of one size. Every other batch is mirrored."""
    groups: dict[torch.Size, list[EncodedScene]] = {}
    for scene in scenes:
        groups.setdefault(scene.features.shape, []).append(scene)
    for is_mirrored in itertools.cycle((False, True)):
        group = groups[scenes[rng.integers(len(scenes))].features.shape]
        rows = [group[index] for index in rng.integers(len(group), size=_BATCH_SIZE)]
        yield [torch.stack(field).flip(-1) if is_mirrored else torch.stack(field) for field in zip(*rows, strict=True)]
