"""The tasks that track a video and render an animation, one frame per job."""

import io
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from PIL import Image

from demo.messages import (
    Message,
    decode_pose_message,
    decode_track,
    encode_data_url,
    encode_preview_url,
    validate_choice,
)
from demo.scenes import SceneRequest
from demo.tasks import TaskContext
from shature.errors import ShaTureError
from shature.io.video_writing import check_video_format, write_video
from shature.perception.people import DetectedPerson
from shature.pipeline import Animation, Pipeline, Result
from shature.pipeline.tracking import MAX_TRACKING_FPS, Track, track_person
from shature.structures.photo import Photo

MEDIA_TYPES = {"mp4": "video/mp4", "webp": "image/webp", "gif": "image/gif"}
# By format. "frames" are played in the page.
_MAX_SIDE_PIXELS = {"frames": 512, "mp4": 1280, "webp": 720, "gif": 512}
_FPS = {"frames": 12, "mp4": 24, "webp": 24, "gif": 12}
MAX_KEY_POSE_COUNT = 60


def track_video(context: TaskContext, pipeline: Pipeline, video: Path | io.BytesIO, name: str) -> Track:
    """Return the track of the person in `video`. Each update has the "seconds" that have been processed."""
    sample_count = 0

    def find_people(photo: Photo) -> list[DetectedPerson]:
        nonlocal sample_count
        sample_count += 1
        context.updates.append({"seconds": sample_count / MAX_TRACKING_FPS})
        return context.run_job(partial(pipeline.analyser.find_people, photo))

    return track_person(video, find_people, MAX_TRACKING_FPS, name)


def render_frames(
    context: TaskContext, animation: Animation, finish: Callable[[Result], Result] | None = None
) -> Iterator[Image.Image]:
    """Yield the image of each frame after `finish`. Each update has the "completedCount" and "frameCount"."""
    results = map(finish, animation) if finish else iter(animation)
    for index in range(len(animation)):
        yield context.run_job(partial(next, results)).image
        context.updates.append({"completedCount": index + 1, "frameCount": len(animation)})


def render_animation(context: TaskContext, scene: SceneRequest, request: Message, temporary_root: Path) -> Message:
    """Return the "file" in the request's "format". For "frames", send each "image" as an update and return "fps"."""
    file_format = validate_choice("format", request.get("format"), _FPS)
    scene, fps, file_name = scene.limit_size(_MAX_SIDE_PIXELS[file_format]), _FPS[file_format], f"shature.{file_format}"
    if file_format != "frames":
        check_video_format(file_name, fps, is_transparent=scene.options["background"] == "transparent")
    animation = context.run_job(partial(_plan_animation, scene, request, fps))
    frames = render_frames(context, animation, scene.protect_region)
    if file_format == "frames":
        for image in frames:
            context.updates.append({"image": encode_preview_url(image)})
        return {"fps": fps}
    with tempfile.TemporaryDirectory(dir=temporary_root) as directory:
        write_video(frames, len(animation), fps, path := Path(directory) / file_name)
        return {"file": encode_data_url(path.read_bytes(), MEDIA_TYPES[file_format])}


def _plan_animation(scene: SceneRequest, request: Message, fps: int) -> Animation:
    """Follow the request's "track", or else pass through its "keyPoses" at "secondsPerPose"."""
    animate = partial(scene.pipeline.animate, scene.person, fps=fps, **scene.options)
    if request.get("track"):
        return animate(video=decode_track(request["track"]))
    key_poses, seconds_per_pose = request.get("keyPoses"), request.get("secondsPerPose", 1)
    if not (isinstance(key_poses, list) and 0 < len(key_poses) <= MAX_KEY_POSE_COUNT):
        raise ShaTureError(f"An animation needs from 1 to {MAX_KEY_POSE_COUNT} key poses.")
    if not isinstance(seconds_per_pose, int | float):
        raise ShaTureError("The seconds per pose are not a number: choose them again.")
    poses = [decode_pose_message(pose, scene.person.photo.frame) for pose in key_poses]
    return animate(poses=poses, seconds_per_pose=seconds_per_pose)
