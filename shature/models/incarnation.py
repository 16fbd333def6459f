"""The second, parser-free model, and PATN as its baseline.

Tabejamaat, Negin and Bremond, "Guided Flow Field Estimation by Generating Independent Patches". Only its supplement was
at hand: docs/design.md says which parts are our reading.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from shature.models.config import IncarnationConfig
from shature.models.heads import MatteHead
from shature.models.signals import Inputs, Output, apply_flow, render_heatmaps
from shature.models.stn import zero_initialize
from shature.structures.pose import JOINT_COUNT

_FLOW_SCALE = 0.25  # fraction of the image's height, for a flow head's output of 1


def _make_conv_norm(in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(out_channels)
    )


def _make_conv_block(in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return _make_conv_norm(in_channels, out_channels, kernel, stride).append(nn.ReLU())


def _make_encoder(channels: int, config: IncarnationConfig) -> nn.Sequential:
    """Return E_1 or E_2."""
    return nn.Sequential(
        _make_conv_block(channels, config.widths[0], config.outer_kernel),
        *(_make_conv_block(narrow, wide, stride=2) for narrow, wide in pairwise(config.widths)),
    )


def _make_decoder(config: IncarnationConfig) -> nn.Sequential:
    """Return the decoder, which mirrors E_1."""
    return nn.Sequential(
        *(
            nn.Sequential(nn.ConvTranspose2d(wide, narrow, 3, 2, 1, 1, bias=False), nn.BatchNorm2d(narrow), nn.ReLU())
            for wide, narrow in pairwise(reversed(config.widths))
        ),
        nn.Conv2d(config.widths[0], 3 * config.fold**2, config.outer_kernel, padding=config.outer_kernel // 2),
        nn.PixelShuffle(config.fold),
        nn.Tanh(),
    )


class IncarnationBlock(nn.Module):
    """Fig. 1: s' = α·f(s) + β. α in 0..1 can only suppress what the source shows, and β ≥ 0 can only add."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(_make_conv_block(width, width), _make_conv_norm(width, width))
        self.alpha = _make_conv_norm(width, width).append(nn.Sigmoid())
        self.beta = _make_conv_block(2 * width, width)
        self.pose = _make_conv_norm(2 * width, width)
        nn.init.constant_(self.alpha.get_parameter("1.bias"), 2)  # or nine blocks would start by erasing the source

    def forward(self, appearance: Tensor, pose: Tensor) -> tuple[Tensor, Tensor]:
        both = torch.cat([appearance, pose], 1)
        pose = pose + self.pose(both)
        return self.alpha(pose) * (appearance + self.residual(appearance)) + self.beta(both), pose


class PoseAttentionBlock(nn.Module):
    """PATN's block (Zhu et al., CVPR 2019): the pose gates a residual, and is then stacked with the appearance."""

    def __init__(self, width: int, pose_width: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(_make_conv_block(width, width), _make_conv_norm(width, width))
        self.pose = nn.Sequential(_make_conv_block(pose_width, pose_width), nn.Conv2d(pose_width, width, 3, padding=1))

    def forward(self, appearance: Tensor, pose: Tensor) -> tuple[Tensor, Tensor]:
        pose = self.pose(pose)
        appearance = appearance + self.residual(appearance) * pose.sigmoid()
        return appearance, torch.cat([pose, appearance], 1)


class PatchTransfer(nn.Module):
    """The source's own features, moved by a flow from them and `conditions`. It starts as the identity."""

    def __init__(self, width: int, condition_count: int) -> None:
        super().__init__()
        # Two strides widen the receptive field, since a patch may have to cross the image.
        self.flow = nn.Sequential(
            _make_conv_block((1 + condition_count) * width, width, stride=2),
            _make_conv_block(width, width, stride=2),
            _make_conv_block(width, width),
            zero_initialize(nn.Conv2d(width, 2, 3, padding=1)),
        )

    def forward(self, source: Tensor, conditions: Sequence[Tensor]) -> Tensor:
        flow = F.interpolate(self.flow(torch.cat([source, *conditions], 1)).float(), source.shape[2:], mode="bilinear")
        return apply_flow(source, flow * _FLOW_SCALE * source.shape[2]).to(source.dtype)


class Incarnation(nn.Module):
    """Patch generation and patch transfer, merged and decoded. The labels are not read."""

    def __init__(self, config: IncarnationConfig) -> None:
        super().__init__()
        self.config, width, generates = config, config.widths[-1], config.generation != "none"
        channels = (3 + config.conditioning_channels) * config.fold**2
        self.appearance = nn.Sequential(nn.PixelUnshuffle(config.fold), _make_encoder(channels, config))
        self.pose = _make_encoder(2 * JOINT_COUNT, config)
        self.blocks = nn.ModuleList(
            PoseAttentionBlock(width, 2 * width if index else width)
            if config.generation == "patn"
            else IncarnationBlock(width)
            for index in range(config.blocks * generates)
        )
        self.transfer = PatchTransfer(width, 1 + generates) if config.transfer else None
        widths = [(generates + config.transfer) * width, *[width] * 4] if config.merging else []
        self.merge = nn.Sequential(
            *(_make_conv_block(in_channels, out_channels) for in_channels, out_channels in pairwise(widths))
        )
        self.decoder = _make_decoder(config)
        self.matte = MatteHead(config.widths[0], config.fold) if config.guide else None
        if config.guide:
            self._initialize_near_identity()
        for part in (self.appearance, self.pose, self.decoder) if config.spectral else ():
            for module in list(part.modules()):
                if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
                    spectral_norm(module)

    @torch.no_grad()
    def _initialize_near_identity(self) -> None:
        """Let colors cross the blocks and the merging module from the first step, or a short training learns gray."""
        for name, parameter in self.blocks.named_parameters():
            if name.endswith("1.weight") and parameter.ndim == 1:  # a batch norm's gain
                parameter.fill_(0.05)
        for layer in self.merge.modules():
            if isinstance(layer, nn.Conv2d):
                for branch_weight in layer.weight.mul_(0.2).split(layer.out_channels, 1):
                    branch_weight[:, :, 1, 1].diagonal().add_(0.5)
        for part in (self.appearance, self.merge, self.decoder):
            for layer in part.modules():
                if isinstance(layer, nn.BatchNorm2d):
                    layer.weight.fill_(0.5)
                    layer.bias.fill_(0.5)  # most inputs of the ReLU that follows are then positive

    def encode(self, inputs: Inputs) -> Tensor:
        """Return the merging module's (B, C, h, w) output, which is the decoder's input."""
        size, fold = inputs.image.shape[2:], self.config.fold
        image = inputs.image
        if self.config.guide:
            image = torch.cat([image * inputs.conditioning[:, :1], inputs.conditioning], 1)
        source = self.appearance(image)
        poses = self.pose(
            torch.cat([render_heatmaps(p, size, fold) for p in (inputs.source_pose, inputs.target_pose)], 1)
        )
        generated, pose = source, poses
        for block in self.blocks:
            generated, pose = block(generated, pose)
        patches = [generated] if self.blocks else []
        if self.transfer:
            patches.append(self.transfer(source, [poses, *patches]))
        return self.merge(torch.cat(patches, 1))

    def forward(self, inputs: Inputs) -> Output:
        level_count = len(self.config.widths) - 1
        features = self.decoder[:level_count](self.encode(inputs))
        return Output(self.decoder[level_count:](features), matte=self.matte(features) if self.matte else None)

    def compute_inconsistency(self, inputs: Inputs, target: Tensor) -> Tensor:
        """Return the (B,) consistency score of Section C.D: the L1 distance of the merged code from E_1(`target`).

        It is defined only without `config.guide`.
        """
        return (self.encode(inputs) - self.appearance(target)).abs().mean((1, 2, 3))
