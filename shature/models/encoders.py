"""The Style Encoder and the Correspondence Encoder (Section III-B)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shature.models.config import ShaTureConfig
from shature.models.signals import Inputs, render_heatmaps
from shature.structures.labels import PUBLIC_COUNT
from shature.structures.pose import JOINT_COUNT

SLOPE = 0.2  # of every LeakyReLU


class Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class _Pyramid(nn.Module):
    """Downsamples its input to the bottleneck, and returns the features at each stride."""

    def __init__(self, channels: int, config: ShaTureConfig, *, deep: bool = False) -> None:
        super().__init__()
        self.strides = list(config.levels)
        self.stages = nn.ModuleList()
        for index, width in enumerate(config.levels.values()):
            kernel = 3 if index else config.modulation_kernel
            stage: nn.Module = nn.Conv2d(channels, width, kernel, 2 if index else 1, kernel // 2)
            if deep and index:
                stage = nn.Sequential(stage, Residual(nn.LeakyReLU(SLOPE), nn.Conv2d(width, width, 3, padding=1)))
            self.stages.append(stage)
            channels = width

    def forward(self, features: Tensor) -> dict[int, Tensor]:
        levels = {}
        for stride, stage in zip(self.strides, self.stages, strict=True):
            # No normalization: it would remove the absolute colors, which the decoder needs.
            levels[stride] = features = F.leaky_relu(stage(features), SLOPE)
        return levels


class StyleEncoder(nn.Module):
    """Encodes all decomposed attributes together."""

    def __init__(self, config: ShaTureConfig) -> None:
        super().__init__()
        self.pyramid = _Pyramid(3 * PUBLIC_COUNT, config)

    def forward(self, attributes: Tensor) -> dict[int, Tensor]:
        return self.pyramid(attributes.contiguous(memory_format=torch.channels_last))


class CorrespondenceEncoder(nn.Module):
    """T is its coarsest level, from I_s, P_s and P_t. With the warp, its conditioning maps replace P_s.

    With `repaint` it reads no colors, since T is the first block's input and would carry them past every module.
    """

    def __init__(self, config: ShaTureConfig) -> None:
        super().__init__()
        self.stride, self.guide = config.strides[-1], config.guide
        channels = (0 if config.repaint else 3) + JOINT_COUNT + (config.conditioning_channels or JOINT_COUNT)
        self.pyramid = _Pyramid(channels, config, deep=config.skips)

    def forward(self, pooled_input: Tensor, inputs: Inputs) -> dict[int, Tensor]:
        """`pooled_input` is I_s, unless `repaint`, and the conditioning, at the finest stride."""
        poses = [inputs.target_pose] if self.guide else [inputs.source_pose, inputs.target_pose]
        maps = [render_heatmaps(pose, inputs.image.shape[2:], self.stride) for pose in poses]
        return self.pyramid(torch.cat([pooled_input, *maps], 1))
