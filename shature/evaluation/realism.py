"""Measures how far re-posed photos are from real ones at full resolution, without paired photos.

Crops around the joints are compared with the photos' own by KID (Bińkowski et al., 2018) on DINOv2 class tokens, per
body region. Unchanged photos score about 0, so the score counts only while the limbs reach their target pose.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from tqdm import tqdm

from shature.imageops.tensors import normalize_imagenet, to_tensor
from shature.perception.dino import Dino
from shature.pipeline import Pipeline
from shature.structures.person import Person
from shature.structures.pose import J, Pose

REGIONS = {
    "neck": (J.NECK,),
    "elbows": (J.R_ELBOW, J.L_ELBOW),
    "hands": (J.R_WRIST, J.L_WRIST),
    "knees": (J.R_KNEE, J.L_KNEE),
    "feet": (J.R_ANKLE, J.L_ANKLE),
}
LEVELS = {"shifted": 0.0, "half_way": 0.5, "whole": 1.0}  # fraction of the way to another photo's pose
_SHIFT = 12, 0  # pixels, so that no part stays as photographed
_CROP_SIDE = 0.7  # torso lengths
_INPUT_SIDE = 112  # pixels

type Embeddings = list[tuple[int, np.ndarray]]  # for each crop, its photo's index and its (384,) unit vector


def measure_realism(pipeline: Pipeline, people: Sequence[Person]) -> dict[str, dict[str, float]]:
    """Return `kid_<level>` for each of LEVELS: 100 × KID by region, their `mean`, and the `count` of photos."""
    model = Dino().to(pipeline.device)
    embeddings: dict[tuple[str, str], Embeddings] = defaultdict(list)  # by level, or "real", and region
    for index, person in enumerate(tqdm(people, "Measuring realism", disable=None)):
        other = people[(index + len(people) // 2) % len(people)]
        for level, image, points in _generate_samples(pipeline, person, other):
            for region, vector in _embed_crops(model, image, points):
                embeddings[level, region].append((index, vector))
    results = {}
    for level in LEVELS:
        kids = {region: compute_kid(embeddings[level, region], embeddings["real", region]) for region in REGIONS}
        if scores := {region: 100 * kid for region, kid in kids.items() if kid is not None}:
            scores = {"mean": float(np.mean(list(scores.values())))} | scores
            results[f"kid_{level}"] = {name: round(score, 2) for name, score in scores.items()} | {"count": len(people)}
    return results


def compute_kid(generated: Embeddings, real: Embeddings) -> float | None:
    """Return the squared MMD with the kernel (x·y + 1)³, leaving out pairs of crops from one photo.

    Return None unless both sets have crops from at least two photos.
    """
    if min(len({index for index, _ in crops}) for crops in (generated, real)) < 2:
        return None

    def compute_kernel_mean(first: Embeddings, second: Embeddings) -> float:
        (first_indices, x), (second_indices, y) = (map(np.array, zip(*crops, strict=True)) for crops in (first, second))
        return float(((x @ y.T + 1) ** 3)[first_indices[:, None] != second_indices].mean())

    within = compute_kernel_mean(generated, generated) + compute_kernel_mean(real, real)
    return within - 2 * compute_kernel_mean(generated, real)


def extract_crops(image: np.ndarray, points: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield (region, crop) for each joint of REGIONS in `image`. `points` is (18, 2), with NaN for a missing joint."""
    hips = points[[J.R_HIP, J.L_HIP]]
    hips = hips[np.isfinite(hips).all(1)]
    if not (len(hips) and np.isfinite(points[J.NECK]).all()):
        return
    side = max(1, round(_CROP_SIDE * float(np.linalg.norm(points[J.NECK] - hips.mean(0)))))
    for region, joints in REGIONS.items():
        for point in points[list(joints)]:
            if ((point >= 0) & (point < image.shape[1::-1])).all():
                crop = cv2.getRectSubPix(image, (side, side), point.round().tolist())
                yield region, cv2.resize(crop, (_INPUT_SIDE, _INPUT_SIDE), interpolation=cv2.INTER_AREA)


def _generate_samples(
    pipeline: Pipeline, person: Person, other: Person
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield ("real", image, joints) for the photo, and (level, image, joints) for each result."""
    yield "real", person.photo.pixels, person.skeleton.select_joints(person.visibility).points
    start, end = person.skeleton.points_3d, pipeline.resolve_pose(person, other).points_3d
    for level, fraction in LEVELS.items():
        points = start + fraction * (end - start)
        result = pipeline.transfer(
            person, Pose(points[:, :2] + _SHIFT, person.photo.frame, points[:, 2]), retarget=False
        )
        yield level, np.array(result.image.convert("RGB")), result.pose.points


@torch.inference_mode()
def _embed_crops(model: Dino, image: np.ndarray, points: np.ndarray) -> list[tuple[str, np.ndarray]]:
    crops = list(extract_crops(image, points))
    if not crops:
        return []
    regions, images = zip(*crops, strict=True)
    tokens = model.embed_image(normalize_imagenet(to_tensor(np.stack(images)).to(model.class_token.device)))
    return list(zip(regions, F.normalize(tokens).cpu().double().numpy(), strict=True))
