"""The Texture Modules' spatial transformers, H of Eq. 4. Each starts as the identity."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shature.models.encoders import SLOPE
from shature.models.signals import apply_flow, upsample

_WIDTH = 16
_MAX_FLOW = 8.0  # pixels of the full image


def zero_initialize(layer: nn.Conv2d | nn.Linear) -> nn.Conv2d | nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class AffineSTN(nn.Module):
    """As published: two convolutions localize, and a fully connected layer gives one affine map."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.localise = nn.Sequential(
            nn.Conv2d(channels, _WIDTH, 3, padding=1),
            nn.LeakyReLU(SLOPE),
            nn.Conv2d(_WIDTH, _WIDTH, 3, 2, 1),
            nn.LeakyReLU(SLOPE),
            nn.AdaptiveAvgPool2d((4, 3)),
            nn.Flatten(),
        )
        self.change = zero_initialize(nn.Linear(_WIDTH * 12, 6))

    def forward(self, attributes: Tensor, correspondence: Tensor) -> Tensor:
        matrix = self.change(self.localise(correspondence)).view(-1, 2, 3).float()
        matrix = matrix + torch.eye(2, 3, device=attributes.device)
        return F.grid_sample(attributes, F.affine_grid(matrix, list(attributes.shape), False), align_corners=False)


class ResidualFlow(nn.Module):
    """For a generator with the warp: two convolutions predict a smooth correction to it."""

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        self.max_flow = _MAX_FLOW / stride
        self.localise = nn.Sequential(nn.Conv2d(channels, _WIDTH, 1), nn.LeakyReLU(SLOPE))
        self.change = zero_initialize(nn.Conv2d(_WIDTH, 2, 3, padding=1))

    def forward(self, attributes: Tensor, correspondence: Tensor) -> Tensor:
        flow = torch.tanh(self.change(self.localise(correspondence))) * self.max_flow
        return apply_flow(attributes, upsample(flow, attributes.shape[2:]))
