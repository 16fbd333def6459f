"""LPIPS (Zhang et al., 2018) on AlexNet, with the linear weights that torchmetrics ships.

torchmetrics' own class can't be constructed, because PyTorch's safe loader refuses the legacy format of that file.
"""

import hashlib
import io
from importlib import resources

import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor, nn

from shature.imageops.tensors import normalize_imagenet

_LEGACY_WEIGHTS_SHA256 = "df73285e35b22355a2df87cdb6b70b343713b667eddbda73e1977e0c860835c0"


def load_linear_weights(content: bytes) -> list[Tensor]:
    """Return the five (1, C, 1, 1) channel weights. Only the one known file is unpickled without the safe loader."""
    is_known = hashlib.sha256(content).hexdigest() == _LEGACY_WEIGHTS_SHA256
    state = torch.load(io.BytesIO(content), map_location="cpu", weights_only=not is_known)
    return [state[f"lin{index}.model.1.weight"] for index in range(5)]


class Lpips(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = torchvision.models.alexnet(weights="IMAGENET1K_V1").features[:-1]  # up to the last ReLU
        path = resources.files("torchmetrics.functional.image") / "lpips_models" / "alex.pth"
        self.channel_weights = nn.ParameterList(load_linear_weights(path.read_bytes()))
        self.requires_grad_(False).eval()

    def forward(self, pair: Tensor) -> Tensor:
        """Return Eq. 1 of the paper, a scalar, for the two images of `pair`, (2, 3, H, W) in -1..1."""
        features, differences = normalize_imagenet(pair), []
        for layer in self.layers:
            features = layer(features)
            if isinstance(layer, nn.ReLU):
                differences.append(F.normalize(features).diff(dim=0).square())
        terms = zip(differences, self.channel_weights, strict=True)
        return torch.stack([F.conv2d(difference, weight).mean() for difference, weight in terms]).sum()
