"""Accumulates the image metrics of generated pairs under one protocol."""

import warnings
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.inception import InceptionScore

from shature.data import deepfashion
from shature.errors import ShaTureError
from shature.evaluation.inception import Inception
from shature.evaluation.lpips import Lpips
from shature.evaluation.protocols import Protocol
from shature.imageops.ssim import compute_ssim
from shature.imageops.tensors import normalize_imagenet, to_tensor
from shature.perception.dino import Dino

warnings.filterwarnings("ignore", "Metric `InceptionScore` will save")  # 4 kB a pair

_MIN_IS_SAMPLES, _MIN_FID_SAMPLES = 20, 2  # IS takes ten splits
_LIKENESS_SHAPE = 224, 154  # (height, width) in pixels


class _PrecomputedFeatures(nn.Identity):
    """Passes features through to torchmetrics, so that one forward pass serves several metrics."""

    num_features = 2048


class _ImageFeatures(NamedTuple):
    pooled: Tensor  # (B, 2048), for FID
    logits: Tensor  # (B, classes), for IS
    maps: list[Tensor]  # for the local protocol's distance


class Scorer:
    """Takes one pair of (h, w, 3) uint8 images at a time. It keeps FID's sums, and a row of logits an image for IS."""

    def __init__(self, protocol: Protocol, device: torch.device) -> None:
        self.protocol = protocol
        self._device = torch.device("cpu") if device.type == "mps" else device  # FID needs float64
        if protocol.is_standard:
            try:
                self._lpips = Lpips().to(self._device)
                self._standard_inception = FeatureExtractorInceptionV3(
                    "inception-v3-compat", ["2048", "logits_unbiased"]
                )
            except OSError as error:
                raise ShaTureError(
                    f"Can't download the networks of `{protocol.name}` ({error}): "
                    "go online once, or use `--protocol local`."
                ) from error
            self._standard_inception.eval().to(self._device)
        else:
            self._dino = Dino().to(self._device)
        if protocol.fid_network != "tensorflow":
            self._inception = Inception().to(self._device)
        self._fid = FrechetInceptionDistance(_PrecomputedFeatures(), reset_real_features=protocol.fid_against_targets)
        self._fid.to(self._device)
        self._inception_scores = {name: InceptionScore(_PrecomputedFeatures()) for name in ("is", "mask_is")}

    @property
    def needs_references(self) -> bool:
        """Whether FID is taken against training photos, and none has been added yet."""
        return not (self.protocol.fid_against_targets or self._fid.real_features_num_samples)

    def reset(self) -> None:
        """Forget the pairs, and keep the references."""
        for metric in (self._fid, *self._inception_scores.values()):
            metric.reset()

    @torch.inference_mode()
    def add_reference(self, pixels: np.ndarray) -> None:
        """Add a training photo to FID's real distribution."""
        self._fid.update(self._inception.embed_as_gfla(self._make_batch(self._pad(pixels))), real=True)

    @torch.inference_mode()
    def add_pair(self, generated: np.ndarray, target: np.ndarray, mask: np.ndarray | None = None) -> dict[str, float]:
        """Accumulate IS and FID, and return this pair's own scores. An (h, w) bool `mask` adds the masked metrics."""
        padded = self._pad(generated), self._pad(target)
        scores, pair = {"ssim": compute_ssim(*padded, data_range=None)}, self._make_batch(*padded)
        features = self._extract_features(pair)
        pooled = (
            self._inception.embed_as_gfla(pair[:1]) if self.protocol.fid_network == "torchvision" else features.pooled
        )
        self._inception_scores["is"].update(features.logits[:1])
        self._fid.update(pooled[:1], real=False)
        if self.protocol.fid_against_targets:
            self._fid.update(pooled[1:], real=True)
        if self.protocol.is_standard:
            scores["lpips"] = float(self._lpips(pair))
        else:
            scores["distance"] = float(
                np.mean([1 - F.cosine_similarity(maps[0], maps[1], 0).mean().item() for maps in features.maps])
            )
            scores["likeness"] = self._compute_likeness(generated, target)
        if mask is not None:
            masked = generated * mask[..., None], target * mask[..., None]
            scores["mask_ssim"] = compute_ssim(*masked, data_range=None)
            self._inception_scores["mask_is"].update(self._extract_features(self._make_batch(masked[0])).logits)
        return scores

    @torch.inference_mode()
    def compute_distribution_scores(self) -> dict[str, float]:
        """Return those of `is`, `mask_is` and `fid` that have enough samples."""
        scores = {}
        for name, metric in self._inception_scores.items():
            if metric.update_count >= _MIN_IS_SAMPLES:
                with torch.random.fork_rng([]):
                    torch.default_generator.manual_seed(0)  # the splits are random
                    scores[name] = float(metric.compute()[0])
        if min(self._fid.real_features_num_samples, self._fid.fake_features_num_samples) >= _MIN_FID_SAMPLES:
            scores["fid"] = float(self._fid.compute())
        return scores

    def _pad(self, pixels: np.ndarray) -> np.ndarray:
        return deepfashion.pad_margins(pixels, 255) if self.protocol.pads_margins else pixels

    def _make_batch(self, *images: np.ndarray) -> Tensor:
        return to_tensor(np.stack(images)).to(self._device)

    def _extract_features(self, images: Tensor) -> _ImageFeatures:
        if self.protocol.is_standard:
            pooled, logits = self._standard_inception(((images + 1) * 127.5).round().byte())
            return _ImageFeatures(pooled, logits, [])
        maps, pooled, logits = self._inception(images)
        return _ImageFeatures(pooled, logits, maps)

    def _compute_likeness(self, generated: np.ndarray, target: np.ndarray) -> float:
        """Return the cosine similarity of the images' DINOv2 class tokens."""
        pair = normalize_imagenet(self._make_batch(generated, target))
        tokens = self._dino.embed_image(F.interpolate(pair, _LIKENESS_SHAPE, mode="bilinear", antialias=True))
        return float(F.cosine_similarity(tokens[0], tokens[1], 0))
