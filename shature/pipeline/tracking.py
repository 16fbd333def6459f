"""Tracking of one person through a video."""

from collections.abc import Callable
from io import BytesIO
from typing import NamedTuple

import numpy as np

from shature.errors import NoPersonError, ShaTureError
from shature.imageops import geometry
from shature.io.files import PathLike
from shature.io.video import read_video
from shature.perception.people import DetectedPerson
from shature.pipeline.animation import MAX_SECONDS
from shature.structures import skeleton
from shature.structures.motion import retarget_motion
from shature.structures.photo import Photo
from shature.structures.pose import J, Pose

MAX_TRACKING_FPS = 15
_MAX_TRACKING_SIDE = 960  # pixels
_MAX_NECK_STEP, _MAX_NECK_SPEED = 0.6, 3  # torso lengths, and torso lengths per second


class Track(NamedTuple):
    """One person's motion, in the pixels of the video."""

    poses: list[Pose]  # complete, one for each sampled frame that shows the person
    times: list[float]  # in seconds, increasing
    duration: float  # of the video, in seconds


FindPeople = Callable[[Photo], list[DetectedPerson]]
VideoSource = PathLike | Track


def follow_video(video: VideoSource, source: Pose, find_people: FindPeople, fps: int) -> list[Pose]:
    """Return a pose of `source` for each frame of `video` at `fps`. Frames without the person are interpolated."""
    poses, times, duration = video if isinstance(video, Track) else track_person(video, find_people, fps)
    return retarget_motion(poses, np.array(times), source, max(2, round(duration * fps)), fps)


def track_person(video: PathLike | BytesIO, find_people: FindPeople, fps: int, name: str | None = None) -> Track:
    """Return the track of the largest person in the first frame that has one. Error messages use `name`."""
    name = name or str(video)
    poses: list[Pose] = []
    times: list[float] = []
    duration = 0.0
    for frame in read_video(video, min(fps, MAX_TRACKING_FPS), MAX_SECONDS, _MAX_TRACKING_SIDE, name):
        duration = frame.end_time
        if frame.pixels is None:
            continue
        try:
            people = find_people(Photo(frame.pixels, (frame.pixels.shape[1], frame.pixels.shape[0]), name))
        except NoPersonError:
            continue
        candidates = [person.skeleton for person in people]
        if pose := _find_nearest(candidates, poses[-1], frame.time - times[-1]) if poses else candidates[0]:
            poses.append(pose)
            times.append(frame.time)
    if len(poses) < 2:
        raise ShaTureError(f"No person was found in two frames of {name}: use a video of someone's head and body.")
    return Track(poses, times, duration)


def _find_nearest(candidates: list[Pose], previous: Pose, elapsed_seconds: float) -> Pose | None:
    """Return the candidate nearest to `previous`, or None if it is too far away to be the same person."""
    distances = [geometry.get_length(pose.points[J.NECK] - previous.points[J.NECK]) for pose in candidates]
    max_distance = (_MAX_NECK_STEP + _MAX_NECK_SPEED * elapsed_seconds) * skeleton.estimate_torso_length(previous)
    return candidates[np.argmin(distances)] if min(distances) <= max_distance else None
