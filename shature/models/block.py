"""The ShaTure Block and its two kinds of module (Section III-C)."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shature.models.adass import AdaptiveStyleSelector
from shature.models.config import ShaTureConfig
from shature.models.encoders import SLOPE
from shature.models.signals import upsample
from shature.models.stn import AffineSTN, ResidualFlow
from shature.structures.pose import JOINT_COUNT

_LOCAL_CELLS, _LOCAL_CELL_PIXELS = 7, 16
K = range(1, 6, 2)  # the attributes that the Texture Modules warp: face, upper clothes, pants


class Conditions(NamedTuple):
    """The conditioning of one block. All but `style` and `correspondence` are at the block's own size.

    With `repaint`, the last block's `attributes` and `conditioning` are at full size.
    """

    style: Tensor  # I_s^l, and I_ms^l once AdaSS has seen it
    pose: Tensor  # P_t
    attributes: Tensor  # A^k
    correspondence: Tensor  # T
    level: Tensor  # of the encoder that gives T
    conditioning: Tensor  # the warp's colors and conditioning maps; no channels without the warp


def _normalize_instance(features: Tensor) -> Tensor:
    """Normalize each channel. `F.instance_norm` and `F.group_norm` lose channels-last or are far slower on a CPU."""
    if features.is_cpu or len(features) == 1:
        rows = [F.batch_norm(sample, None, None, training=True) for sample in features.split(1)]
        return torch.cat(rows) if len(rows) > 1 else rows[0]
    centered = features - features.mean((2, 3), keepdim=True)
    length = torch.linalg.vector_norm(centered, dim=(2, 3), keepdim=True, dtype=torch.float32)
    return centered * (length**2 / features[0, 0].numel() + 1e-5).rsqrt().to(features.dtype)


def _normalize_locally(features: Tensor, cell_size: int) -> Tensor:
    """Normalize each channel over about 7×7 cells of `cell_size` features, the extent of a training crop."""

    def average(maps: Tensor) -> Tensor:
        cells = F.avg_pool2d(maps, cell_size).float()
        return F.avg_pool2d(cells, _LOCAL_CELLS, 1, _LOCAL_CELLS // 2, count_include_pad=False)

    wide = features.float() if features.dtype == torch.float16 else features  # whose squares overflow above 256
    mean = average(wide)
    gain = ((average(wide * wide) - mean * mean).clamp(min=0) + 1e-5).rsqrt()
    gain, offset = (upsample(maps.to(features.dtype), features.shape[2:]) for maps in (gain, -mean * gain))
    return torch.addcmul(offset, features, gain)


def _normalize_channels(features: Tensor) -> Tensor:
    """Normalize each pixel over its channels. Autocast would widen the result to 32 bits."""
    with torch.autocast(features.device.type, enabled=False):
        return F.layer_norm(features.permute(0, 2, 3, 1), features.shape[1:2]).permute(0, 3, 1, 2)


class Modulation(nn.Module):
    """Eq. 3: δ(γ(X)·(f − μ)/σ + β(X)), where f is a convolution of the previous output."""

    def __init__(self, width: int, hidden: int, config: ShaTureConfig, stride: int = 1) -> None:
        super().__init__()
        kernel = config.modulation_kernel
        normalizations: dict[str, Callable[[Tensor], Tensor]] = {
            "instance": _normalize_instance,
            "local": partial(_normalize_locally, cell_size=max(_LOCAL_CELL_PIXELS // stride, 1)),
            "channel": _normalize_channels,
        }
        self.normalize = normalizations[config.normalization]
        self.f = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.gamma, self.beta = (nn.Conv2d(hidden, width, kernel, padding=kernel // 2) for _ in range(2))
        assert self.gamma.bias is not None
        nn.init.ones_(self.gamma.bias)

    def forward(self, previous: Tensor, shared: Tensor) -> Tensor:
        shared = F.leaky_relu(shared, SLOPE)
        normalized = self.normalize(self.f(previous))
        return F.leaky_relu(torch.addcmul(self.beta(shared), self.gamma(shared), normalized), SLOPE)


class ShapeModule(nn.Module):
    """S: Eq. 3, conditioned on the multi-scale style (as Eq. 2 says) and the target pose (as the text says)."""

    def __init__(self, width: int, hidden: int, style_width: int, config: ShaTureConfig, stride: int = 1) -> None:
        super().__init__()
        kernel = config.modulation_kernel
        self.style = nn.Conv2d(style_width, hidden, 1, bias=False)
        self.pose = nn.Conv2d(JOINT_COUNT, hidden, kernel, padding=kernel // 2)
        self.modulation = Modulation(width, hidden, config, stride)

    def forward(self, previous: Tensor, conditions: Conditions) -> Tensor:
        style = upsample(self.style(conditions.style), previous.shape[2:])
        return self.modulation(previous, style + self.pose(conditions.pose))


class TextureModule(nn.Module):
    """T: Eq. 3, conditioned on the attributes as Eq. 4 warps them."""

    def __init__(self, width: int, hidden: int, config: ShaTureConfig, stride: int = 1, fold: int = 1) -> None:
        """The attributes have `fold` times the resolution of the features."""
        super().__init__()
        channels = 3 * len(K) + 3 * (config.guide and not config.repaint) + config.conditioning_channels
        self.shared = nn.Conv2d(channels, hidden, fold + 2, fold, padding=1)
        self.modulation = Modulation(width, hidden, config, stride)

    def forward(self, previous: Tensor, warped: Tensor, conditioning: Tensor) -> Tensor:
        source = torch.cat([warped, conditioning], 1).contiguous(memory_format=torch.channels_last)
        return self.modulation(previous, self.shared(source))


class ShaTureBlock(nn.Module):
    """Eq. 2, or the arrangement of modules in `config.wiring`."""

    def __init__(self, index: int, config: ShaTureConfig) -> None:
        super().__init__()
        width, hidden, bottleneck = config.widths[index], config.hidden[index], config.widths[0]
        stride = config.strides[index]
        style_width = config.levels[stride] if config.style == "unet" else bottleneck
        fold = stride if config.repaint and stride == config.strides[-1] else 1
        self.skips = config.skips
        self.narrow = nn.Conv2d(config.widths[max(index - 1, 0)], width, 1)
        has_selector = config.style == "adass" and "S" in config.wiring
        self.selector = AdaptiveStyleSelector(bottleneck, config) if has_selector else nn.Identity()
        self.branches = nn.ModuleList(
            nn.ModuleList(
                ShapeModule(width, hidden, style_width, config, stride)
                if kind == "S"
                else TextureModule(width, hidden, config, stride, fold)
                for kind in chain
            )
            for chain in config.wiring.split("|")
        )
        texture_count = config.wiring.count("T")
        self.stns = nn.ModuleList(
            ResidualFlow(bottleneck, stride // fold) if config.guide else AffineSTN(bottleneck)
            for _ in range({"own": texture_count, "shared": min(texture_count, 1), "none": 0}[config.stn])
        )

    def forward(self, previous: Tensor, conditions: Conditions) -> Tensor:
        previous = upsample(self.narrow(previous), conditions.pose.shape[2:])
        if self.skips:
            previous = previous + conditions.level
        conditions = conditions._replace(style=self.selector(conditions.style))
        warps = [stn(conditions.attributes, conditions.correspondence) for stn in self.stns] or [conditions.attributes]
        outputs, texture_count = [previous] if self.skips else [], 0
        for branch in self.branches:
            features = previous
            for module in branch.children():
                if isinstance(module, TextureModule):
                    features = module(features, warps[texture_count % len(warps)], conditions.conditioning)
                    texture_count += 1
                else:
                    features = module(features, conditions)
            outputs.append(features)
        return sum(outputs[1:], outputs[0])
