"""A person as one complete texture for each body part: its visible pixels, and synthesized ones where it is hidden."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.morphology import dilate_mask
from shature.imageops.texture import Texture
from shature.structures.labels import Label
from shature.structures.person import Person
from shature.structures.rig import ARM_LIMBS, HANDS, LIMB_OF, BodyPart, Rig
from shature.structures.skeleton import estimate_torso_length
from shature.warping.completion import arm_outline, hands
from shature.warping.completion.materials import Materials
from shature.warping.completion.part_texture import PartTexture
from shature.warping.extraction.extractor import PartExtractor
from shature.warping.extraction.limbs import extract_limbs
from shature.warping.extraction.matting import estimate_foreground
from shature.warping.extraction.regions import Regions, find_regions
from shature.warping.extraction.segmentation import PartSegmentation
from shature.warping.extraction.trunk import extract_trunk

RESOLUTION = 96  # pixels per torso length of the textures and of the model's grid
_MIN_CLASP_AREA = 0.002  # squared torso lengths of contact between a hand and the other arm
_HAND_AREA_RANGE = 0.025, 0.065  # squared torso lengths of a whole hand
_MAX_HAND_OFFSET = 0.05  # torso lengths between a hand's centroid and its bone
_MAX_HAND_CHROMA_ERROR = 0.06  # of the 90th percentile of its pixels, in RGB over their sum


@dataclass(frozen=True, eq=False)
class ArticulatedModel:
    """What the warp needs of one photo. The model's *grid* is the crop of the photo that `to_photo` describes."""

    rig: Rig  # in the photo's pixels
    pixels: np.ndarray  # (H, W, 3) uint8: the foreground's colors, to which each texture's `source_uv` refers
    matte: Texture  # (H, W) uint8
    regions: Regions
    textures: dict[BodyPart, PartTexture]
    synthesized_parts: frozenset[BodyPart]  # parts of which the photo shows too little
    mirrored_parts: frozenset[BodyPart]  # parts whose texture is their twin's
    crossed_parts: frozenset[BodyPart]  # shins that overlap the other leg
    materials: Materials
    sleeves: Materials  # the arms alone, which may be of another cloth than the torso
    segmentation: PartSegmentation  # on the grid
    to_photo: np.ndarray  # affine, from the grid to `pixels`
    fine_labels: np.ndarray  # (H, W) uint8: `Person.fine_classes`

    @cached_property
    def clasps_hands(self) -> bool:
        """Whether a hand touches the other arm's skin, so that the boundary between them is unreliable."""
        parts = self.segmentation.parts * (self.materials.labels == Label.ARMS)
        pairs = ARM_LIMBS, ARM_LIMBS[::-1]
        contact_area = max(
            (dilate_mask(parts == arm.parts[2], 2) & np.isin(parts, other.parts)).sum() for arm, other in pairs
        )
        return bool(contact_area > _MIN_CLASP_AREA * self.materials.resolution**2)

    @cached_property
    def clean_hands(self) -> frozenset[BodyPart]:
        """The hands whose texture is whole, continues the forearm, and includes nothing of what they rest on."""
        return frozenset(part for part in HANDS if not self.clasps_hands and _is_clean_hand(self.textures[part]))

    @cached_property
    def light_direction(self) -> np.ndarray:
        return hands.estimate_light_direction(self.materials)

    @cached_property
    def draw_hand(self) -> Callable[..., PartTexture]:
        """`hands.draw_hand` for this person. It is cached, like `reshape_arm`, since a drag repeats its requests."""
        return lru_cache(8)(partial(hands.draw_hand, self.materials, self.rig.torso_length))

    @cached_property
    def reshape_arm(self) -> Callable[..., tuple[PartTexture, PartTexture]]:
        return lru_cache(4)(arm_outline.reshape_arm)

    @cached_property
    def limb_distances(self) -> dict[BodyPart, np.ndarray]:
        """For each limb part that the photo shows, the distance from it in torso lengths, on the model's grid."""
        outside = {part: (self.regions.ids != part) | (self.regions.distance <= 0) for part in LIMB_OF}
        return {
            part: cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3) / np.float32(self.materials.resolution)
            for part, mask in outside.items()
            if not mask.all()
        }

    @cached_property
    def flare(self) -> float:
        """Half the width of a skirt or coat that hangs around the legs, or else of the hips, in torso lengths."""
        textures = self.textures[BodyPart.TOP], self.textures[BodyPart.HIPS]
        widths = [
            (texture.alpha > 0.5).sum(1)[texture.coordinates[1][:, 0] > 1.25] / texture.resolution
            for texture in textures
        ]
        return max((max(float(np.percentile(each, 70)) / 2 - 0.03, 0.2) for each in widths if each.size), default=0.29)


def extract_parts(person: Person, resolution: int = RESOLUTION) -> ArticulatedModel:
    """Return the model of `person`, with textures of `resolution` pixels per torso length."""
    foreground = estimate_foreground(person.photo.pixels, person.classes, estimate_torso_length(person.skeleton))
    extractor = PartExtractor(person, foreground.color, resolution)
    limbs, synthesized_parts, mirrored_parts, crossed_parts = extract_limbs(extractor)
    textures = {BodyPart.HEAD: _extract_head(extractor), **extract_trunk(extractor), **limbs}
    mask = extractor.materials.labels > 0
    return ArticulatedModel(
        extractor.photo_rig,
        foreground.color,
        Texture(foreground.matte),
        find_regions(extractor.segmentation.parts, extractor.bags, mask, extractor.rig, set(synthesized_parts)),
        {part: texture.crop_to_alpha() for part, texture in textures.items()},
        synthesized_parts,
        mirrored_parts,
        crossed_parts,
        extractor.materials,
        extractor.sleeves,
        extractor.segmentation,
        extractor.to_photo,
        person.fine_classes,
    )


def _is_clean_hand(texture: PartTexture) -> bool:
    x, y = texture.coordinates
    mask = (texture.alpha > 0.5) & (y > 0)
    if not _HAND_AREA_RANGE[0] < mask.sum() / texture.resolution**2 < _HAND_AREA_RANGE[1]:
        return False
    colors = texture.color[mask, :3] + 8.0
    chroma = colors / colors.sum(1, keepdims=True)
    error = np.percentile(np.linalg.norm(chroma - np.median(chroma, 0), axis=1), 90)
    return bool(error < _MAX_HAND_CHROMA_ERROR and abs((x * mask).sum() / mask.sum()) < _MAX_HAND_OFFSET)


def _extract_head(extractor: PartExtractor) -> PartTexture:
    """Return the texture of hair, face and upper neck. A skull that a hand or a bag hides is completed."""
    crop = extractor.crop_part(BodyPart.HEAD, 0.62, -0.6, 1.4)
    x, y = crop.texture.coordinates
    neck = (crop.texture.labels == Label.FACE) & (crop.parts != BodyPart.HEAD) & (y < 0.33) & (np.abs(x) < 0.2)
    visible = (crop.parts == BodyPart.HEAD) | neck
    skull = (x / 0.155) ** 2 + ((y + 0.03) / 0.235) ** 2 < 1
    hidden = skull & ~visible & crop.non_background & (crop.texture.labels != Label.UPPER)
    hidden_labels = np.where((y < -0.13) | (abs(extractor.rig.head_yaw) > 2), Label.HAIR, Label.FACE)
    texture = extractor.complete_texture(crop, visible, visible | hidden, hidden_labels)
    return texture.multiply_alpha(np.where(texture.labels == Label.FACE, geometry.linear_step(y, 0.32, 0.25), 1))
