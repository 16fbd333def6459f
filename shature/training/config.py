"""The generator's training hyperparameters, and their presets."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from shature.errors import ShaTureError
from shature.models.config import IncarnationConfig
from shature.models.registry import Variant


@dataclass(frozen=True)
class TrainingConfig:
    """`PRESETS["paper"]` is Section IV-B. A stored run that lacks a field resumes with the field's default."""

    steps: int | None = None  # None: as many as `epochs` take
    epochs: int = 400
    epoch_size: int | None = None  # samples; None: all the training pairs
    batch_size: int = 4  # samples per step, over all processes
    learning_rate: float = 1e-4
    betas: tuple[float, float] = (0.5, 0.999)
    decay_start_fraction: float = 0.5  # of the steps, after which the learning rate falls linearly to 0
    warmup_steps: int = 0  # over which the learning rate rises from 0
    ema_decay: float = 0.999
    seed: int = 0
    seed_offset: int = 0  # added to `seed` for the initial weights, but not for the samples

    # Loss weights, named like the terms that they multiply. The first four are the λ of Eq. 8.
    adversarial: float = 5.0
    l1: float = 1.0
    perceptual: float = 1.0
    contextual: float = 0.1
    matte: float = 1.0  # cross-entropy of the predicted matte
    style: float = 0.0  # the second paper's Gram matrix loss
    chroma: float = 0.0  # L1 of the colors without their brightness
    detail: float = 0.0  # supervises the detail gate
    roi_perceptual: float = 0.0  # on the ROI crops; above 0 it also adds an ROI and a pixel discriminator

    features: str = "vgg19"  # a key of `features.BACKBONES`
    cosine_distance: bool = False  # whether the perceptual loss is a cosine distance, or the L1 distance of Eq. 10
    all_stages: bool = False  # whether the perceptual loss reads all five stages of the feature network
    discriminator: Literal["pair", "feature"] = "pair"  # D_s and D_c, or heads on the frozen features
    discriminator_width: int = 64  # channels
    sum_discriminators: bool = False  # whether their losses are summed, as in Eq. 9, or averaged
    adversarial_start_fraction: float = 0.0  # of the steps, before which the discriminators are unused

    sampling_weights: tuple[float, ...] = ()  # per data set; by default its number of photos
    adversarial_weights: tuple[float, ...] = ()  # per data set, in the adversarial losses; by default 1
    replay_capacity: int = 0  # crops in the replay buffer; with 0, each sample is used once
    pair_fraction: float = 1.0  # probability of sampling a pair, in a data set that has pairs
    remove_background: bool = False  # composite each person on a uniform color
    augment: bool = False
    crops_per_sample: int = 1  # for a guided model; the crops share one part extraction
    crop_size: tuple[int, int] = (128, 192)  # width and height in pixels, for a guided model

    def __post_init__(self) -> None:
        for name in ("betas", "sampling_weights", "adversarial_weights", "crop_size"):  # JSON gives lists
            object.__setattr__(self, name, tuple(getattr(self, name)))
        if self.batch_size < 1 or (self.steps is not None and self.steps < 1):
            raise ShaTureError(f"steps and batch_size must be at least 1, not {self.steps} and {self.batch_size}.")

    def count_steps(self, sample_count: int) -> int:
        """Return the length of a run on data with `sample_count` training pairs or unpaired photos."""
        return self.steps or math.ceil(self.epochs * (self.epoch_size or sample_count) / self.batch_size)

    def compute_learning_rate(self, step_index: int) -> float:
        """Return the rate at a zero-based step: linear warm-up, a constant phase, then linear decay to 0."""
        assert self.steps is not None
        warmup_factor = (step_index + 1) / (self.warmup_steps + 1)
        decay_factor = (1 - step_index / self.steps) / (1 - self.decay_start_fraction)
        return self.learning_rate * min(1.0, warmup_factor, decay_factor)


PRESETS = {
    # The paper does not define an epoch. In the loaders of ADGAN, and of its first author's SCA-GAN, it is 4,000 pairs.
    "paper": TrainingConfig(epoch_size=4000, sum_discriminators=True),
    "default": TrainingConfig(
        steps=18000,
        batch_size=3,
        crops_per_sample=2,
        learning_rate=7e-4,
        betas=(0.8, 0.99),
        ema_decay=0.997,
        adversarial=0.15,
        l1=2.0,
        perceptual=4.0,
        cosine_distance=True,
        contextual=0.0,
        features="resnet18",
        discriminator="feature",
        pair_fraction=0.7,
        remove_background=True,
        augment=True,
    ),
}
PRESETS["gpu"] = replace(
    PRESETS["default"],
    steps=30000,
    batch_size=4,
    crops_per_sample=8,
    replay_capacity=8192,
    crop_size=(192, 192),
    pair_fraction=0.85,
    learning_rate=6e-4,
    betas=(0.5, 0.99),
    warmup_steps=100,
    ema_decay=0.999,
    adversarial=0.5,
    l1=4.0,
    detail=1.0,
    roi_perceptual=1.5,
    discriminator_width=96,
)
# For the `default` variant on a CPU, from the shipped weights.
PRESETS["finetune"] = replace(
    PRESETS["gpu"],
    steps=3500,
    batch_size=1,
    crops_per_sample=5,
    replay_capacity=3000,
    crop_size=(112, 112),
    learning_rate=4e-4,
    betas=(0.7, 0.99),
    warmup_steps=30,
    ema_decay=0.995,
    adversarial=0.25,
    roi_perceptual=0.0,
    discriminator_width=48,
)
# For the variants with `repaint`. Without discriminators, two seeds differ less, and a step takes half as long.
PRESETS["ablation"] = replace(
    PRESETS["default"],
    steps=800,
    batch_size=4,
    crops_per_sample=1,
    crop_size=(64, 96),
    pair_fraction=0.05,
    learning_rate=2e-3,
    betas=(0.9, 0.99),
    warmup_steps=40,
    decay_start_fraction=0.4,
    ema_decay=0.99,
    adversarial=0.0,
    l1=10.0,
    chroma=20.0,
    perceptual=2.0,
    discriminator_width=8,
)
# The second paper gives a rule instead of loss weights: each weighted term starts below 3, and L1 below 1.
_SECOND_PAPER = replace(
    PRESETS["paper"], adversarial=2.0, l1=2.0, perceptual=1.0, contextual=0.0, style=250.0, all_stages=True
)
_SECOND_MODEL_STYLE_WEIGHT = 50.0  # in the presets other than "paper" and "ablation"


def get_training_config(variant: Variant, preset: str) -> TrainingConfig:
    """Return `preset` adapted to the variant's model family, without the loss that the variant ablates."""
    config = PRESETS[preset]
    if isinstance(variant.config, IncarnationConfig):
        style = 5.0 if preset == "ablation" else _SECOND_MODEL_STYLE_WEIGHT  # more paints a grid in a short training
        config = _SECOND_PAPER if preset == "paper" else replace(config, style=style)
    config = replace(config, seed_offset=variant.seed_offset)
    return replace(config, **{variant.disabled_loss: 0.0}) if variant.disabled_loss else config  # type: ignore[arg-type]
