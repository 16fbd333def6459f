"""Training samples. Each is a function of the seed and its index alone, which is what makes resuming exact.

A single photo gives two kinds of composite. Warped to another pose and back, it has the faults of a real transfer and
the photo as its ground truth. Warped only once, it is a real transfer, which the discriminators judge without one.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np
import torch
from torch.utils.data import Dataset

from shature.data.prepared import PreparedData, Split
from shature.imageops import geometry
from shature.imageops.filters import apply_gaussian_blur
from shature.imageops.morphology import dilate_mask
from shature.imageops.tensors import to_tensor
from shature.models.config import Config, ShaTureConfig
from shature.models.layout import LayoutNetwork
from shature.pipeline.encoding import MAX_TORSO_LENGTH, MIN_TORSO_LENGTH, cut_out_on_white, encode_person
from shature.pipeline.prepared_source import PreparedSource
from shature.pipeline.scene import Scene, build_scene
from shature.structures.labels import ATTRIBUTES, Label, select_labels
from shature.structures.person import Person
from shature.structures.pose import Pose
from shature.structures.rig import Rig
from shature.structures.viewport import Viewport, fit_viewport_to_rig
from shature.training.augmentation import augment_people, scale_person
from shature.training.batch import Batch
from shature.training.config import TrainingConfig
from shature.training.crops import make_paired_source, make_unpaired_source, sample_crop
from shature.training.degradation import Random, render_source, sample_pose
from shature.training.repaint_samples import crop_sample, make_repaint_sample
from shature.training.roi_crops import sample_rois
from shature.warping.layout import load_layout_for_inference

_UNPAIRED_FRACTION = 3 / 8  # of a single photo's crops, for a generator with `composite`
_SWAP_PROBABILITY = 0.3  # that those show a swapped attribute
_FULL_SCALE_PROBABILITY = 0.6  # that a sample has the largest scale that the generator works at
_MAX_CUT_OUT_TORSO_LENGTH = 140  # pixels, for a generator that sees the person alone
_OVERSAMPLING = 1.16  # photo pixels per crop pixel, so that repeated resampling blurs little
_CLOTHES = (Label.UPPER, Label.PANTS, Label.SKIRT)
_MAX_COLOR_DISTANCE = 25  # between the mean colors of the clothes of a pair


class Samples(Dataset[Batch]):
    def __init__(
        self, datasets: Sequence[PreparedData], model_config: Config, config: TrainingConfig, *, test: bool = False
    ) -> None:
        self._datasets, self._model_config, self._config, self._test = datasets, model_config, config, test
        weights = np.array(config.sampling_weights or [len(self._get_split(each).photos) for each in datasets], float)
        self._probabilities = weights / weights.sum()

    @cached_property
    def _layout_network(self) -> LayoutNetwork:
        return load_layout_for_inference()

    def _get_split(self, dataset: PreparedData) -> Split:
        return dataset.test if self._test and dataset.test.photos else dataset.train

    def __getitem__(self, index: int) -> Batch:
        config, rng = self._config, np.random.default_rng([self._config.seed, index])
        dataset_index = rng.choice(len(self._datasets), p=self._probabilities)
        dataset = self._datasets[dataset_index]
        split = self._get_split(dataset)
        is_paired = bool(split.pairs) and rng.random() < config.pair_fraction
        names = split.pairs[rng.integers(len(split.pairs))] if is_paired else [_choose_photo(dataset, split, rng)]
        people = [dataset.load_person(name) for name in names]
        if config.augment:
            people = augment_people(people if _have_same_clothes(people) else people[-1:], rng)
        other = dataset.load_person(split.photos[rng.integers(len(split.photos))])
        if self._model_config.repaint:
            batch = make_repaint_sample(people, other, self._model_config.size, self._layout_network, rng)
            batch = crop_sample(batch, config.crop_size, rng)
        elif isinstance(self._model_config, ShaTureConfig) and self._model_config.guide:
            batch = self._make_crops(people, other, self._model_config, rng)
        else:
            batch = self._make_whole_sample(people, other, rng)
        weight = config.adversarial_weights[dataset_index] if config.adversarial_weights else 1.0
        return batch._replace(adversarial_weight=batch.adversarial_weight * weight)

    def _make_crops(self, people: list[Person], other: Person, model_config: ShaTureConfig, rng: Random) -> Batch:
        """Return `crops_per_sample` crops for a generator with the warp."""
        torso_length = float(MAX_TORSO_LENGTH if model_config.composite else _MAX_CUT_OUT_TORSO_LENGTH)
        if not model_config.composite or rng.random() > _FULL_SCALE_PROBABILITY:
            torso_length = rng.uniform(MIN_TORSO_LENGTH, torso_length)
        scale = min(_OVERSAMPLING * torso_length / Rig.from_pose(people[-1].skeleton).torso_length, 1)
        source, target = (scale_person(person, scale) for person in (people[0], people[-1]))
        viewport = Viewport.from_scale(target.photo.frame, 1 / _OVERSAMPLING)
        prepared, unpaired = PreparedSource(target, with_background=True), None
        if len(people) > 1:
            scene = self._warp_pair(source, prepared, target.skeleton)
        else:
            outward = build_scene(prepared, sample_pose(target.skeleton, other.skeleton, rng), {}, self._layout_network)
            rendered = render_source(outward, target.photo.name, rng) or target
            scene = build_scene(
                PreparedSource(rendered, with_background=True), target.skeleton, {}, self._layout_network
            )
            if model_config.composite:
                composite = self._swap_attribute(outward, prepared, other, rng).composite(viewport, maps=True)
                unpaired = make_unpaired_source(composite, target)
        paired = make_paired_source(scene.composite(viewport, maps=True), target, prepared, aligned=len(people) == 1)
        sources = (
            unpaired if unpaired and rng.random() < _UNPAIRED_FRACTION else paired
            for _ in range(self._config.crops_per_sample)
        )
        return Batch.join([sample_crop(each, self._config.crop_size, model_config, rng) for each in sources])

    def _warp_pair(self, source: Person, target: PreparedSource, pose: Pose) -> Scene:
        """Return the person of `source` in the target photo's `pose`, in front of that photo's background."""
        model = PreparedSource(source, with_background=False)
        scene = build_scene(model, pose, {}, self._layout_network)
        layers = [replace(posed, motion=np.ones_like(posed.motion)) for posed in scene.stack.layers]
        stack = replace(scene.stack, layers=layers, motions=np.arange(256).clip(0, 1).astype(np.float32))
        return replace(scene, model=target.model, stack=stack, background=target.background)

    def _swap_attribute(self, scene: Scene, source: PreparedSource, reference: Person, rng: Random) -> Scene:
        """Return `scene`, or at random its person with an attribute of `reference`."""
        attribute = list(ATTRIBUTES)[rng.integers(len(ATTRIBUTES))]
        if rng.random() > _SWAP_PROBABILITY or not select_labels(reference.classes, ATTRIBUTES[attribute]).any():
            return scene
        pose = scene.stack.rig.pose if rng.random() < 0.4 else source.model.rig.pose
        references = {attribute: PreparedSource(reference, with_background=False).model}
        return build_scene(source, pose, references, self._layout_network)

    def _make_whole_sample(self, people: list[Person], other: Person, rng: Random) -> Batch:
        """Return a sample for a generator without the warp. Without a real pair, the source is a warped target."""
        source, target = people[0], people[-1]
        rig, on_white = Rig.from_pose(target.skeleton), self._config.remove_background
        if len(people) == 1:
            small = scale_person(target, min(1.0, 128 / rig.torso_length))
            pose = sample_pose(small.skeleton, other.skeleton, rng)
            scene = build_scene(PreparedSource(small, with_background=not on_white), pose, {}, self._layout_network)
            source = render_source(scene, target.photo.name, rng) or target
        viewport = fit_viewport_to_rig(rig, target.photo.frame, self._model_config.size)
        pose = viewport.transform_pose(target.skeleton.select_joints(target.visibility))
        pixels, labels, matte = viewport.sample_person(target)
        loss_mask = np.ones_like(matte)
        if on_white:
            in_frame = geometry.warp_affine(
                np.ones_like(target.classes), viewport.to_photo, viewport.size, nearest=True
            )
            loss_mask = apply_gaussian_blur((in_frame > 0) & ~dilate_mask(labels == Label.BAG, 2), 0.7)
            pixels = cut_out_on_white(pixels, matte)
        image = to_tensor(pixels[None])
        return Batch(
            encode_person(source, pose, on_white=on_white),
            image,
            image,
            torch.zeros(1, 1, 1, 1),
            torch.zeros(1, 3, 1, 1),
            torch.from_numpy(loss_mask)[None, None],
            sample_rois(viewport.transform_pose(target.skeleton), rig.torso_length * viewport.scale, rng),
            torch.ones(1),
        )


def _choose_photo(dataset: PreparedData, split: Split, rng: Random) -> str:
    """Few photos show a turned body or head, so those are chosen more often."""
    names = [split.photos[index] for index in rng.integers(len(split.photos), size=rng.choice([1, 1, 1, 4]))]
    rigs = [Rig.from_pose(dataset.load_skeleton(name)[0]) for name in names]
    return names[int(np.argmax([abs(rig.yaw) + abs(rig.head_yaw) for rig in rigs]))]


def _have_same_clothes(people: list[Person]) -> bool:
    """Shops recolor a product's front view and leave its back view as it was."""
    label = np.bincount(people[-1].classes.ravel(), minlength=len(Label))[list(_CLOTHES)].argmax()
    colors = [cv2.mean(each.photo.pixels, (each.classes == _CLOTHES[label]).view(np.uint8)) for each in people]
    return geometry.get_length(np.subtract(colors[0], colors[-1])) < _MAX_COLOR_DISTANCE
