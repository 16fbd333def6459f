"""Scores a checkpoint, or a directory of generated pairs, on a benchmark."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from shature.data.benchmark import Benchmark
from shature.data.deepfashion import crop_margins
from shature.data.photos import list_photos
from shature.data.splits import Pair
from shature.errors import ShaTureError
from shature.evaluation.generation import PairGenerator
from shature.evaluation.metrics import Scorer
from shature.evaluation.pair_files import find_generated_files, read_generated_image
from shature.evaluation.pose_metrics import make_pose_mask, match_joints
from shature.evaluation.protocols import Protocol
from shature.evaluation.reports import Report
from shature.imageops.resampling import resize_image
from shature.imageops.tensors import to_tensor
from shature.io.images import load_photo
from shature.io.tables import make_pair_name
from shature.models.incarnation import Incarnation
from shature.perception.people import DetectedPerson, PoseFinder
from shature.pipeline import Pipeline
from shature.structures.photo import Photo
from shature.structures.pose import Pose

_MAX_ASPECT_RATIO_ERROR = 0.03
_DECIMALS = 4


class Evaluation:
    """`training_directory` has the real photos of a protocol that doesn't take FID against the targets."""

    def __init__(
        self, benchmark: Benchmark, protocol: Protocol, device: torch.device, training_directory: Path | None = None
    ) -> None:
        if not protocol.fid_against_targets and training_directory is None:
            raise ShaTureError(
                f"The {protocol.name} protocol takes FID against the training photos: give --training-images."
            )
        self.benchmark, self.protocol, self._training_directory = benchmark, protocol, training_directory
        self._scorer, self._find_people = Scorer(protocol, device), PoseFinder(pad_tight_crops=True)

    def score_directory(self, directory: Path, stretched: bool | None = None) -> Report:
        """Return the report for the images in `directory`. `read_generated_image` describes `stretched`."""
        paths = tqdm(find_generated_files(directory, self.benchmark).items(), "Scoring", unit="pair", disable=None)
        return self._score_images((pair, self._read_image(pair, path, stretched)) for pair, path in paths)

    def score_checkpoint(self, pipeline: Pipeline, max_dropped_joints: int = 0) -> Report:
        """Return the report for `pipeline`, with the pairs that it fails on in `failures`.

        For each k from 1 to `max_dropped_joints`, it also has the scores with up to k joints of each target removed.
        """
        generator = PairGenerator(pipeline, self.benchmark)
        report = self._score_images(generator.generate_images())
        if not report.pair_scores:
            raise ShaTureError(next(iter(generator.failures.values())))
        if isinstance(pipeline.generator, Incarnation) and not pipeline.generator.config.guide:
            report.scores["consistency"] = round(statistics.fmean(_compute_inconsistencies(generator)), _DECIMALS)
        report.failures = dict(generator.failures)
        for max_count in range(1, max_dropped_joints + 1):
            perturb = partial(drop_joints, max_count=max_count, rng=np.random.default_rng(max_count))
            report.dropped_joints[max_count] = self._score_images(generator.generate_images(perturb)).scores
        return report

    def _read_image(self, pair: Pair, path: Path, stretched: bool | None) -> np.ndarray:
        image, stretched = read_generated_image(path, stretched)
        if not stretched:
            return image
        height, width = crop_margins(self.benchmark.load(pair[1])[0].pixels).shape[:2]
        return resize_image(image, (round(width * len(image) / height), len(image)))

    def _score_images(self, images: Iterable[tuple[Pair, np.ndarray]]) -> Report:
        self._scorer.reset()
        pair_scores = {}
        samples: dict[str, list[float]] = defaultdict(list)  # one for each pair, or for pose metrics each joint
        for pair, image in images:
            generated, target, pose = self._align_target(pair, image)
            if self._scorer.needs_references:
                self._add_training_photos((generated.shape[1], generated.shape[0]))
            scores = self._scorer.add_pair(generated, target, make_pose_mask(pose) if pose else None)
            values = {name: [score] for name, score in scores.items()}
            if pose:
                detection = self._detect_person(generated)
                matches = match_joints(pose, detection.skeleton if detection else None)
                values |= {name: matched.tolist() for name, matched in matches.items() if matched.size}
            pair_scores[pair] = _average(values)
            for name, pair_samples in values.items():
                samples[name] += pair_samples
        distribution = {
            name: round(score, _DECIMALS) for name, score in self._scorer.compute_distribution_scores().items()
        }
        return Report(self.protocol, {"pairs": len(pair_scores)} | _average(samples) | distribution, pair_scores)

    def _align_target(self, pair: Pair, image: np.ndarray) -> tuple[np.ndarray, np.ndarray, Pose | None]:
        """Return the generated image, the target photo and the target's visible joints, all in one frame."""
        photo, pose = self.benchmark.load(pair[1])
        generated, target = crop_margins(image), crop_margins(photo.pixels)
        size = generated.shape[1], generated.shape[0]
        if abs(size[0] / size[1] - target.shape[1] / target.shape[0]) > _MAX_ASPECT_RATIO_ERROR:
            raise ShaTureError(
                f"The image for {make_pair_name(*pair)} has another aspect ratio than {photo.name}: "
                "frame it alike, or give --stretched."
            )
        if pose is None and (detection := self._detect_person(photo.pixels)):
            pose = detection.skeleton.select_joints(detection.visibility)
        has_joints = pose is not None and pose.present.any()
        return generated, resize_image(target, size), pose.fit_to_frame(size) if pose and has_joints else None

    def _add_training_photos(self, size: tuple[int, int]) -> None:
        assert self._training_directory is not None
        names = list_photos(self._training_directory)
        if len(names) < 2:
            raise ShaTureError(
                f"{self._training_directory} has {len(names)} photos, too few for FID: give the whole set."
            )
        for name in tqdm(names, "Training photos", disable=None):
            pixels = crop_margins(load_photo(self._training_directory / name).pixels)
            self._scorer.add_reference(resize_image(pixels, size))

    def _detect_person(self, pixels: np.ndarray) -> DetectedPerson | None:
        try:
            return self._find_people(Photo(np.ascontiguousarray(pixels), (pixels.shape[1], pixels.shape[0]), ""))[0]
        except ShaTureError:
            return None


def drop_joints(pose: Pose, max_count: int, rng: np.random.Generator) -> Pose:
    """Return `pose` without from 1 to `max_count` random joints and without depth, like a weak estimate."""
    indices, kept = np.flatnonzero(pose.present), pose.present.copy()
    kept[rng.choice(indices, min(int(rng.integers(1, max_count + 1)), len(indices)), replace=False)] = False
    return Pose(pose.select_joints(kept).points, pose.size)


def _average(samples: dict[str, list[float]]) -> dict[str, float]:
    return {name: round(statistics.fmean(values), _DECIMALS) for name, values in samples.items()}


def _compute_inconsistencies(generator: PairGenerator) -> Iterator[float]:
    """Yield each pair's distance between the second model's merged code and its target's code."""
    device = generator.pipeline.device
    model = generator.pipeline.generator.to(device)
    assert isinstance(model, Incarnation)
    for pair in (pair for pair in generator.benchmark.pairs if pair not in generator.failures):
        pose, photo = generator.get_target_pose(pair[1]), generator.benchmark.load(pair[1])[0]
        target = generator.get_viewport(pair, pose).sample_image(resize_image(photo.pixels, photo.size))
        with torch.inference_mode():
            inconsistency = model.compute_inconsistency(
                generator.encode_pair(pair).to(device), to_tensor(target[None]).to(device)
            )
        yield float(inconsistency)
