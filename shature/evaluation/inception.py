"""torchvision's Inception-v3 weights, through timm, as a feature extractor."""

import torch.nn.functional as F
from torch import Tensor, nn

from shature.imageops.tensors import normalize_imagenet
from shature.io.downloads import load_timm_model

MODEL_NAME = "inception_v3.tv_in1k"
_FEATURE_LAYERS = "Conv2d_4a_3x3", "Mixed_5d", "Mixed_6e"
_MIN_SIDE, _TRAINING_SIDE = 128, 299  # pixels


class Inception(nn.Module):
    """Inputs are (B, 3, H, W) images in -1..1."""

    def __init__(self) -> None:
        super().__init__()
        self.network = load_timm_model(MODEL_NAME, "copy it into the Hugging Face cache")

    def forward(self, images: Tensor) -> tuple[list[Tensor], Tensor, Tensor]:
        """Return three feature maps, (B, 2048) pooled features and (B, 1000) logits. Only small images are resized."""
        images = normalize_imagenet(images)
        if min(images.shape[2:]) < _MIN_SIDE:
            images = F.interpolate(images, scale_factor=_MIN_SIDE / min(images.shape[2:]), mode="bilinear")
        feature_maps, pooled = self._extract_features(images)
        return feature_maps, pooled, self.network.get_submodule("fc")(pooled)

    def embed_as_gfla(self, images: Tensor) -> Tensor:
        """Return the (B, 2048) features of GFLA's and CFLD's FID.

        Their code applies torchvision's `transform_input`, which expects normalised images, to images in 0..1.
        """
        images = F.interpolate((images + 1) / 2, (_TRAINING_SIDE, _TRAINING_SIDE), mode="bilinear")
        mean, deviation = images.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        return self._extract_features((images * deviation + mean - 0.5) / 0.5)[1]

    def _extract_features(self, features: Tensor) -> tuple[list[Tensor], Tensor]:
        feature_maps = []
        for name, layer in self.network.named_children():
            if name == "global_pool":
                break
            features = layer(features)
            if name in _FEATURE_LAYERS:
                feature_maps.append(features)
        return feature_maps, features.mean((2, 3))
