"""The frozen ImageNet network that the perceptual, contextual and style losses read."""

from dataclasses import dataclass

from torch import Tensor, nn
from torchvision.models.feature_extraction import create_feature_extractor

from shature.imageops.tensors import normalize_imagenet
from shature.io.downloads import load_timm_model


@dataclass(frozen=True)
class BackboneConfig:
    timm_name: str | None  # None: an average-pooling pyramid of the image, which needs no download
    perceptual_layers: tuple[str, ...]  # modules whose outputs Eq. 10 compares
    contextual_layers: tuple[str, ...]  # Eq. 11
    stage_layers: tuple[str, ...]  # the second paper's perceptual and style losses


BACKBONES = {
    "vgg19": BackboneConfig(
        "vgg19.tv_in1k",
        ("3",),  # relu1_2, as in PATN, whose training the paper follows
        ("13", "22"),  # relu3_2 and relu4_2
        ("1", "6", "11", "20", "29"),  # relu1_1 to relu5_1
    ),
    "resnet18": BackboneConfig(
        "resnet18.a1_in1k",
        ("maxpool", "layer1", "layer2", "layer3"),
        ("layer2", "layer3"),
        ("act1", "layer1", "layer2", "layer3", "layer4"),
    ),
    "pixels": BackboneConfig(None, ("0", "1", "2"), ("2",), ("0", "1", "2")),
}


class FeatureNetwork(nn.Module):
    def __init__(self, name: str, *, contextual: bool, all_stages: bool = False) -> None:
        super().__init__()
        config = BACKBONES[name]
        self.perceptual_layers = config.stage_layers if all_stages else config.perceptual_layers
        self.contextual_layers = config.contextual_layers if contextual else ()
        if config.timm_name:
            alternative = f"train with `--features {'resnet18' if name == 'vgg19' else 'pixels'}`"
            backbone = load_timm_model(config.timm_name, alternative)
            if name == "vgg19":  # its classifier can't be traced, so the layer names are relative to `features`
                backbone = backbone.get_submodule("features")
        else:
            backbone = nn.Sequential(*(nn.AvgPool2d(2) for _ in range(3)))
        # timm's `features_only` exposes only the last layer of each stage, and the VGG layers above are inner ones.
        layers = dict.fromkeys(self.perceptual_layers + self.contextual_layers)
        self.extractor = create_feature_extractor(backbone, list(layers))
        self.requires_grad_(False).eval()

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        """Map (B, 3, H, W) images in -1..1 to each selected layer's (B, C, h, w) output."""
        return self.extractor(normalize_imagenet(image))
