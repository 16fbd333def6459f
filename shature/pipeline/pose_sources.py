"""Reading of the `pose` argument, before it is fitted to a person."""

import os
from pathlib import Path

from shature.errors import ShaTureError
from shature.io.images import ImageSource, is_animated, load_photo
from shature.io.pose_files import read_pose
from shature.io.pose_image import decode_pose_image
from shature.io.video import VIDEO_SUFFIXES
from shature.pipeline.preprocessor import Preprocessor
from shature.structures.gestures import build_preset
from shature.structures.person import Person
from shature.structures.pose import Pose
from shature.structures.presets import is_preset, load_presets

PoseSource = ImageSource | Person | Pose


def read_pose_source(source: PoseSource, name: str | None, preprocessor: Preprocessor) -> Pose:
    """Return the skeleton of a preset, a pose file, a skeleton image or a photo. Error messages use `name`."""
    if isinstance(source, Pose):
        return source
    if isinstance(source, Person):
        return source.skeleton
    if isinstance(source, str) and is_preset(source):
        return build_preset(source)
    if isinstance(source, str | os.PathLike):
        path, name = Path(source), name or str(source)
        if path.suffix.lower() == ".json":
            return read_pose(source, name)
        if not path.suffix and not path.exists():
            raise ShaTureError(
                f"There is no pose {name!r}: give a photo, a JSON file, or one of {', '.join(load_presets())}."
            )
        if (path.suffix.lower() in VIDEO_SUFFIXES and path.exists()) or is_animated(path):
            raise ShaTureError(f"{name} is an animation, not one pose: give it to `shature animate` as --video.")
    photo = load_photo(source, name, "pose")
    return decode_pose_image(photo.pixels) or preprocessor.analyser.estimate_skeleton(photo, garment=False)
