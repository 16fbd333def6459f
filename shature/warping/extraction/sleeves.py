"""The boundary between a sleeve and the torso, from their colors. `rows` and `columns` list N pixels of `image`."""

import numpy as np

from shature.imageops import geometry
from shature.imageops.boundary import refine_boundary
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.histograms import compute_color_likelihoods
from shature.imageops.morphology import find_nearest_indices
from shature.structures.rig import ARM_LIMBS, BodyPart, Rig

_LOG_ODDS_SLOPE = 45  # per torso length inside a sleeve's estimated outline
_CONFIDENT_LOG_ODDS = 1.8
_REFINEMENT_RADIUS = 0.26  # torso lengths
_MIN_SAMPLE_AREA = 0.02  # squared torso lengths of both sleeves and torso, to compare their colors
_MIN_COLOR_DISTANCE = 45  # between their median RGB colors


def refine_sleeve_boundary(
    image: np.ndarray, rows: np.ndarray, columns: np.ndarray, inset: np.ndarray, cloth: np.ndarray, torso_length: float
) -> np.ndarray:
    """Return the (N,) mask of a sleeve. `inset` is how far inside its estimated outline each pixel lies.

    `inset` is in torso lengths and `torso_length` in pixels. Only pixels in the mask `cloth` supply color samples.
    """
    mask = inset > -0.2
    if not mask.any():
        return mask
    top, left = rows[mask].min(), columns[mask].min()
    crop = image[top : rows[mask].max() + 1, left : columns[mask].max() + 1]
    indices = rows[mask] - top, columns[mask] - left
    log_odds, is_cloth = np.full(crop.shape[:2], np.nan, np.float32), np.zeros(crop.shape[:2], bool)
    log_odds[indices], is_cloth[indices] = inset[mask] * _LOG_ODDS_SLOPE, cloth[mask]
    filled = log_odds.ravel()[find_nearest_indices(~np.isnan(log_odds))]
    inside, outside = is_cloth & (log_odds > _CONFIDENT_LOG_ODDS), is_cloth & (log_odds < -_CONFIDENT_LOG_ODDS)
    mask[mask] = refine_boundary(crop, filled, inside, outside, _REFINEMENT_RADIUS * torso_length)[indices]
    return mask


def classify_sleeve_colors(
    image: np.ndarray, rows: np.ndarray, columns: np.ndarray, parts: np.ndarray, rig: Rig
) -> np.ndarray | None:
    """Return (N,) scores from -1 for the torso's colors to 1 for the sleeves'; None unless they differ, as for a vest.

    `parts` is the `BodyPart` of each pixel of upper clothes, and 0 for the others.
    """
    to_torso = geometry.invert_affine(rig.frames[BodyPart.TOP])
    x, y = geometry.transform_points(to_torso, np.column_stack([columns, rows])).T
    distance, is_side_view = rig.compute_torso_distance(x, y), abs(np.sin(rig.yaw)) > 0.6
    front_arm, on_limb = min(ARM_LIMBS, key=lambda limb: rig.get_depth(limb.parts[0])), parts > BodyPart.HIPS
    sleeves = (np.isin(parts, front_arm.parts) if is_side_view else on_limb & (distance > 0.05)) & (y > 0.1)
    torso = (parts == BodyPart.TOP) & (distance < 0) & (y > 0.3) & (y < 0.9)
    if min(sleeves.sum(), torso.sum()) < _MIN_SAMPLE_AREA * rig.torso_length**2:
        return None
    masks = np.zeros((2, *image.shape[:2]), bool)
    masks[:, rows, columns] = sleeves, torso
    if geometry.get_length(np.subtract(*(np.median(image[mask][::4], 0) for mask in masks))) < _MIN_COLOR_DISTANCE:
        return None
    sleeve_likelihood, torso_likelihood = compute_color_likelihoods(image, *masks)
    votes = np.zeros(sleeve_likelihood.shape, np.float32)
    margin = 0.05 * np.median(sleeve_likelihood[masks[0]]) * (y < 0.3)  # a shoulder's highlight matches neither
    votes[rows, columns] = np.sign((sleeve_likelihood - torso_likelihood)[rows, columns] - margin)
    scores = apply_gaussian_blur(votes, 1.2)[rows, columns]
    straps = (parts > 0) & (y < 0.1) & (np.abs(np.abs(x) - 0.18) < 0.05)
    tails = (parts == BodyPart.TOP) & (y > 1.2) & (scores > 0)
    is_open_jacket = (not is_side_view and scores[straps].sum() > 0) or tails.sum() > 0.06 * rig.torso_length**2
    is_separable = np.mean(scores[sleeves] > 0) > 0.75 and np.mean(scores[on_limb] > 0) > 0.55
    return scores if is_separable and np.mean(scores[torso] > 0) < 0.12 and not is_open_jacket else None
