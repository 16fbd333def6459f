"""A scene: the photos and settings of a page's request, as arguments of the pipeline."""

from dataclasses import dataclass, replace
from typing import Any

from demo.checkpoints import CheckpointRegistry
from demo.messages import Message, decode_pose_message, decode_strokes, validate_choice, validate_plain_background
from demo.sessions import SessionStore
from shature.errors import ShaTureError
from shature.imageops.resampling import fit_size
from shature.io.images import MIN_SIDE
from shature.pipeline import Pipeline, Result
from shature.pipeline.backgrounds import BackgroundSource, BackgroundSpec
from shature.pipeline.brush import LabelCorrector, Stroke, protect_region
from shature.pipeline.expansion import resolve_in_largest_frame
from shature.pipeline.pipeline import FRAMES, QUALITIES
from shature.pipeline.pose_sources import PoseSource
from shature.structures.labels import ATTRIBUTES
from shature.structures.person import Person
from shature.structures.pose import Pose

MAX_SIDE_PIXELS = {"preview": 512, "view": 1100, "compare": 720, "full": 10**6}  # by the request's "size"


@dataclass(frozen=True)
class SceneRequest:
    pipeline: Pipeline
    person: Person  # with the brush's corrections and the other views
    pose: Pose | None  # in the photo's pixels, possibly incomplete
    strokes: list[Stroke]
    options: dict[str, Any]  # the keyword arguments that `transfer` and `animate` share

    def fit_pose(self, source: PoseSource) -> Pose:
        """Return `source` retargeted to the person. It may leave the photo if the frame expands."""
        if self.options["frame"] == "keep":
            return self.pipeline.resolve_pose(self.person, source)
        return resolve_in_largest_frame(self.person, lambda padded: [self.pipeline.resolve_pose(padded, source)])[0]

    def complete_pose(self) -> Pose:
        """Return `pose` with its missing joints and depth inferred."""
        return self.pipeline.resolve_pose(self.person, self.pose, retarget=False)

    def render_result(self) -> Result:
        return self.protect_region(self.pipeline.transfer(self.person, self.pose, **self.options))

    def protect_region(self, result: Result) -> Result:
        return protect_region(result, self.person.photo, self.strokes)

    def limit_size(self, max_side: int) -> SceneRequest:
        """Return a copy whose result is reduced to `max_side` pixels, before any padding."""
        size = self.person.photo.size
        if max(size) <= max_side:
            return self
        return replace(self, options=self.options | {"height": max(MIN_SIDE, fit_size(size, max_side)[1])})


class SceneParser:
    def __init__(self, checkpoints: CheckpointRegistry, sessions: SessionStore) -> None:
        self._checkpoints, self._sessions, self._correct_labels = checkpoints, sessions, LabelCorrector()

    def __call__(self, request: Message, size: object = "full") -> SceneRequest:
        """Validate the untrusted `request`. `size` is a key of `MAX_SIDE_PIXELS`."""
        max_side = MAX_SIDE_PIXELS[validate_choice("size", size, MAX_SIDE_PIXELS)]
        person = self._sessions.get_person(request.get("person"))
        strokes = decode_strokes(request.get("strokes", []), person.photo.frame)
        options = {
            **{slot: self._sessions.get_person(request[slot]) for slot in ATTRIBUTES if request.get(slot)},
            "retarget": False,
            "background": self._parse_background(request),
            "frame": validate_choice("frame", request.get("frame", "keep"), FRAMES),
            "quality": validate_choice("quality", request.get("quality", "best"), QUALITIES),
        }
        pose = decode_pose_message(request.get("pose"), person.photo.frame)
        pipeline = self._checkpoints.get_pipeline(request.get("checkpoint"))
        view_keys = request.get("views") or []
        if not isinstance(view_keys, list):
            raise ShaTureError("The views are not a list: reload the page.")
        views = [self._sessions.get_person(key) for key in view_keys]
        person = pipeline.analyse(self._correct_labels(person, strokes), views=views)
        return SceneRequest(pipeline, person, pose, strokes, options).limit_size(max_side)

    def _parse_background(self, request: Message) -> BackgroundSource:
        if request.get("background") == "photo":
            return BackgroundSpec(replacement=self._sessions.get_photo(request.get("backgroundPhoto")))
        return validate_plain_background(request.get("background", "keep"))
