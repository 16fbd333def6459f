"""Every variant by name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from shature.errors import ShaTureError
from shature.models.ablation_rows import (
    FULL_ROW,
    ROWS,
    SECOND_FULL_ROW,
    SECOND_ROWS,
    SEED_ROW,
    AblationRow,
    describe_row,
)
from shature.models.config import REGISTERED_MODELS, Config, IncarnationConfig, ModelConfig, ShaTureConfig
from shature.models.incarnation import Incarnation
from shature.models.shature import ShaTure

Generator = ShaTure | Incarnation


@dataclass(frozen=True)
class Variant:
    name: str
    description: str
    config: Config
    disabled_loss: str | None = None  # the name of a loss whose weight is 0
    ablation_of: str | None = None  # the name of the full model that it is compared with
    row: AblationRow | None = None
    seed_offset: int = 0  # see `TrainingConfig.seed_offset`

    def to_json(self) -> dict[str, Any]:
        return describe_row(self.name, self.description, self.ablation_of, self.row)


PAPER = ShaTureConfig()
# The last block works at half size behind a pixel shuffle: narrow convolutions at full size waste a CPU.
DEFAULT = ShaTureConfig(
    strides=(16, 16, 8, 4, 2),
    widths=(128, 128, 96, 64, 32),
    hidden=(64, 64, 48, 32, 32),
    modulation_kernel=1,
    guide=True,
    fill=True,
    composite=True,
    edits_faces_and_hands=False,
    normalization="local",
    residual_branches=False,
)
LARGE = replace(
    DEFAULT,
    widths=(192, 192, 128, 64, 32),
    hidden=(96, 96, 64, 32, 32),
    fill=False,
    skips=True,
    edits_faces_and_hands=True,
    normalization="channel",
)
SMALL = ShaTureConfig(
    strides=DEFAULT.strides, widths=(96, 96, 64, 32, 16), hidden=(32, 32, 32, 16, 16), modulation_kernel=1, guide=True
)

# The family of the shipped ablations. With the head of `SMALL`, which passes the warp through, no module matters.
REPAINT = ShaTureConfig(
    size=(208, 320),
    strides=(8, 8, 8, 4, 2),  # at 16, so narrow a bottleneck leaves a blur wherever no Texture Module paints
    widths=(64, 64, 64, 48, 32),
    hidden=(32, 32, 32, 32, 32),
    modulation_kernel=1,
    guide=True,
    repaint=True,
    normalization="channel",  # so that training on crops carries over to a whole person
)

# (the full model's name, the prefix of its rows, what they share, the full model)
_FAMILIES = (
    ("full", "", "small, with the warp", REPAINT),
    ("affine", "affine-", "small, without the warp", replace(SMALL, guide=False)),
    ("paper", "paper-", "as published", PAPER),
    ("paper-guided", "paper-guided-", "the paper's width, with the warp", replace(PAPER, guide=True, repaint=True)),
)
_SMALL_SECOND = IncarnationConfig(size=REPAINT.size, widths=(32, 32), fold=2, outer_kernel=3, guide=True)
_SECOND_FAMILIES = (
    ("incarnation", "", "small, with the warp", _SMALL_SECOND),
    ("paper-incarnation", "paper-", "as published", IncarnationConfig()),
    ("market-incarnation", "market-", "for Market-1501", IncarnationConfig(size=(64, 128), widths=(32, 64, 128))),
)

SHIPPED_ABLATIONS = (
    *("full", "full-second-seed", "baseline", "no-adass", "no-shature"),
    *("no-shape", "no-texture", "no-stn", "no-braiding", "unet"),
    *("incarnation", "incarnation-no-generation", "incarnation-no-transfer"),
)


def _generate_variants() -> Iterator[Variant]:
    yield Variant("default", "ShaTure as the app uses it: it finishes the composite of the mesh warp", DEFAULT)
    yield Variant("gpu", "The same, wider and with skips: for training on a GPU", LARGE)
    for families, full_row, rows in ((_FAMILIES, FULL_ROW, ROWS), (_SECOND_FAMILIES, SECOND_FULL_ROW, SECOND_ROWS)):
        for full_name, prefix, family, full in families:
            yield Variant(full_name, f"{full_row.title} ({family})", full, row=full_row)
            if full is REPAINT:
                about = f"{SEED_ROW.title} ({family})"
                yield Variant("full-second-seed", about, full, ablation_of=full_name, row=SEED_ROW, seed_offset=1)
            for name, row in rows.items():
                about, config = f"{row.table}: {row.title} ({family})", replace(full, **row.overrides)
                yield Variant(prefix + name, about, config, row.disabled_loss, full_name, row)


VARIANTS = {each.name: each for each in _generate_variants()}


def register_model(config: ModelConfig, network_class: type, description: str = "") -> None:
    """Add the variant `config.model` for this process, with the network `network_class(config)`, an `nn.Module`.

    Its `forward` maps `Inputs` to an `Output`. A model that is registered again replaces the earlier one.
    """
    if not (isinstance(config, ModelConfig) and isinstance(name := getattr(config, "model", None), str)):
        raise ShaTureError("config must be an instance of a ModelConfig subclass that sets `model` to its name.")
    if name == ShaTureConfig.model or (name in VARIANTS and name not in REGISTERED_MODELS):
        raise ShaTureError(f"{name!r} is the name of a built-in variant: choose another `model`.")
    REGISTERED_MODELS[name] = type(config), network_class
    VARIANTS[name] = Variant(name, description or name, config)


def build_generator(config: Config) -> Generator:
    if isinstance(config, ModelConfig):
        network = REGISTERED_MODELS[config.model][1](config)
        network.config = config
        return network
    return ShaTure(config) if isinstance(config, ShaTureConfig) else Incarnation(config)


def get_variant(name: str) -> Variant:
    if name not in VARIANTS:
        raise ShaTureError(f"There is no variant {name!r}: `shature variants` lists them.")
    return VARIANTS[name]
