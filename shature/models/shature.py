"""The ShaTure generator (Yu et al., IEEE TIP 2022, Fig. 2)."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import nn

from shature.models.block import Conditions, K, ShaTureBlock
from shature.models.config import ShaTureConfig
from shature.models.encoders import SLOPE, CorrespondenceEncoder, StyleEncoder
from shature.models.heads import BlendHead, CompositeHead, ImageHead
from shature.models.signals import Inputs, Output, decompose_attributes, render_heatmaps


class ShaTure(nn.Module):
    """Eq. 1: I_g = F(I_s, M_s, P_s, P_t). Height and width may be any multiples of 16."""

    def __init__(self, config: ShaTureConfig) -> None:
        super().__init__()
        self.config = config
        self.style = StyleEncoder(config) if "S" in config.wiring else None
        self.correspondence = CorrespondenceEncoder(config)
        self.blocks = nn.ModuleList(ShaTureBlock(index, config) for index in range(len(config.strides)))
        head_arguments = config.widths[-1], config.strides[-1]
        self.head: nn.Module
        if config.composite:
            self.head = CompositeHead(*head_arguments, fills=config.fill)
        elif config.guide and not config.repaint:
            self.head = BlendHead(*head_arguments, fills=config.fill)
        else:
            self.head = ImageHead(*head_arguments, matte=config.repaint)
        if config.repaint and self.style:
            # PyTorch's default shrinks the signal at each layer, and a short training would leave the style unused.
            for layer in self.style.modules():
                if isinstance(layer, nn.Conv2d):
                    nn.init.kaiming_normal_(layer.weight, SLOPE)

    def forward(self, inputs: Inputs) -> Output:
        config, size, finest = self.config, inputs.image.shape[2:], self.config.strides[-1]
        image = inputs.image * inputs.conditioning[:, :1] if config.guide and not config.composite else inputs.image
        maps = inputs.conditioning if config.repaint else torch.cat([image, inputs.conditioning], 1)
        pooled_input = F.avg_pool2d(maps.contiguous(memory_format=torch.channels_last), finest)
        attributes = decompose_attributes(image, inputs.labels, finest)
        levels = self.correspondence(pooled_input, inputs)
        features = correspondence = levels[config.strides[0]]
        styles = self.style(attributes) if self.style else dict.fromkeys(config.strides, correspondence)
        selected = attributes.unflatten(1, (-1, 3))[:, K.start : K.stop : K.step].flatten(1, 2)
        sources = {finest: torch.cat([selected, pooled_input], 1) if config.guide else selected}
        for finer, stride in pairwise(config.levels):
            sources[stride] = F.avg_pool2d(
                sources[finer].contiguous(memory_format=torch.channels_last), stride // finer
            )
        if config.repaint:  # pooling would lose the detail that the head's pixel shuffle can paint
            sources[finest] = torch.cat([*(image * (inputs.labels[:, None] == label) for label in K), maps], 1)
        for stride, block in zip(config.strides, self.blocks, strict=True):
            conditions = Conditions(
                style=styles[stride if config.style == "unet" else config.strides[0]],
                pose=render_heatmaps(inputs.target_pose, size, stride),
                attributes=sources[stride][:, : 3 * len(K)],
                correspondence=correspondence,
                level=levels[stride],
                conditioning=sources[stride][:, 3 * len(K) :],
            )
            features = block(features, conditions)
        return self.head(features, inputs)
