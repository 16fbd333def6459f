"""Registration of a warp to the predicted layout, which corrects the outlines of turned and swapped layers."""

from dataclasses import replace

import cv2
import numpy as np

from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.morphology import dilate_mask, fill_row_spans, find_nearest_indices
from shature.models.layout import LABEL_COUNT, LayoutNetwork
from shature.structures.labels import LOWER, SKIN, Label
from shature.structures.rig import FEET, HANDS, BodyPart
from shature.warping.completion.part_texture import OBSERVED
from shature.warping.layout import compute_label_fractions, predict_layout, render_layout_input
from shature.warping.rasterization.layer_stack import LayerStack, PosedLayer
from shature.warping.rasterization.outline import PredictedOutline
from shature.warping.rasterization.warped_image import WarpedImage

# The features that the flow matches, for each label: foreground, hair, skin, and upper against lower clothes.
_FEATURES = np.zeros((LABEL_COUNT, 4), np.float32)
_FEATURES[1:, 0], _FEATURES[Label.HAIR, 1], _FEATURES[list(SKIN), 2] = 1, 0.5, (0.5, 0.3, 0.3)
_FEATURES[[Label.UPPER, *LOWER], 3] = 0.2, -0.2, -0.2
# Coarse to fine: the sigmas of the features and of each update, in cells, and the iteration count.
_SCALES = ((2.0, 5.0, 3), (1.0, 3.0, 3))
_FACE_MARGIN = 0.2  # torso lengths around the face within which observed hair moves rigidly with it


def register_to_layout(stack: LayerStack, frame: tuple[int, int], network: LayoutNetwork) -> LayerStack:
    """Return `stack` with the vertices of turned and swapped layers moved toward the layout that `network` predicts."""
    warped, viewport = render_layout_input(stack, frame)
    if not warped.regions.any():
        return stack
    torso_length = stack.rig.torso_length * viewport.scale
    layout = _close_leg_gap(predict_layout(network, stack, warped, viewport), warped)
    flow = _compute_flow(layout, warped, torso_length)
    novelties = stack.novelties.copy()
    novelties[list(FEET)] = 0  # shoes differ too much for the network to predict their outline
    strength = novelties.take(warped.regions.ravel()[find_nearest_indices(warped.regions > 0)])
    strength = np.maximum(2 * apply_gaussian_blur(strength, 0.04 * torso_length) - strength.max(), 0)
    flow *= strength[..., None]

    def move_vertices(posed: PosedLayer) -> PosedLayer:
        """The flow points from the new position to the old one, so it is inverted by fixed-point iteration."""
        old = new = ((posed.vertices - viewport.origin) * viewport.scale).astype(np.float32)[None]
        for _ in range(3):
            new = old - cv2.remap(flow, new, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return replace(posed, vertices=posed.vertices + (new - old)[0] / viewport.scale)

    stack = replace(stack, layers=[move_vertices(posed) if posed.novelty else posed for posed in stack.layers])
    # Hands, faces and carried objects are finer than the layout's cells, or unknown to it, and keep their outline.
    warped = stack.render(viewport, colors=False)
    is_fine = np.isin(warped.regions, HANDS) | _find_rigid_region(warped, torso_length) | (warped.labels == Label.BAG)
    strength *= 1 - apply_gaussian_blur(dilate_mask(is_fine, 0.04 * torso_length), 0.015 * torso_length)
    predicted = 1 - cv2.resize(layout[..., 0].copy(), viewport.size, interpolation=cv2.INTER_CUBIC)
    return replace(stack, outline=PredictedOutline.blend(viewport, predicted, warped.alpha, strength))


def _close_leg_gap(layout: np.ndarray, warped: WarpedImage) -> np.ndarray:
    """Return `layout` with the warp's skirt or coat where it has a gap between the legs or a shorter hem."""
    is_draped = (warped.labels == Label.SKIRT) | (warped.labels == Label.UPPER) & (warped.parts == BodyPart.TOP)
    cloth = compute_label_fractions(warped.labels * is_draped, layout.shape[1::-1])
    covered, person = cloth[..., 0] < 0.5, layout[..., 0] < 0.5
    overlap = covered & person
    span = fill_row_spans(overlap) | (cloth[..., Label.SKIRT] > 0.5) & (overlap.sum(1) < 0.4 * covered.sum(1))[:, None]
    return np.where((span & covered & (layout[..., 0] > 0.1))[..., None], cloth, layout)


def _find_rigid_region(warped: WarpedImage, torso_length: float) -> np.ndarray:
    """Return the (H, W) mask of the face and the observed hair near it, which must not be distorted."""
    near = cv2.distanceTransform((~warped.face).view(np.uint8), cv2.DIST_L2, 3) < _FACE_MARGIN * torso_length
    return warped.face | (warped.parts == BodyPart.HEAD) & near & (warped.confidence == OBSERVED)


def _compute_flow(layout: np.ndarray, warped: WarpedImage, torso_length: float) -> np.ndarray:
    """Return a smooth (H, W, 2) flow in pixels, by Thirion's demons: `warped` at p + flow(p) matches `layout` at p."""
    size, full_size = layout.shape[1::-1], warped.labels.shape[::-1]
    sharpened = layout**3  # an uncertain edge would be matched by stretching
    source, target = (
        compute_label_fractions(warped.labels, size) @ _FEATURES,
        (sharpened / sharpened.sum(2, keepdims=True)) @ _FEATURES,
    )
    grid = np.dstack(np.broadcast_arrays(*geometry.make_grid(size)))
    face = np.minimum(
        2.5 * apply_gaussian_blur(cv2.resize(_find_rigid_region(warped, torso_length).astype(np.float32), size), 1.5), 1
    )
    flow, sum_matrix = np.zeros_like(grid), np.ones((1, 4), np.float32)
    for sigma, update_sigma, count in _SCALES:
        moving, fixed = (cv2.GaussianBlur(features, (0, 0), sigma) for features in (source, target))
        for _ in range(count):
            moved = cv2.remap(moving, grid + flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            error, both = fixed - moved, fixed + moved
            dx, dy = (cv2.Sobel(both, -1, *axis, ksize=1, scale=0.25) for axis in ((1, 0), (0, 1)))
            terms = cv2.merge([cv2.transform(each, sum_matrix) for each in (error * dx, error * dy, dx * dx + dy * dy)])
            terms = cv2.GaussianBlur(terms, (0, 0), update_sigma)
            step = np.clip(terms[..., :2] / (terms[..., 2:] + 0.01 / sigma**2), -sigma, sigma)
            flow = step + cv2.remap(flow, grid + step, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        flow = _constrain_to_similarity(cv2.GaussianBlur(flow, (0, 0), 0.5 * update_sigma), grid, face)
    return cv2.resize(flow * np.divide(full_size, size, dtype=np.float32), full_size, interpolation=cv2.INTER_CUBIC)


def _constrain_to_similarity(flow: np.ndarray, grid: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return `flow`, blended by the (h, w) `mask` in 0..1 to the translation and scaling that fit it best there."""
    weight = mask[..., None] / (mask.sum() + 1e-6)
    offset = grid - (grid * weight).sum((0, 1))
    scale = (flow * offset * weight).sum() / ((offset * offset * weight).sum() + 1)
    return flow + mask[..., None] * ((flow * weight).sum((0, 1)) + scale * offset - flow)
