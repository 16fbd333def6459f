"""A benchmark's pairs: each source in its target's skeleton, size and framing."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import batched

import numpy as np
from tqdm import tqdm

from shature.data.benchmark import Benchmark
from shature.data.splits import Pair
from shature.errors import ShaTureError
from shature.models.signals import Inputs
from shature.pipeline import Pipeline
from shature.pipeline.decoding import resample_output
from shature.pipeline.encoding import encode_person
from shature.pipeline.scene import Scene
from shature.structures import skeleton
from shature.structures.person import Person
from shature.structures.pose import Pose
from shature.structures.rig import Rig
from shature.structures.viewport import Viewport, fit_viewport_to_rig
from shature.training.provenance import is_trained_without_background

_BATCH_SIZE = 16

Failures = dict[Pair, str]  # why each pair was left out


class PairGenerator:
    def __init__(self, pipeline: Pipeline, benchmark: Benchmark) -> None:
        self.pipeline, self.benchmark = pipeline, benchmark
        self.failures: Failures = {}
        self.get_source = lru_cache(1)(self._analyse_source)
        self.get_target_pose = lru_cache(4096)(self._find_target_pose)

    def _analyse_source(self, name: str) -> Person:
        if self.benchmark.load_person:
            return self.benchmark.load_person(name)
        photo, pose = self.benchmark.load(name)
        return self.pipeline.analyser(photo, pose=pose) if pose else self.pipeline.analyser.analyse_reference(photo)

    def _find_target_pose(self, name: str) -> Pose:
        photo, pose = self.benchmark.load(name)
        return pose or self.pipeline.analyser.estimate_skeleton(photo)

    def encode_pair(self, pair: Pair, pose: Pose | None = None) -> Inputs:
        """Return the input of a generator without the warp, for `pose` or else the target's own."""
        pose = pose or self.get_target_pose(pair[1])
        assert pose.size is not None
        visible = self.get_viewport(pair, pose).transform_pose(pose.select_joints(pose.find_joints_inside(pose.size)))
        on_white = is_trained_without_background(self.pipeline.provenance)
        return encode_person(self.get_source(pair[0]), visible, on_white=on_white)

    def get_viewport(self, pair: Pair, pose: Pose) -> Viewport:
        """Return where a generator without the warp paints, on the target photo."""
        assert pose.size is not None
        rig = Rig.from_pose(skeleton.complete_pose(pose, f"The pose of {pair[1]}"))
        return fit_viewport_to_rig(rig, pose.size, self.pipeline.generator.config.size)

    def generate_images(self, change: Callable[[Pose], Pose] = lambda pose: pose) -> Iterator[tuple[Pair, np.ndarray]]:
        """Yield each pair's picture, from its target's skeleton after `change`. Pairs that fail go into `failures`."""
        uses_warp = self.pipeline.generator.config.guide
        with tqdm(desc="Generating", total=len(self.benchmark.pairs), unit="pair", disable=None) as progress:
            for pairs in batched(self.benchmark.pairs, _BATCH_SIZE, strict=False):
                poses, scenes, inputs = {}, [], []
                for pair in pairs:
                    try:
                        pose = change(self.get_target_pose(pair[1]))
                        if uses_warp:
                            scenes.append(self._warp_pair(pair, pose))
                        else:
                            inputs.append(self.encode_pair(pair, pose))
                        poses[pair] = pose
                    except ShaTureError as error:
                        self.failures[pair] = str(error)
                    progress.update()
                images = self.pipeline.generate(scenes) if uses_warp else self._paint(poses, inputs)
                for (pair, pose), image in zip(poses.items(), images, strict=True):
                    yield pair, _fit_width(image, pose)

    def _warp_pair(self, pair: Pair, pose: Pose) -> Scene:
        assert pose.size is not None
        source = self.get_source(pair[0])
        target = self.pipeline.resolve_pose(source, pose, retarget=False)
        return self.pipeline.warp(source, target, {}, height=pose.size[1])

    def _paint(self, poses: dict[Pair, Pose], inputs: Sequence[Inputs]) -> Iterator[np.ndarray]:
        """The source goes in as it did in training, and the generator's whole picture is the result."""
        for (pair, pose), output in zip(poses.items(), self.pipeline.runtime(inputs), strict=True):
            assert pose.size is not None
            yield resample_output(output, self.get_viewport(pair, pose), Viewport.from_frame(pose.size, pose.size))


def _fit_width(image: np.ndarray, target: Pose) -> np.ndarray:
    """Return `image` cropped, or continued from its edges, about its middle to the width of the target's frame."""
    assert target.size is not None
    return image.take(np.arange(target.size[0]) + (image.shape[1] - target.size[0]) // 2, 1, mode="clip")
