"""Frozen DINOv2-small (Oquab et al., 2023), the parser's backbone.

It is built from PyTorch's own transformer layers, because importing timm or transformers would add seconds to every
command that analyses a photo.
"""

import copy
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from shature.io.downloads import download_dino

PATCH_SIZE = 14  # pixels
_WIDTH = 384
_HEAD_COUNT = 6
_NORM_EPSILON = 1e-6
_POSITION_GRID = (37, 37)  # patches of the pretrained position embedding
_FEATURE_LAYERS = (3, 7, 11)  # indices of the layers whose tokens the parser reads


def _convert_layer_weights(weights: dict[str, Tensor], index: int) -> dict[str, Tensor]:
    """Return layer `index` as a state dict of `nn.TransformerEncoderLayer`, with LayerScale folded into it."""
    prefix = f"encoder.layer.{index}."
    layer = {key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)}
    state: dict[str, Tensor] = {}
    for kind, shape in (("weight", (-1, 1)), ("bias", (-1,))):
        attention_scale, mlp_scale = (layer[f"layer_scale{number}.lambda1"].view(shape) for number in (1, 2))
        projections = [layer[f"attention.attention.{name}.{kind}"] for name in ("query", "key", "value")]
        state |= {
            f"self_attn.in_proj_{kind}": torch.cat(projections),
            f"self_attn.out_proj.{kind}": layer[f"attention.output.dense.{kind}"] * attention_scale,
            f"linear1.{kind}": layer[f"mlp.fc1.{kind}"],
            f"linear2.{kind}": layer[f"mlp.fc2.{kind}"] * mlp_scale,
            f"norm1.{kind}": layer[f"norm1.{kind}"],
            f"norm2.{kind}": layer[f"norm2.{kind}"],
        }
    return state


class Dino(nn.Module):
    """Inputs are ImageNet-normalised (B, 3, H, W) images whose sides are multiples of PATCH_SIZE."""

    def __init__(self) -> None:
        super().__init__()
        weights = load_file(download_dino())
        self.patch_embedding = nn.Conv2d(3, _WIDTH, PATCH_SIZE, PATCH_SIZE)
        self.patch_embedding.load_state_dict(
            {kind: weights[f"embeddings.patch_embeddings.projection.{kind}"] for kind in ("weight", "bias")}
        )
        positions = weights["embeddings.position_embeddings"]
        self.class_token = nn.Parameter(weights["embeddings.cls_token"] + positions[:, :1])
        self.positions = nn.Parameter(positions[:, 1:].unflatten(1, _POSITION_GRID).permute(0, 3, 1, 2))
        # Copies of one layer: initialising layers on the meta device imports SymPy, which takes over a second.
        prototype = nn.TransformerEncoderLayer(
            _WIDTH, _HEAD_COUNT, 4 * _WIDTH, 0.0, "gelu", _NORM_EPSILON, batch_first=True, norm_first=True
        )
        self.layers = nn.ModuleList(copy.deepcopy(prototype) for _ in range(_FEATURE_LAYERS[-1] + 1))
        for index, layer in enumerate(self.layers):
            layer.load_state_dict(_convert_layer_weights(weights, index), assign=True)
        self.norm = nn.LayerNorm(_WIDTH, _NORM_EPSILON)
        self.norm.load_state_dict({kind: weights[f"layernorm.{kind}"] for kind in ("weight", "bias")})
        self.requires_grad_(False).eval()

    def forward(self, image: Tensor) -> Tensor:
        """Return the normalised patch tokens of three layers as a (B, 1152, H/14, W/14) feature map."""
        features = [F.layer_norm(tokens[:, 1:], (_WIDTH,)) for tokens in self._run_layers(image)]
        grid_shape = [side // PATCH_SIZE for side in image.shape[2:]]
        return torch.cat(features, 2).unflatten(1, grid_shape).permute(0, 3, 1, 2)

    def embed_image(self, image: Tensor) -> Tensor:
        """Return the final class token, (B, 384)."""
        *_, tokens = self._run_layers(image)
        return self.norm(tokens[:, 0])

    def _run_layers(self, image: Tensor) -> Iterator[Tensor]:
        """Yield the (B, 1 + patches, 384) output of each layer in _FEATURE_LAYERS."""
        patches = self.patch_embedding(image)
        patches = patches + F.interpolate(self.positions, patches.shape[2:], mode="bicubic")
        tokens = torch.cat([self.class_token.expand(len(image), -1, -1), patches.flatten(2).mT], 1)
        for index, layer in enumerate(self.layers):
            tokens = layer(tokens)
            if index in _FEATURE_LAYERS:
                yield tokens
