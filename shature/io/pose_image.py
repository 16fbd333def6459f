"""Drawing and decoding of the skeleton images that ControlNet's OpenPose models take."""

import colorsys

import cv2
import numpy as np
import scipy  # loads its submodules, which are slow to import, on first use
from PIL import Image

from shature.imageops import geometry
from shature.structures import skeleton
from shature.structures.pose import BONES, JOINT_COUNT, J, Pose

# OpenPose's 18 hues, indexed by joint or by bone
COLORS = [
    tuple(round(255 * value) for value in colorsys.hsv_to_rgb(index / JOINT_COUNT, 1, 1))
    for index in range(JOINT_COUNT)
]
_BONE_BRIGHTNESS = 0.6

_MAX_BLACK_LEVEL = 48  # of a background pixel's brightest channel, allowing for JPEG noise
_MIN_BLACK_FRACTION = 0.7  # of the image
_MIN_SATURATION = 0.5  # in [0, 1]
_MIN_COLORED_FRACTION = 0.4  # of the pixels that are not black; face landmarks are white
_MIN_JOINT_LEVEL = 175  # of a joint's brightest channel; a bone's is 153
_MAX_HUE_ERROR = 11  # degrees; adjacent colors differ by 20
_MAX_CANDIDATE_COUNT = 12  # disks per joint, and stroke ends per bone
_MIN_DISK_FRACTION = 0.3  # of a whole disk's area
_MIN_STROKE_AREA = 3  # squared stroke radii
_STROKE_END_PENALTY = 1.5  # stroke radii
_MIN_BONE_MATCH = 0.3  # fraction of the line between two joints that has the bone's hue
_MAX_BONE_GAP = 0.15  # fraction of that line that is black
_MIN_VISIBLE_BONE_LENGTH = 4  # stroke radii; the disks cover a shorter bone, so its hue is not checked
_MIN_BONE_COUNT = 4  # visible bones


def draw_pose_image(pose: Pose) -> Image.Image:
    """Return an RGB image of `pose.size`. If the pose has depth, joints on the far side of the head are omitted."""
    if pose.depth is not None and pose.present.all():
        pose = pose.select_joints(skeleton.find_unoccluded_joints(pose))
    assert pose.size is not None
    pixels, radius = np.zeros((pose.size[1], pose.size[0], 3), np.uint8), max(2, round(min(pose.size) / 128))
    for (start, end), color in zip((pose.points[list(bone)] for bone in BONES), COLORS, strict=False):
        if not np.isnan(start + end).any():
            angle = np.degrees(np.arctan2(*(end - start)[::-1]))
            box = ((start + end) / 2).tolist(), (geometry.get_length(end - start), 2 * radius), float(angle)
            cv2.ellipse(pixels, box, [_BONE_BRIGHTNESS * value for value in color], -1)
    for joint in np.flatnonzero(pose.present):
        cv2.circle(pixels, pose.points[joint].round().astype(int).tolist(), radius, COLORS[joint], -1)
    return Image.fromarray(pixels)


def decode_pose_image(pixels: np.ndarray) -> Pose | None:
    """Return the largest skeleton drawn in (h, w, 3) uint8 `pixels`, or None if they are not a skeleton image.

    Each joint has several candidates, because hands, faces and other people share its color. Dynamic programming
    over the tree of bones selects those that are connected by the longest lines of the bones' colors.
    """
    if (pixels[::8, ::8].max(2) <= _MAX_BLACK_LEVEL).mean() < _MIN_BLACK_FRACTION:
        return None
    hue, saturation, value = cv2.split(cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2HSV))
    value *= 255
    colored = (value > _MAX_BLACK_LEVEL) & (saturation > _MIN_SATURATION)
    if colored.sum() <= _MIN_COLORED_FRACTION * (value > _MAX_BLACK_LEVEL).sum():
        return None
    hue[~colored] = np.nan
    radius = float(np.percentile(cv2.distanceTransform(colored.view(np.uint8), cv2.DIST_L2, 3)[colored], 95))
    candidates, scores = _find_candidates(hue, value, radius)

    # From the leaves up, add to each candidate's score that of the best subtree below it.
    choices = {}  # by child joint: for each candidate of its parent, the index of its own, or -1
    for bone_index, (parent, child) in reversed(list(enumerate(BONES))):
        totals = _score_bones(hue, value, candidates[parent], candidates[child], bone_index, radius) + scores[child]
        totals = np.column_stack([np.zeros(len(totals)), totals])
        choices[child] = totals.argmax(1) - 1
        scores[parent] += totals.max(1)
    if not len(scores[J.NECK]):
        return None
    selected = {J.NECK: int(scores[J.NECK].argmax())}
    for parent, child in BONES:
        if parent in selected and (index := choices[child][selected[parent]]) >= 0:
            selected[child] = index
    points = np.full((JOINT_COUNT, 2), np.nan)
    for joint, index in selected.items():
        points[joint] = candidates[joint][index]
    lengths = np.array([geometry.get_length(points[child] - points[parent]) for parent, child in BONES])
    if (lengths >= _MIN_VISIBLE_BONE_LENGTH * radius).sum() < _MIN_BONE_COUNT:
        return None
    return Pose(points, (pixels.shape[1], pixels.shape[0]))


def _match_hue(hue: np.ndarray, color_index: int) -> np.ndarray:
    """Return a bool mask of where `hue`, in degrees or NaN, is that of `COLORS[color_index]`."""
    return np.abs((hue - 360 * color_index / JOINT_COUNT + 180) % 360 - 180) < _MAX_HUE_ERROR


def _find_disks(points: np.ndarray, radius: float) -> np.ndarray:
    """Return the (n, 2) centers of the densest clusters of the (m, 2) pixel coordinates `points`."""
    tree = scipy.spatial.KDTree(points)
    areas = tree.query_ball_point(points, radius, return_length=True)
    centers: list[np.ndarray] = []
    while len(centers) < _MAX_CANDIDATE_COUNT and areas.max(initial=0) >= _MIN_DISK_FRACTION * np.pi * radius**2:
        peak = points[areas.argmax()]
        centers.append(points[tree.query_ball_point(peak, 1.5 * radius)].mean(0))
        areas[tree.query_ball_point(peak, 2 * radius)] = 0
    return np.reshape(centers, (-1, 2))


def _find_stroke_ends(points: np.ndarray, shape: tuple[int, ...], radius: float) -> np.ndarray:
    """Return the (n, 2) ends of the largest elongated components that the pixel coordinates `points` form."""
    mask = np.zeros(shape, np.uint8)
    mask[points[:, 1], points[:, 0]] = 1
    components = cv2.connectedComponents(mask)[1][points[:, 1], points[:, 0]]
    areas = np.bincount(components)
    ends = []
    for component in np.argsort(-areas)[: _MAX_CANDIDATE_COUNT // 2]:
        if areas[component] > _MIN_STROKE_AREA * radius**2:
            stroke = points[components == component]
            center, axis = cv2.PCACompute(stroke.astype(np.float64), None, maxComponents=1)
            offsets = (stroke - center) @ axis[0]
            ends += [center[0] + axis[0] * offsets.min(), center[0] + axis[0] * offsets.max()]
    return np.reshape(ends, (-1, 2)).clip(0, np.array(shape[::-1]) - 1)


def _find_candidates(hue: np.ndarray, value: np.ndarray, radius: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return for each joint its (n, 2) candidate positions and their (n,) initial scores, in pixels.

    The disks of a joint's color are preferred. The ends of its bones stand in where compression has erased the disk.
    """
    points = np.argwhere(~np.isnan(hue))[:, ::-1]
    hues, is_bright = hue[points[:, 1], points[:, 0]], value[points[:, 1], points[:, 0]] > _MIN_JOINT_LEVEL
    ends = [_find_stroke_ends(points[_match_hue(hues, index)], hue.shape, radius) for index in range(len(BONES))]
    candidates, scores = [], []
    for joint in J:
        disks = _find_disks(points[is_bright & _match_hue(hues, joint)], radius)
        positions = np.vstack([disks, *(ends[index] for index, bone in enumerate(BONES) if joint in bone)])
        candidates.append(positions)
        scores.append(np.where(np.arange(len(positions)) < len(disks), radius, -_STROKE_END_PENALTY * radius))
    return candidates, scores


def _score_bones(
    hue: np.ndarray, value: np.ndarray, starts: np.ndarray, ends: np.ndarray, bone_index: int, radius: float
) -> np.ndarray:
    """Return (len(starts), len(ends)) scores in pixels: each line's length in the bone's hue, beyond the minimum.

    The score is -inf for a line that is no such bone.
    """
    vectors = ends[None] - starts[:, None]
    lengths = np.linalg.norm(vectors, axis=2)
    margins = np.minimum(radius / np.maximum(lengths, 1e-6), 0.5)[..., None]  # the joints' disks cover both ends
    fractions = margins + (1 - 2 * margins) * np.linspace(0, 1, 32)
    samples = (starts[:, None, None] + fractions[..., None] * vectors[:, :, None]).round().astype(int)
    x, y = samples[..., 0], samples[..., 1]
    match = _match_hue(hue[y, x], bone_index).mean(2)
    is_short = lengths < _MIN_VISIBLE_BONE_LENGTH * radius
    is_bone = ((value[y, x] <= _MAX_BLACK_LEVEL).mean(2) <= _MAX_BONE_GAP) & ((match >= _MIN_BONE_MATCH) | is_short)
    return np.where(is_bone, np.maximum(match - _MIN_BONE_MATCH, 0) * lengths, -np.inf)
