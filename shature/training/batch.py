"""What one training step of a generator reads."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from shature.models.signals import Inputs


class Batch(NamedTuple):
    """Images are (B, 3, H, W) in -1..1. `matte` and `background` are 1×1 unless the generator predicts a matte."""

    inputs: Inputs
    target: Tensor  # I_t; the input itself where a sample has no ground truth
    photo: Tensor  # a real photo, for the discriminators
    matte: Tensor  # (B, 1, H, W)
    background: Tensor
    loss_mask: Tensor  # (B, 1, H, W) in 0..1: the weight of the reconstruction losses
    rois: Tensor  # (B, 3, 4): see `roi_crops.sample_rois`
    adversarial_weight: Tensor  # (B,)

    def to(self, device: torch.device) -> Batch:
        return Batch(self.inputs.to(device), *(tensor.to(device) for tensor in self[1:]))

    @staticmethod
    def join(items: Sequence[Batch]) -> Batch:
        inputs, *others = zip(*items, strict=True)
        return Batch(Inputs.join(inputs), *map(torch.cat, others))
