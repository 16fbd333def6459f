"""The trained heads of the human parser."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from shature.structures.labels import CLASS_COUNT, DETAILS

BACKBONE_CHANNELS = 3 * 384  # three layers of DINOv2-small, concatenated
BONE_MAP_COUNT = 8  # the neck, the spine, and three bones each of the arms and of the legs


def _make_conv_block(in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(in_channels, out_channels, kernel_size, stride, kernel_size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


def _resize_like(features: Tensor, reference: Tensor) -> Tensor:
    return F.interpolate(features, reference.shape[2:], mode="bilinear")


class ParserHead(nn.Module):
    """Classifies the backbone's patch tokens, and refines the boundaries with image features at strides 4 and 2."""

    def __init__(self, width: int = 128, scene_width: int = 0) -> None:
        """`scene_width` is 0 in checkpoints of release 0.4.0, which have no `SceneHead`."""
        super().__init__()
        self.scene_head = SceneHead(scene_width) if scene_width else None
        self.tokens = nn.Sequential(nn.Dropout2d(0.1), _make_conv_block(BACKBONE_CHANNELS, width, 1))
        self.context = nn.Sequential(_make_conv_block(width, width), _make_conv_block(width, width))
        self.narrow = _make_conv_block(width, 32, 1)
        self.half_size, self.quarter_size = _make_conv_block(3, 16, 3, 2), _make_conv_block(16, 32, 3, 2)
        self.middle = nn.Sequential(_make_conv_block(64, 48), _make_conv_block(48, 32), _make_conv_block(32, 16, 1))
        self.fine = _make_conv_block(32, 16)
        self.coarse_logits, self.fine_logits = nn.Conv2d(width, CLASS_COUNT, 1), nn.Conv2d(16, CLASS_COUNT, 1)

    def forward(self, image: Tensor, features: Tensor) -> Tensor:
        """Return (B, CLASS_COUNT, H/2, W/2) logits for `image`, (B, 3, H, W) in -1..1, and its backbone `features`."""
        tokens = self.tokens(features)
        tokens = tokens + self.context(tokens)
        half = self.half_size(image)
        quarter = self.quarter_size(half)
        middle = self.middle(torch.cat([_resize_like(self.narrow(tokens), quarter), quarter], 1))
        fine = self.fine(torch.cat([_resize_like(middle, half), half], 1))
        return _resize_like(self.coarse_logits(tokens), fine) + self.fine_logits(fine)


class SceneHead(nn.Module):
    """Corrects `ParserHead` where it needs the skeleton, to tell the person from neighbors, and predicts `DETAILS`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.tokens = nn.Sequential(nn.Dropout2d(0.2), _make_conv_block(BACKBONE_CHANNELS, width, 1))
        self.hints = _make_conv_block(4 * (BONE_MAP_COUNT + CLASS_COUNT), width)
        self.context = nn.ModuleList(_make_conv_block(width, width) for _ in range(3))
        self.output = nn.Conv2d(width, 4 * (CLASS_COUNT + 1 + len(DETAILS)), 1, bias=False)
        nn.init.zeros_(self.output.weight)

    def forward(self, logits: Tensor, features: Tensor, bones: Tensor) -> tuple[Tensor, Tensor]:
        """Return the corrected `logits` of `ParserHead`, and logits of the same size for no detail and `DETAILS`.

        `bones` is (B, BONE_MAP_COUNT, 2h, 2w) for (B, 1152, h, w) `features`.
        """
        probabilities = F.adaptive_avg_pool2d(logits, (bones.shape[2], bones.shape[3])).softmax(1)
        tokens = self.tokens(features) + self.hints(F.pixel_unshuffle(torch.cat([bones, probabilities], 1), 2))
        for block in self.context:
            tokens = tokens + block(tokens)
        output = _resize_like(F.pixel_shuffle(self.output(tokens), 2), logits)
        return logits + output[:, :CLASS_COUNT], output[:, CLASS_COUNT:]
