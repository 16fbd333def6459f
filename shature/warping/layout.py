"""Input and inference of the layout network. A *layout* is the fraction of each label in each cell of a coarse grid."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from shature.imageops.tensors import reduced_precision
from shature.io.files import PathLike
from shature.io.weights import load_weights
from shature.models.layout import (
    CELLS_PER_TORSO_LENGTH,
    LABEL_COUNT,
    PART_TYPE_COUNT,
    STRIDE,
    LayoutInput,
    LayoutNetwork,
)
from shature.resources import CHECKPOINTS
from shature.structures.rig import LIMB_OF, BodyPart
from shature.structures.viewport import Viewport
from shature.warping.rasterization.layer_stack import LayerStack, WarpedImage
from shature.warping.view_synthesis.layers import Layer

LAYOUT_FILE = CHECKPOINTS / "layout.safetensors"

_MARGIN = 0.2  # torso lengths around the person
# For each `BodyPart`, its channel among the part types. Index 0, no part, has none.
_PART_TYPES = np.array(
    [PART_TYPE_COUNT, 0, 1, 1, *(index + (2 if limb.is_arm else 5) for limb, index in LIMB_OF.values())]
)


def compute_label_fractions(indices: np.ndarray, size: tuple[int, int], count: int = LABEL_COUNT) -> np.ndarray:
    """Return (h, w, `count`) in 0..1: the fraction of each index in each cell of `size`. Index `count` is ignored."""
    factor = 2 if indices.shape == (2 * size[1], 2 * size[0]) else 4
    fine = cv2.resize(
        indices.astype(np.uint8), np.multiply(size, factor).tolist(), interpolation=cv2.INTER_NEAREST_EXACT
    )
    one_hot = (np.eye(count + 1, count, dtype=np.uint8) * 255).take(fine, 0)
    return cv2.resize(one_hot, size, interpolation=cv2.INTER_AREA) / np.float32(255)


def encode_yaws(stack: LayerStack) -> np.ndarray:
    """Return (8,) float32: cosine and sine of the body's and the head's yaw, then two measures of each one's turn.

    The measures are 0 for a small turn from the yaw in the photo.
    """
    rigs = {posed.layer.part: posed.layer.model.rig for posed in stack.layers}
    yaws = np.array([stack.rig.yaw, stack.rig.head_yaw])
    turns = yaws - (rigs.get(BodyPart.TOP, stack.rig).yaw, rigs.get(BodyPart.HEAD, stack.rig).head_yaw)
    pairs = (
        (np.cos(yaws), np.sin(yaws)),
        (np.maximum(0.9 - np.cos(turns), 0), np.maximum(np.abs(np.sin(turns)) - 0.4, 0)),
    )
    return np.concatenate([np.column_stack(pair).ravel() for pair in pairs]).astype(np.float32)


def load_layout(path: PathLike = LAYOUT_FILE) -> LayoutNetwork:
    weights, header = load_weights(path, "layout")
    network = LayoutNetwork(**header.config)
    network.load_state_dict(weights)
    return network.eval()


def load_layout_for_inference() -> LayoutNetwork:
    """Return the shipped network, with each batch normalization folded into its convolution."""
    network = load_layout()
    for layers in (module for module in network.modules() if isinstance(module, nn.Sequential)):
        for index in range(0, len(layers), 3):
            layers[index], layers[index + 1] = fuse_conv_bn_eval(layers[index], layers[index + 1]), nn.Identity()  # type: ignore
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def render_layout_input(stack: LayerStack, frame: tuple[int, int]) -> tuple[WarpedImage, Viewport]:
    """Return the body without colors at two pixels per cell, and its viewport, whose margin may exceed `frame`."""
    margin = _MARGIN * stack.rig.torso_length
    low, high = (np.clip(corner, 0, frame) for corner in stack.bounds)
    scale = 2 * CELLS_PER_TORSO_LENGTH / stack.rig.torso_length
    width, height = np.minimum(np.ceil((high - low + 2 * margin) * scale / (2 * STRIDE)), 32).astype(int) * 2 * STRIDE
    viewport = Viewport(scale, (low + high - np.array([width, height]) / scale) / 2, (int(width), int(height)))
    worn = [posed for posed in stack.layers if isinstance(posed.layer, Layer)]
    return replace(stack, layers=worn).render(viewport, colors=False), viewport


def encode_layout_input(labels: np.ndarray, parts: np.ndarray, points: np.ndarray, turns: np.ndarray) -> LayoutInput:
    """Return a batch of one from the maps of `render_layout_input`, (18, 2) `points` in them, and `encode_yaws`."""
    size = labels.shape[1] // 2, labels.shape[0] // 2
    maps = np.dstack(
        [compute_label_fractions(labels, size), compute_label_fractions(_PART_TYPES.take(parts), size, PART_TYPE_COUNT)]
    )
    arrays = np.moveaxis(maps, 2, 0), ((points - 0.5) / 2).astype(np.float32), turns
    return LayoutInput(*(torch.from_numpy(array)[None] for array in arrays))


@torch.inference_mode()
def predict_layout(network: LayoutNetwork, stack: LayerStack, warped: WarpedImage, viewport: Viewport) -> np.ndarray:
    """Return (h, w, LABEL_COUNT): each label's probability in the cells of what `render_layout_input` gave."""
    points = viewport.transform_pose(stack.rig.pose).points
    with reduced_precision(torch.device("cpu")):
        logits = network(encode_layout_input(warped.labels, warped.parts, points, encode_yaws(stack)))
    return logits[0].permute(1, 2, 0).float().softmax(2).numpy()
