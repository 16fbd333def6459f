"""The library's entry point. A photo is analysed once, and then serves any number of transfers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from io import IOBase
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import torch

from shature.errors import ShaTureError
from shature.imageops.tensors import choose_device
from shature.io.checkpoints import find_checkpoint, load_generator
from shature.io.files import PathLike
from shature.io.images import ImageSource, load_photo
from shature.models.config import IncarnationConfig
from shature.models.registry import Generator
from shature.perception.analyser import Analyser
from shature.pipeline.animation import Animation, check_timing, get_default_height
from shature.pipeline.backgrounds import BackgroundSource, parse_background
from shature.pipeline.decoding import RenderedImage, apply_blend, paste_painted
from shature.pipeline.encoding import encode_scene, select_composite_viewport
from shature.pipeline.expansion import FrameExpander
from shature.pipeline.full_size import compute_result_size, get_max_render_height
from shature.pipeline.pose_sources import PoseSource, read_pose_source
from shature.pipeline.preprocessor import Preprocessor
from shature.pipeline.result import Result, make_result
from shature.pipeline.runtime import GeneratorRuntime
from shature.pipeline.scene import Scene, build_scene, select_views
from shature.pipeline.stages import STAGES, Stage, resolve_stage
from shature.pipeline.tracking import VideoSource, follow_video
from shature.structures import skeleton
from shature.structures.gestures import apply_preset
from shature.structures.interpolation import interpolate_key_poses
from shature.structures.labels import ATTRIBUTES, select_labels
from shature.structures.person import Person
from shature.structures.pose import Pose
from shature.structures.presets import is_preset
from shature.structures.retargeting import retarget_pose
from shature.structures.viewport import Viewport
from shature.structures.views import MAX_VIEW_COUNT, combine_views, list_views

Subject = ImageSource | Person
FRAMES = ("keep", "expand")
QUALITIES = ("best", "fast")

# For each attribute, its description and its minimum area in a reference, in squared torso lengths.
_REQUIREMENTS = {
    "face": ("face or hair", 0.03),
    "upper": ("upper clothes", 0.12),
    "pants": ("pants or skirt", 0.07),
    "outfit": ("clothes", 0.12),
    "hair": ("hair", 0.004),
    "shoes": ("shoes", 0.015),
}


class Pipeline:
    """Pose and attribute transfer with one generator. An instance is thread-safe."""

    def __init__(
        self,
        generator: Generator,
        device: torch.device,
        provenance: dict[str, Any] | None = None,
        preprocessor: Preprocessor | None = None,
        stage: Stage = STAGES["best"],
    ) -> None:
        self.stage = stage
        self.generator, self.runtime = generator.eval(), GeneratorRuntime(generator, device)
        self.device, self.provenance = device, provenance or {}
        self.preprocessor = preprocessor or Preprocessor(device)
        self._expand_frame = FrameExpander()

    @classmethod
    def load(cls, checkpoint: PathLike = "default", device: str | torch.device | None = None) -> Pipeline:
        """Return a pipeline for `checkpoint`: a bundled checkpoint's or a stage's name, a file, or a run directory."""
        checkpoint, stage = resolve_stage(checkpoint)
        generator, header = load_generator(find_checkpoint(checkpoint))
        return cls(generator, choose_device(device), header.provenance, stage=stage)

    def with_checkpoint(self, checkpoint: PathLike) -> Pipeline:
        """Return a pipeline with another generator, which shares this one's analyser and prepared photos."""
        checkpoint, stage = resolve_stage(checkpoint)
        generator, header = load_generator(find_checkpoint(checkpoint))
        return Pipeline(generator, self.device, header.provenance, self.preprocessor, stage)

    @property
    def analyser(self) -> Analyser:
        return self.preprocessor.analyser

    def analyse(
        self, photo: Subject, *, views: Sequence[Subject] = (), index: int = 0, name: str | None = None
    ) -> Person:
        """Return the skeleton and labels of the `index`-th largest person. Error messages use `name`.

        `views` are other photos of that person in the same clothes. Each part comes from the one that shows it best.
        """
        if not isinstance(index, Integral):
            raise ShaTureError(f"The index {index!r} is not an integer: give 0 for the largest person.")
        person = photo if isinstance(photo, Person) else self.analyser(load_photo(photo, name, "person"), index=index)
        return self._add_views(person, views)

    def analyse_view(self, photo: Subject, *, name: str | None = None) -> Person:
        """Analyse one of the `views` of a person or a reference. It may show only a part of the body."""
        return photo if isinstance(photo, Person) else self.analyser.analyse_reference(load_photo(photo, name, "view"))

    def reference(
        self, photo: Subject, attribute: str, *, views: Sequence[Subject] = (), name: str | None = None
    ) -> Person:
        """Analyse a reference photo for `attribute`, an argument of `transfer`. It may show only that part."""
        _check_choice("attribute", attribute, tuple(ATTRIBUTES))
        person = (
            photo if isinstance(photo, Person) else self.analyser.analyse_reference(load_photo(photo, name, attribute))
        )
        description, min_area = _REQUIREMENTS[attribute]
        pixel_count = select_labels(person.classes, ATTRIBUTES[attribute]).sum()
        if pixel_count < min_area * skeleton.estimate_torso_length(person.skeleton) ** 2:
            raise ShaTureError(
                f"{person.photo.name} shows no {description}: use a photo in which that part is in view."
            )
        return self._add_views(person, views)

    def _add_views(self, person: Person, views: Sequence[Subject]) -> Person:
        views = _wrap_in_list(views)
        if (count := len(list_views(person)) - 1 + len(views)) > MAX_VIEW_COUNT:
            raise ShaTureError(
                f"{person.photo.name} has {count} views, above the limit of {MAX_VIEW_COUNT}: use fewer."
            )
        people = person, *map(self.analyse_view, views)
        return combine_views([view for each in people for view in list_views(each)]) if views else person

    def warm_up(self, person: Person) -> None:
        """Compute everything that depends on `person` alone, so that the next `transfer` does not wait for it."""
        self.warp(person, person.skeleton, {})

    def resolve_pose(
        self, person: Person, pose: PoseSource | None, *, retarget: bool = True, name: str | None = None
    ) -> Pose:
        """Return the complete skeleton that `transfer` would draw, in the pixels of `person.photo.pixels`."""
        if pose is None or pose is person or pose is person.pose:
            return person.skeleton
        if retarget and isinstance(pose, str) and is_preset(pose):
            return apply_preset(pose, person)
        name = name or (str(pose) if isinstance(pose, str | Path) else None)
        pose = read_pose_source(pose, name, self.preprocessor)
        if retarget:
            return retarget_pose(skeleton.complete_pose(pose, name or "The pose"), person.skeleton)
        pose = pose if pose.size else pose.fit_to_frame(person.photo.size)
        return skeleton.complete_pose(pose.fit_to_frame(person.photo.frame), name or "The pose")

    def transfer(
        self,
        person: Subject,
        pose: PoseSource | None = None,
        *,
        face: Subject | None = None,
        upper: Subject | None = None,
        pants: Subject | None = None,
        outfit: Subject | None = None,
        hair: Subject | None = None,
        shoes: Subject | None = None,
        background: BackgroundSource = "keep",
        frame: str = "keep",
        height: int | None = None,
        retarget: bool = True,
        quality: str = "best",
    ) -> Result:
        """Return the person in `pose`, with the attributes of the references, framed like the photo.

        `pose` is a preset's name ("walk", "wave", "walk+wave"), a photo, a pose file, a `Pose`, or None to keep it. It
        is fitted to this person's proportions and position unless `retarget` is False. `background` is "keep",
        "transparent", a color or a photo. `height`, in pixels, defaults to the photo's own, within 50 megapixels.
        `upper`, `pants` and `shoes` override `outfit`, and `hair` the hair that `face` brings.
        `frame="expand"` pads the photo where the pose needs room. `quality="fast"` skips the generator.
        """
        _check_choice("frame", frame, FRAMES)
        _check_choice("quality", quality, QUALITIES)
        background, person = parse_background(background), self.analyse(person)
        references = self._analyse_references(
            person, face=face, upper=upper, pants=pants, outfit=outfit, hair=hair, shoes=shoes
        )
        person, (target,) = self._resolve_in_frame(person, [pose], retarget, frame)
        size = compute_result_size(person.photo, height)
        render_height = size[1] if size[1] <= get_max_render_height(person.photo) else None
        scene = self.warp(person, target, references, background=background, height=render_height)
        return make_result(self._render([scene], quality)[0], target, person.photo, background, size)

    def animate(
        self,
        person: Subject,
        poses: Sequence[PoseSource | None] | None = None,
        *,
        video: VideoSource | None = None,
        face: Subject | None = None,
        upper: Subject | None = None,
        pants: Subject | None = None,
        outfit: Subject | None = None,
        hair: Subject | None = None,
        shoes: Subject | None = None,
        background: BackgroundSource = "keep",
        frame: str = "keep",
        height: int | None = None,
        fps: int = 24,
        seconds_per_pose: float = 1.0,
        retarget: bool = True,
        quality: str = "fast",
    ) -> Animation:
        """Return the person moving through the key `poses`, or following the largest person in `video`.

        None in `poses` is the photo's own pose, which also precedes a single key pose. `height` defaults to the
        photo's own, within 1280 pixels a side. The other arguments are those of `transfer`. No frame is rendered until
        the result is iterated or saved.
        """
        if (poses is None) == (video is None):
            raise ShaTureError("An animation needs either key poses or a video: give exactly one of them.")
        key_poses = [] if poses is None else _wrap_in_list(poses)
        key_poses = [None, *key_poses] if len(key_poses) == 1 else key_poses
        _check_choice("frame", frame, FRAMES)
        _check_choice("quality", quality, QUALITIES)
        check_timing(fps, seconds_per_pose, len(key_poses))
        background, person = parse_background(background), self.analyse(person)
        references = self._analyse_references(
            person, face=face, upper=upper, pants=pants, outfit=outfit, hair=hair, shoes=shoes
        )
        if video is not None:

            def follow(framed: Person) -> list[Pose]:
                return follow_video(video, framed.skeleton, self.analyser.find_people, fps)

            person, targets = self._expand(person, follow) if frame == "expand" else (person, follow(person))
        else:
            person, resolved = self._resolve_in_frame(person, key_poses, retarget, frame)
            if all(np.allclose(pose.points, resolved[0].points, atol=0.5) for pose in resolved):
                raise ShaTureError("The animation would be a still image: give at least two different key poses.")
            targets = interpolate_key_poses(resolved, max(1, round(seconds_per_pose * fps)))
        height = get_default_height(person.photo) if height is None else height
        size = compute_result_size(person.photo, height, get_max_render_height(person.photo))

        def render_frame(target: Pose) -> Result:
            scene = self.warp(person, target, references, background=background, height=height)
            return make_result(self._render([scene], quality)[0], target, person.photo, background, size)

        return Animation(targets, fps, render_frame)

    def _resolve_in_frame(
        self, person: Person, poses: Sequence[PoseSource | None], retarget: bool, frame: str
    ) -> tuple[Person, list[Pose]]:
        """Return `person`, padded if `frame` is "expand", and the result of `resolve_pose` for each of `poses`."""

        def resolve(framed: Person) -> list[Pose]:
            offset = framed.skeleton.points[0] - person.skeleton.points[0]
            return [
                self.resolve_pose(framed, pose)
                if retarget and pose is not person and pose is not person.pose
                else self.resolve_pose(person, pose, retarget=False).transform(1, offset, framed.photo.frame)
                for pose in poses
            ]

        return self._expand(person, resolve) if frame == "expand" else (person, resolve(person))

    def _expand(self, person: Person, resolve: Callable[[Person], Sequence[Pose]]) -> tuple[Person, list[Pose]]:
        """Return the result of `FrameExpander` for the primary view, combined with the others."""
        primary, *others = list_views(person)
        padded, targets = self._expand_frame(primary, resolve)
        return combine_views([padded, *others]), targets

    def _analyse_references(self, person: Person, **photos: Subject | None) -> dict[str, Person | None]:
        """Return the reference for each of `photos` that is given, or None where it is `person` themself."""
        references = {name: self.reference(photo, name) for name, photo in photos.items() if photo is not None}
        return {name: None if _is_same_person(each, person) else each for name, each in references.items()}

    def warp(
        self,
        person: Person,
        target: Pose,
        references: Mapping[str, Person | None],
        *,
        background: BackgroundSource = "keep",
        height: int | None = None,
    ) -> Scene:
        """Return `person` with the attributes of `references`, deformed to `target`, a result of `resolve_pose`.

        A reference of None is `person`. The scene's output has `height`, within 2048 pixels a side, or else the size
        of `person.photo.pixels`.
        """
        if references and isinstance(self.generator.config, IncarnationConfig):
            raise ShaTureError(
                "This checkpoint is parser-free and can't swap a face or clothes: clear them, or choose a ShaTure one."
            )
        photo, frame, background = person.photo, person.photo.frame, parse_background(background)
        size = frame if height is None else compute_result_size(photo, height, get_max_render_height(photo))
        prepare, (primary, *others) = self.preprocessor.prepare_source, list_views(person)
        views = [prepare(primary, with_background=background.is_kept), *map(prepare, others)]
        models = {
            name: [prepare(view).model for view in list_views(each or person)] for name, each in references.items()
        }
        body, selected = select_views(views, models, target)
        scene = build_scene(views[0], target, selected, self.preprocessor.layout_network, body)
        low, high = np.clip(scene.stack.bounds, 0, frame)
        if (high - low < 2).any():
            raise ShaTureError(
                "The pose lies outside the photo's frame: move it in, or let it be fitted to the person."
            )
        return replace(
            scene,
            background=scene.background if background.is_kept else None,
            replacement=background.replacement,
            output=Viewport.from_frame(frame, size),
        )

    def generate(self, scenes: Sequence[Scene]) -> list[np.ndarray]:
        """Return each scene's (H, W, 3) uint8 image after the generator. Inputs of equal size are batched."""
        return [rendered.image for rendered in self._render(scenes, "best")]

    def _render(self, scenes: Sequence[Scene], quality: str) -> list[RenderedImage]:
        if self.stage.render:
            return [self.stage.render(scene) for scene in scenes]
        changed = [scene for scene in scenes if scene.has_changes and quality == "best"]
        config = self.generator.config
        # A composite keeps only one core busy, so that of the result is made beside that of the generator's input.
        with ThreadPoolExecutor(1) as executor:
            composites = {
                scene: executor.submit(scene.composite, scene.output)
                for scene in changed
                if (viewport := select_composite_viewport(scene, config)) and viewport is not scene.output
            }
            requests = {scene: encode_scene(scene, config) for scene in changed}
        outputs = self.runtime([request.inputs for request in requests.values()]) if requests else []
        images = {}
        for (scene, request), output in zip(requests.items(), outputs, strict=True):
            if request.composite is None:
                images[scene] = paste_painted(scene, request, output, self.analyser)
            else:
                full = composites[scene].result() if scene in composites else request.composite
                images[scene] = apply_blend(scene, request, output, full)
        return [images.get(scene) or RenderedImage.from_composite(scene.composite(scene.output)) for scene in scenes]


def _is_same_person(first: Person, second: Person) -> bool:
    """Return whether both are one person in one photo, which may have been analysed twice."""
    return np.array_equal(first.classes, second.classes) and np.array_equal(first.photo.pixels, second.photo.pixels)


def _wrap_in_list(values: Any) -> list[Any]:
    """Return the items of a sequence, or else the single value, whose reader checks its type."""
    is_single = isinstance(values, str | bytes | np.ndarray | IOBase) or not isinstance(values, Iterable)
    return [values] if is_single else list(values)


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ShaTureError(f"There is no {name} {value!r}: choose {' or '.join(choices)}.")
