"""Template parts for limbs, hands and shoes that the photo does not show. `rendering.spares` renders their atlases."""

from functools import cache

import cv2
import numpy as np
from PIL import Image

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.resources import ASSETS
from shature.structures.labels import Label
from shature.structures.pose import HandShape
from shature.structures.rig import TWIN_PART, BodyPart
from shature.warping.completion.materials import Materials
from shature.warping.completion.part_texture import PLAUSIBLE, PartTexture

NEUTRAL_GRAY = 170  # the gray level in an atlas that maps to the person's own color

# The limb atlas has a column for each part, and two rows: bare and clothed.
PARTS = BodyPart.R_UPPER_ARM, BodyPart.R_FOREARM, BodyPart.R_THIGH, BodyPart.R_SHIN
SIZE = (80, 192)  # width and height of a cell, in pixels
TO_FRAME = geometry.make_scaling(1 / 160, (-0.25, -0.2))  # from a cell's pixels to its part's frame

# The hand atlas has a column for each roll of the right hand about its forearm, and two rows for each `HandShape`:
# the shading under diffuse light, and the normal's x and y with the mask of the palm.
HAND_VIEWS = 12  # in a full turn, starting with the palm toward the camera
HAND_SIZE = (96, 104)
HAND_TO_FRAME = geometry.make_scaling(1 / 200, (-47.5 / 200, -0.1))
_HAND_GAIN = 0.95  # `Materials.skin_color` leaves out the shadows
_PALM_GAIN, _PALM_LEVEL = 0.9, 180  # a palm's relative gain on black skin, and the gray level at which it has none
_SKIN_CHROMA = 60  # levels between the largest and the smallest channel of typical skin
_SHADOW_EXPONENTS = np.array([1.35, 1.4, 1.42], np.float32)  # shadows on skin are redder than highlights

# The shoe atlas has a column for each view, and two rows: the shoe and the ankle.
SHOE_VIEWS = 12  # in a full turn
SHOE_SIDE, SHOE_HALF_EXTENT = 160, 0.5  # a cell's side in pixels, and half of it in torso lengths
_SHOE_TO_FRAME = 0.9 * geometry.make_scaling(
    2 * SHOE_HALF_EXTENT / SHOE_SIDE, (SHOE_HALF_EXTENT / SHOE_SIDE - SHOE_HALF_EXTENT,) * 2
)

_MIN_ANKLE_GAP = 0.1  # torso lengths


@cache
def _load_atlas(name: str, column_count: int, row_count: int = 2) -> np.ndarray:
    """Return read-only (rows, columns, h, w, 4) float32 cells: an RGB gain of about 1, and alpha in 0..1."""
    atlas = np.array(Image.open(ASSETS / "spares" / f"{name}.png")) / np.array([NEUTRAL_GRAY] * 3 + [255], np.float32)
    cells = np.array([np.hsplit(row, column_count) for row in np.vsplit(atlas, row_count)])
    cells.flags.writeable = False
    return cells


def sample_limb_shading(
    part: BodyPart, x: np.ndarray, y: np.ndarray, clothed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the template's (h, w, 3) gain and (h, w) mask at (`x`, `y`) of the frame of `part`.

    The clothed template applies within the mask `clothed`, and the bare one elsewhere.
    """
    right_part, sign = (part, 1) if part in PARTS else (TWIN_PART[part], -1)
    (step, _, x0), (_, _, y0) = TO_FRAME.tolist()
    columns, rows = (axis.astype(np.float32) for axis in np.broadcast_arrays((sign * x - x0) / step, (y - y0) / step))
    skin, cloth = (
        cv2.remap(cell, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for cell in _load_atlas("limbs", len(PARTS))[:, PARTS.index(right_part)]
    )
    samples = np.where(clothed[..., None], cloth, skin)
    return samples[..., :3], samples[..., 3] > 0.5


def get_hand_view(roll: float) -> int:
    """Return the index of the view that is nearest to `roll`, in radians."""
    return round(roll / (2 * np.pi) * HAND_VIEWS) % HAND_VIEWS


def make_hand(
    part: BodyPart,
    materials: Materials,
    shape: HandShape = HandShape.RELAXED,
    view: int | None = None,
    light: tuple[float, float] = (0, 0),
) -> PartTexture:
    """Return the template hand in the skin color of `materials`. The default `view` is that of a hanging hand.

    `light` is the x and y, in the hand's frame, of the direction toward the light, times its strength.
    """
    sign = 1 if part == BodyPart.R_HAND else -1
    row, column = 2 * list(HandShape).index(shape), HAND_VIEWS // 3 if view is None else sign * view
    shading, surface = _load_atlas("hands", HAND_VIEWS, 2 * len(HandShape))[row : row + 2, column]
    normals, palm = np.split(surface[..., :3] * (NEUTRAL_GRAY / 255), [2], axis=2)
    irradiance = 1 + (2 * normals - 1) @ np.array([[sign * light[0]], [light[1]]], np.float32)
    skin = _HAND_GAIN * materials.skin_color
    # A palm has little pigment, so it is lighter than dark skin.
    albedo = skin * (1 + _PALM_GAIN * palm * max(1 - skin.max() / _PALM_LEVEL, 0))
    gain = (shading[..., :3] * irradiance) ** _SHADOW_EXPONENTS
    gray = gain.mean(2, keepdims=True)  # in a monochrome photo, shading has no hue
    color = albedo * (gray + (gain - gray) * min(np.ptp(skin) / _SKIN_CHROMA, 1))
    headroom = np.maximum(255 - albedo, 1)  # highlights are compressed, because clipping would flatten them
    color = np.minimum(color, albedo + headroom * np.tanh(np.maximum(color - albedo, 0) / headroom))
    texture = _make_texture(color, shading[..., 3], Label.ARMS, HAND_TO_FRAME)
    return texture if sign > 0 else texture.mirror()


def get_shoe_view(yaw: float) -> int:
    """Return the index of the view that is nearest to `yaw`, in radians."""
    return round(yaw / (2 * np.pi) * SHOE_VIEWS) % SHOE_VIEWS


def make_shoe(part: BodyPart, materials: Materials, view: int) -> PartTexture:
    """Return the template sneaker and its ankle, in the shoe and leg colors of `materials`."""
    shoe, ankle = _load_atlas("shoe", SHOE_VIEWS)[:, view if part == BodyPart.R_FOOT else -view]
    shading, on_shoe = shoe[..., :3], ankle[..., 3] == 0
    white = geometry.linear_step(shading.mean(2, keepdims=True), 1.2, 1.4)  # sole and laces
    shoe_color = shading * (materials.estimate_color(Label.SHOES) * (1 - white) + 0.8 * NEUTRAL_GRAY * white)
    texture = _make_texture(
        np.where(on_shoe[..., None], shoe_color, ankle[..., :3] * materials.leg_color),
        shoe[..., 3] + ankle[..., 3],
        np.where(on_shoe, Label.SHOES, Label.LEGS),
        _SHOE_TO_FRAME,
    )
    return texture if part == BodyPart.R_FOOT else texture.mirror()


def fade_at_joint(texture: PartTexture) -> PartTexture:
    """Return a hand or a foot whose alpha falls to 0 just above the wrist or ankle."""
    return texture.multiply_alpha(geometry.linear_step(texture.coordinates[1], -0.06, 0.0))


def measure_ankle_gap(foot: PartTexture) -> float:
    """Return the torso lengths from the ankle down to the first opaque row, if a long hem hid them; else 0."""
    gap = float(foot.coordinates[1][(foot.alpha > 0.5).any(1)].min(initial=1))
    return gap if gap > _MIN_ANKLE_GAP else 0.0


def _make_texture(
    color: np.ndarray, alpha: np.ndarray, labels: np.ndarray | Label, to_frame: np.ndarray
) -> PartTexture:
    rgba = np.dstack([np.minimum(color, 255), np.full(alpha.shape, PLAUSIBLE)]).astype(np.uint8)
    source_uv, labels = np.zeros((*alpha.shape, 3), np.float32), np.full(alpha.shape, labels, np.uint8)
    texture = PartTexture(rgba, source_uv, apply_gaussian_blur(alpha, 0.8), labels, to_frame)
    return fade_at_joint(texture).crop_to_alpha()
