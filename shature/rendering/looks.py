"""A rendered person's appearance as plain data, and a sampler of random appearances."""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from shature.errors import ShaTureError

Pattern = Literal["plain", "denim", "stripes", "pinstripes", "plaid", "dots", "flowers", "zigzag", "diamonds"]
Emblem = Literal["sunset", "star", "rings"]
Hairstyle = Literal["cropped", "short", "afro", "bob", "long", "bun"]


@dataclass(frozen=True)
class Fabric:
    colors: tuple[str, ...]  # "#rrggbb": the base colour, then the pattern's colours
    pattern: Pattern = "plain"
    repeat: float = 0.06  # metres


@dataclass(frozen=True)
class UpperGarment:
    fabric: Fabric
    sleeve: float = 0.33  # fraction of the way from shoulder to wrist
    ease: float = 0.008  # metres between skin and cloth
    neckline: float = 0.05  # depth at the front, in metres
    tucked: bool = False
    buttoned: bool = False  # a shirt, with collar and placket
    emblem: Emblem | None = None
    sleeve_fabric: Fabric | None = None  # if not the bodice's
    extra_length: float = 0.0  # metres by which an untucked top is longer than usual


@dataclass(frozen=True)
class LowerGarment:
    fabric: Fabric
    length: float = 1.0  # fraction of the way from crotch to ankle
    width: float = 0.5  # 0 slim to 1 wide
    skirt: bool = False


@dataclass(frozen=True)
class Build:
    """Body shape. All but `years` are anny's phenotypes, in 0..1."""

    female: float
    years: float = 30
    height: float = 0.4
    weight: float = 0.5
    muscle: float = 0.5
    ancestry: tuple[float, float, float] = (1, 1, 1)  # MakeHuman's african, asian and caucasian shapes

    def __post_init__(self) -> None:
        if not 25 <= self.years <= 90:
            raise ShaTureError(f"Only adults are rendered: years must be from 25 to 90, not {self.years}.")


@dataclass(frozen=True)
class HeadAppearance:
    skin: str
    hair: str
    style: Hairstyle
    eyes: str = "#4a2c18"
    beard: float = 0.0  # 0 shaved to 1 dense stubble
    lipstick: float = 0.0


@dataclass(frozen=True)
class Appearance:
    build: Build
    head: HeadAppearance
    top: UpperGarment
    bottom: LowerGarment
    shoes: str = "#eeece8"
    seed: int = 0  # for features, folds and strands


def parse_srgb(color: str) -> np.ndarray:
    """Return "#rrggbb" as (3,) sRGB in 0..255."""
    return np.array(list(bytes.fromhex(color[1:])), np.float32)


def parse_linear_rgb(color: str) -> np.ndarray:
    """Return "#rrggbb" as (3,) linear RGB in 0..1."""
    return (parse_srgb(color) / 255) ** 2.2


SKIN_COLORS = ("#efcdb8", "#e6bca2", "#dcae8e", "#cf9f7c", "#b98561", "#9c6a4a", "#7d5239", "#613e2c")
HAIR_COLORS = ("#1b1615", "#2a1e19", "#3f2b1f", "#60402a", "#8a4526", "#b8935e", "#9b9793")
_PLAIN: tuple[Pattern, ...] = ("plain",)
DENIM_COLORS = ("#27384f", "#3a5578", "#6887a8", "#2a2b30")


def sample_appearance(rng: np.random.Generator) -> Appearance:
    def choose[T](options: Sequence[T]) -> T:
        return options[int(rng.integers(len(options)))]

    female = rng.random() < 0.55
    tone = int(rng.integers(len(SKIN_COLORS)))
    african, asian, caucasian = rng.dirichlet((3, 0.5, 0.5) if tone > 4 else (0.3, 1, 1.3)).tolist()
    build = Build(
        female=float(female),
        years=rng.uniform(25, 60),
        height=rng.uniform(0.3, 0.5),
        weight=rng.triangular(0.1, 0.4, 1),
        muscle=rng.uniform(0.3, 0.7),
        ancestry=(african, asian, caucasian),
    )
    styles: list[Hairstyle] = (
        ["long", "long", "long", "long", "bob", "bun"] if female else ["short", "short", "short", "cropped"]
    )
    head = HeadAppearance(
        skin=SKIN_COLORS[tone],
        hair=choose(HAIR_COLORS if tone < 4 else HAIR_COLORS[:3]),
        style=choose([*styles, *styles, "afro"]),
        eyes=choose(("#4a2c18", "#55748c", "#5c6b42")) if tone < 3 else "#3a2213",
        beard=0 if female else max(0, rng.uniform(-0.5, 1)),
        lipstick=rng.random() if female else 0,
    )
    skirt, buttoned = female and rng.random() < 0.4, rng.random() < 0.3
    fabric = _sample_fabric(rng, choose(_PLAIN * 4 + get_args(Pattern)))
    top = UpperGarment(
        fabric,
        sleeve=choose(
            (0.03, 0.03, 0.25, 0.36, 0.72, 0.97, 0.97, 0.97) if female else (0.3, 0.38, 0.72, 0.97, 0.97, 0.97)
        ),
        ease=rng.uniform(0.003, 0.02),
        neckline=rng.uniform(0.045, 0.09 if female and not buttoned else 0.06),
        tucked=skirt or rng.random() < 0.25,
        buttoned=buttoned,
        emblem=choose((None, *get_args(Emblem))) if fabric.pattern == "plain" and not buttoned else None,
        sleeve_fabric=_sample_fabric(rng, "plain") if rng.random() < 0.2 else None,
        extra_length=rng.uniform(0, 0.05),
    )
    if rng.random() < (0.15 if skirt else 0.4):
        fabric = Fabric((choose(DENIM_COLORS),), "denim")
    else:
        fabric = _sample_fabric(rng, choose(_PLAIN * (3 if skirt else 14) + get_args(Pattern)))
    length = rng.uniform(0.3, 0.7) if skirt else choose((0.1 if female else 0.25, 0.35, 0.85, 1, 1, 1, 1))
    shoes = choose(("#eeece8", "#232326", "#5a3824", _sample_color(rng)))
    return Appearance(
        build, head, top, LowerGarment(fabric, length, rng.random() ** 2, skirt), shoes, int(rng.integers(2**31))
    )


def _sample_fabric(rng: np.random.Generator, pattern: Pattern) -> Fabric:
    return Fabric(tuple(_sample_color(rng) for _ in range(3)), pattern, rng.uniform(0.035, 0.11))


def _sample_color(rng: np.random.Generator) -> str:
    saturation = rng.uniform(0, 0.12) if rng.random() < 0.35 else rng.uniform(0.25, 0.85)
    channels = colorsys.hsv_to_rgb(rng.random(), saturation, rng.uniform(0.12, 0.95))
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
