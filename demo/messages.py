"""Encoding of the JSON messages between page and server, and validation of those from the page."""

import base64
import io
from collections.abc import Collection
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image

from shature.errors import ShaTureError
from shature.imageops.resampling import fit_size, resize_image
from shature.io.images import encode_image
from shature.pipeline.animation import MAX_SECONDS
from shature.pipeline.backgrounds import is_background_name
from shature.pipeline.brush import Stroke
from shature.pipeline.tracking import MAX_TRACKING_FPS, Track
from shature.structures.labels import CLASS_COUNT, Label
from shature.structures.pose import Pose
from shature.structures.presets import is_preset, load_presets
from shature.structures.skeleton import complete_pose

MAX_UPLOAD_BYTES = 40_000_000
_MAX_COORDINATE_FRAMES = 10  # a joint's coordinates, in multiples of the photo's longer side
_MAX_STROKE_POINT_COUNT = 20_000  # of all strokes together
_MAX_STROKE_RADIUS = 0.1  # as a fraction of the photo's longer side
BRUSH_LABELS = {label.name.lower(): label for label in Label if label < CLASS_COUNT}

type Message = dict[str, Any]


def sanitize_file_name(path: object) -> str:
    """Return the last component of a POSIX or Windows `path`, truncated for use in error messages."""
    return PureWindowsPath(str(path)).name[:80] or "The file"


def format_size_error(name: str) -> str:
    return f"{name} is over {MAX_UPLOAD_BYTES // 10**6} MB: use a smaller copy."


def validate_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not (isinstance(value, str) and value in choices):
        raise ShaTureError(f"There is no such {name}: choose {' or '.join(choices)}.")
    return value


def validate_preset(name: object) -> str:
    if not is_preset(name):
        raise ShaTureError(f"There is no such preset: choose one of {', '.join(load_presets())}.")
    return str(name)


def validate_plain_background(name: object) -> str:
    """Return "keep", "transparent" or a color. The pipeline would read any other text as a path on the server."""
    if not (isinstance(name, str) and is_background_name(name)):
        raise ShaTureError("There is no such background: use keep, transparent, a color such as #336699, or a photo.")
    return name


def decode_upload(message: Message) -> tuple[io.BytesIO, str]:
    """Return the content and name of the file in `message`'s "data" (base64) and "name" fields."""
    name = sanitize_file_name(message.get("name", ""))
    try:
        content = base64.b64decode(message["data"], validate=True)
    except (KeyError, TypeError, ValueError) as error:
        raise ShaTureError(f"The upload of {name} is incomplete: upload it again.") from error
    if len(content) > MAX_UPLOAD_BYTES:
        raise ShaTureError(format_size_error(name))
    return io.BytesIO(content), name


def decode_pose_message(value: Any, frame_size: tuple[int, int]) -> Pose | None:
    """Return the pose in `value`: 18 "points", each [x, y] or null, and optional "depth" and "hands". None passes."""
    if value is None:
        return None
    try:
        points = np.array([point or (np.nan, np.nan) for point in value["points"]], float)
        pose = Pose(points, frame_size, value.get("depth"), value.get("hands") or (None, None))
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise ShaTureError("The pose does not have 18 joints of x and y: press Reset and try again.") from error
    if (np.abs(np.nan_to_num(pose.points)) > _MAX_COORDINATE_FRAMES * max(frame_size)).any():
        raise ShaTureError("The pose lies far outside the photo: press Reset and try again.")
    return pose


def encode_pose_message(pose: Pose) -> Message:
    points = [point if present else None for point, present in zip(pose.points.tolist(), pose.present, strict=True)]
    return {"points": points, "depth": None if pose.depth is None else pose.depth.tolist(), "hands": pose.hands}


def decode_strokes(values: Any, frame_size: tuple[int, int]) -> list[Stroke]:
    """Return the strokes in `values`: each a "label" ("protect" or of `BRUSH_LABELS`), a "radius" and "points"."""
    side = max(frame_size)
    try:
        if sum(len(value["points"]) for value in values) > _MAX_STROKE_POINT_COUNT:
            raise ShaTureError(f"The brush strokes have over {_MAX_STROKE_POINT_COUNT} points: undo or clear some.")
        strokes = [
            Stroke(
                None if value["label"] == "protect" else BRUSH_LABELS[value["label"]],
                float(value["radius"]),
                tuple((float(x), float(y)) for x, y in value["points"]),
            )
            for value in values
        ]
        for _, radius, points in strokes:
            if not (0 < radius <= _MAX_STROKE_RADIUS * side and np.abs(points).max() <= _MAX_COORDINATE_FRAMES * side):
                raise ValueError(radius)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise ShaTureError("A brush stroke has an invalid label, radius or point: clear the strokes.") from error
    return strokes


def encode_track(track: Track) -> Message:
    """The page stores the track in place of the video."""
    points = np.round([pose.points_3d for pose in track.poses], 1).tolist()
    return {"points": points, "times": track.times, "duration": track.duration, "size": track.poses[0].size}


def decode_track(value: Any) -> Track:
    max_seconds = MAX_SECONDS + 1  # the last frame may end after the limit
    try:
        points, times, duration = np.array(value["points"], float), np.array(value["times"], float), value["duration"]
        has_shape = 2 <= len(times) <= max_seconds * MAX_TRACKING_FPS and points.shape == (*times.shape, 18, 3)
        if not (has_shape and (np.diff(times) > 0).all() and 0 <= times[0] < times[-1] <= duration <= max_seconds):
            raise ValueError(duration)
        poses = [complete_pose(Pose(each[:, :2], tuple(value["size"]), each[:, 2])) for each in points]
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise ShaTureError("The video's motion is invalid: upload the video again.") from error
    return Track(poses, times.tolist(), duration)


def encode_data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def encode_image_url(image: Image.Image, image_format: str = "JPEG", *, edited: bool = True) -> str:
    """Return a data URL. Images are embedded in responses so that none has an address another client could open."""
    return encode_data_url(encode_image(image, image_format, edited=edited, quality=92), Image.MIME[image_format])


def encode_preview_url(image: Image.Image) -> str:
    """Return a lossy data URL that keeps transparency."""
    return encode_image_url(image, "WEBP" if image.mode == "RGBA" else "JPEG")


def encode_thumbnail(pixels: np.ndarray, max_side: int) -> str:
    """Return a JPEG data URL of (H, W, 3) uint8 `pixels`, reduced to at most `max_side` pixels a side."""
    size = fit_size((pixels.shape[1], pixels.shape[0]), max_side)
    return encode_image_url(Image.fromarray(resize_image(pixels, size)), edited=False)
