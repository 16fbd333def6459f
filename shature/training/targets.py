"""What a generator with the warp is asked to draw: the target photo, less what no source could have told."""

import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur, compute_local_mean
from shature.imageops.morphology import dilate_mask, erode_mask
from shature.structures.labels import Label, to_public_labels
from shature.structures.rig import FEET, HANDS
from shature.warping.completion.part_texture import OBSERVED
from shature.warping.rasterization.warped_image import WarpedImage

_TEMPLATE_WEIGHT = 0.4  # of the reconstruction losses on a synthesized hand or shoe, whose shape is a guess


def find_hidden_hands(parts: np.ndarray, labels: np.ndarray, max_distance: float) -> np.ndarray:
    """Return where `parts` has a hand and the target's `labels` have no arm within `max_distance` pixels."""
    return np.isin(parts, HANDS) & ~dilate_mask(labels == Label.ARMS, max_distance)


def compute_loss_mask(warped: WarpedImage, labels: np.ndarray, torso_length: float) -> np.ndarray:
    """Return (H, W) in 0..1, low where the warp made a fair guess that the target's `labels` contradict.

    Counting bare legs under a long skirt, or a hand in a pocket, would teach the generator to erase them.
    """
    ours, theirs = to_public_labels(warped.labels), to_public_labels(labels)
    differs = (ours != theirs) & (ours > 0) & (theirs > 0) | ((warped.labels == Label.BAG) != (labels == Label.BAG))
    differs |= (labels == Label.BACKGROUND) & np.isin(warped.regions, FEET)
    hidden = find_hidden_hands(warped.regions, labels, 0.03 * torso_length)
    excluded = dilate_mask(erode_mask(differs, 0.05 * torso_length) | erode_mask(hidden, 1), 0.07 * torso_length)
    template = np.isin(warped.regions, HANDS + FEET) & (warped.confidence < OBSERVED)
    template = dilate_mask(erode_mask(template, 0.02 * torso_length), 0.05 * torso_length)
    return apply_gaussian_blur(np.where(excluded, 0, np.where(template, _TEMPLATE_WEIGHT, 1)), 1.5)


def transfer_pattern(warped: WarpedImage, photo: np.ndarray, labels: np.ndarray, *, aligned: bool) -> np.ndarray:
    """Return `photo` with the fine detail of `warped` wherever that has about the right color and contrast.

    Two views never have the same folds, nor stripes in step, and asking for the second's would teach blur. A stain, a
    smear and a synthesized face keep the photo's detail. So do observed pixels, if both pictures are `aligned`.
    """
    same = (to_public_labels(warped.labels) == to_public_labels(labels)) & (warped.labels > 0)
    images = warped.color.astype(np.float32), photo.astype(np.float32)
    means = [compute_local_mean(image, same, 6) for image in images]
    ours, theirs = (
        compute_local_mean(np.abs(image - mean), same, 6).mean(2) + 2 for image, mean in zip(images, means, strict=True)
    )
    weight = geometry.linear_step(np.abs(means[0] - means[1]).max(2) - theirs, 35, 20)
    weight *= geometry.linear_step(theirs / ours, 1.7, 1.3) * geometry.linear_step(ours / theirs, 2.2, 1.6)
    weight = np.where(warped.face | np.isin(warped.regions, HANDS), 0, weight)
    if aligned:
        weight *= dilate_mask(warped.confidence < OBSERVED, 2)
    weight = apply_gaussian_blur(weight * erode_mask(same, 2), 1.5)[..., None]
    return np.clip(images[1] + weight * (images[0] - means[0] + means[1] - images[1]) + 0.5, 0, 255).astype(np.uint8)
