"""Random generator inputs, for tracing a network and for checking its shapes."""

import torch

from shature.models.config import Config
from shature.models.signals import Inputs
from shature.structures.labels import PUBLIC_COUNT
from shature.structures.pose import JOINT_COUNT


def make_example_inputs(config: Config, size: tuple[int, int] | None = None, batch_size: int = 1) -> Inputs:
    """Return inputs of `size` (width, height), by default the config's own. One joint of each pose is missing."""
    width, height = size or config.size
    poses = torch.rand(2, batch_size, JOINT_COUNT, 2) * torch.tensor([width, height])
    poses[:, :, -1] = torch.nan
    return Inputs(
        torch.rand(batch_size, 3, height, width) * 2 - 1,
        torch.randint(PUBLIC_COUNT, (batch_size, height, width), dtype=torch.uint8),
        poses[0].clone(),
        poses[1].clone(),
        torch.rand(batch_size, getattr(config, "conditioning_channels", 0), height, width),
    )
