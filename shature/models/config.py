"""The frozen descriptions from which every variant is built."""

import re
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Literal

from shature.errors import ShaTureError
from shature.models.signals import COMPOSITE_CHANNELS, CONDITIONING_CHANNELS, REPAINT_CHANNELS


@dataclass(frozen=True)
class ShaTureConfig:
    """The defaults are the published network. The paper gives no widths; these follow its first author's SCA-GAN."""

    model: ClassVar[str] = "shature"

    size: tuple[int, int] = (176, 256)  # width, height
    strides: tuple[int, ...] = (16, 8, 4, 2, 1)  # of each ShaTure Block
    widths: tuple[int, ...] = (512, 512, 256, 128, 64)  # of each block, and of the encoders at its stride
    hidden: tuple[int, ...] = (128, 128, 128, 128, 128)  # of each block's shared convolutions
    modulation_kernel: int = 3
    # Branches that are summed, each a chain of Shape and Texture Modules. "ST|TS" is Eq. 2.
    wiring: str = "ST|TS"
    # Whether the input is already warped to the target pose. An STN then gives a residual flow, not an affine map.
    guide: bool = False
    # With `guide`: whether the paper's head paints every pixel, and a matte. The warp's colors then reach it only
    # through the Texture Modules, and through the Style Encoder and the Shape Modules.
    repaint: bool = False
    # With `guide`: whether the head fills the pixels that it gates out from those that it keeps, or only blurs them.
    fill: bool = False
    # Whether the Correspondence Encoder is deeper and has a skip connection to each block, and blocks are residual.
    skips: bool = False
    # With `guide`: whether the input is the whole composite, of which the head repaints the editable region alone.
    composite: bool = False
    # With `composite`: whether faces and hands are editable. Only a long training improves them.
    edits_faces_and_hands: bool = True
    # Over what Eq. 3 takes its statistics: the whole input, a neighborhood of each pixel, or each pixel's channels.
    normalization: Literal["instance", "local", "channel"] = "instance"
    stn: Literal["own", "shared", "none"] = "own"  # one per Texture Module, one per block, or no learned warp
    # What conditions the Shape Modules: AdaSS, the bare bottleneck, or the encoder's level of the same stride.
    style: Literal["adass", "plain", "unet"] = "adass"
    fields: tuple[int, ...] = (3, 5, 7)  # AdaSS's receptive fields
    residual_branches: bool = True  # whether each branch of AdaSS adds its input to its output
    depthwise: bool = True
    shared_gate: bool = True
    gate_groups: int = 1

    def __post_init__(self) -> None:
        for name in ("size", "strides", "widths", "hidden", "fields"):  # JSON gives lists
            object.__setattr__(self, name, tuple(getattr(self, name)))
        if not re.fullmatch(r"[ST]+(\|[ST]+)*", self.wiring):
            raise ShaTureError(
                f"The wiring {self.wiring!r} is not chains of S and T between bars: write it like 'ST|TS'."
            )
        if self.repaint and (self.composite or not self.guide):
            raise ShaTureError("repaint=True needs guide=True and composite=False.")
        if not len(self.strides) == len(self.widths) == len(self.hidden):
            raise ShaTureError(
                f"strides {self.strides}, widths {self.widths} and hidden {self.hidden} need one value per block."
            )

    @property
    def conditioning_channels(self) -> int:
        if self.repaint:
            return REPAINT_CHANNELS
        return (COMPOSITE_CHANNELS if self.composite else CONDITIONING_CHANNELS) if self.guide else 0

    @property
    def levels(self) -> dict[int, int]:
        """The encoders' width at each stride, finest first."""
        return dict(zip(reversed(self.strides), reversed(self.widths), strict=True))


@dataclass(frozen=True)
class IncarnationConfig:
    """The second paper's network. The defaults are those for DeepFashion."""

    model: ClassVar[str] = "incarnation"

    size: tuple[int, int] = (176, 256)  # width, height
    widths: tuple[int, ...] = (64, 128, 256)  # of the encoders' levels; the last is the paper's C
    fold: int = 1  # the first level's stride, by a pixel shuffle
    outer_kernel: int = 7  # of the first and last convolutions
    blocks: int = 9
    generation: Literal["incarnation", "patn", "none"] = "incarnation"  # the blocks that generate patches
    transfer: bool = True
    merging: bool = True
    spectral: bool = True  # in the encoders and the decoder, beside batch norm
    guide: bool = False  # whether the input is already warped to the target pose; the decoder then adds a matte

    def __post_init__(self) -> None:
        for name in ("size", "widths"):  # JSON gives lists
            object.__setattr__(self, name, tuple(getattr(self, name)))
        if (self.generation != "none") + self.transfer not in ((1, 2) if self.merging else (1,)):
            raise ShaTureError(
                f"generation={self.generation!r}, transfer={self.transfer} and merging={self.merging} is invalid: "
                "enable generation or transfer, and merging if both are enabled."
            )

    @property
    def repaint(self) -> bool:
        return self.guide

    @property
    def conditioning_channels(self) -> int:
        return REPAINT_CHANNELS * self.guide


@dataclass(frozen=True)
class ModelConfig:
    """The base of a registered model's config: a frozen dataclass that sets `model` and adds JSON-compatible fields.

    Such a model gets the source photo as it is, without the warp.
    """

    model: ClassVar[str]
    guide: ClassVar[bool] = False
    repaint: ClassVar[bool] = False
    conditioning_channels: ClassVar[int] = 0

    size: tuple[int, int] = (176, 256)  # width, height


Config = ShaTureConfig | IncarnationConfig | ModelConfig
REGISTERED_MODELS: dict[str, tuple[type[ModelConfig], type]] = {}  # by `model`: the config's and the network's class


def config_to_json(config: Config) -> dict[str, Any]:
    return {"model": config.model, **asdict(config)}


def config_from_json(stored: dict[str, Any]) -> Config:
    """Return the config in `stored`. One without `residual_branches` is from release 0.4.0, which had none."""
    fields = dict(stored)
    if (model := fields.pop("model")) == IncarnationConfig.model:
        return IncarnationConfig(**fields)
    if model in REGISTERED_MODELS:
        return REGISTERED_MODELS[model][0](**{k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})
    if model != ShaTureConfig.model:
        raise ShaTureError(f"The model {model!r} is not registered: call `register_model` for it first.")
    fields.setdefault("residual_branches", False)
    return ShaTureConfig(**fields)
