"""Decoding of videos and animated images, one frame at a time."""

import os
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shature.errors import ShaTureError
from shature.imageops.resampling import fit_size
from shature.io.files import PathLike

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi")
_MAX_FRAME_PIXELS = 8192 * 4352
# FFmpeg's demuxers. Playlist formats are excluded, because they open other files and URLs.
_CONTAINER_OPTIONS = {"format_whitelist": "mov,matroska,avi,gif,apng,webp_anim"}


class VideoFrame(NamedTuple):
    time: float  # seconds since the first frame
    end_time: float
    pixels: np.ndarray | None  # (h, w, 3) uint8, upright; None for a frame that is skipped


def read_video(
    source: PathLike | BytesIO, max_fps: float, max_seconds: float, max_side: int, name: str | None = None
) -> Iterator[VideoFrame]:
    """Yield every frame's times, with pixels within `max_side` for at most `max_fps` frames a second.

    Raises `ShaTureError` for a video that is longer than `max_seconds`, at once if its header says so. Error
    messages use `name`, or else the path.
    """
    import av

    if not isinstance(source, str | os.PathLike | BytesIO):
        raise ShaTureError(f"Can't use a value of type {type(source).__name__} as the video: pass a path.")
    name = name or str(source)
    length_error = ShaTureError(f"{name} is longer than the limit of {max_seconds:g} seconds: trim it.")
    try:
        with (
            source if isinstance(source, BytesIO) else Path(source).open("rb") as file,
            av.open(file, "r", container_options=_CONTAINER_OPTIONS) as container,
        ):
            if not container.streams.video or container.streams.video[0].cctx is None:
                raise ShaTureError(f"{name} has no video stream that can be decoded: use an H.264 MP4 file.")
            stream = container.streams.video[0]
            stream.cctx.options = {"max_pixels": str(_MAX_FRAME_PIXELS)}
            if (container.duration or 0) / av.time_base > max_seconds + 0.5:  # an audio stream may end later
                raise length_error
            start_time, end_time, last_sample_index = None, 0.0, -1
            for frame in container.decode(stream):
                timestamp = end_time if frame.time is None else frame.time
                start_time = timestamp if start_time is None else start_time
                time = timestamp - start_time
                end_time = time + float((frame.duration or 0) * (frame.time_base or 0))
                if time > max_seconds or end_time > max_seconds + 1:
                    raise length_error
                pixels = None
                if (sample_index := int(time * max_fps + 0.01)) > last_sample_index:
                    last_sample_index = sample_index
                    display_width = round(frame.width * (stream.sample_aspect_ratio or 1))
                    width, height = fit_size((display_width, frame.height), max_side)
                    rgb = frame.to_ndarray(format="rgb24", width=width, height=height, interpolation="AREA")
                    pixels = np.ascontiguousarray(np.rot90(rgb, round(frame.rotation / 90)), np.uint8)
                yield VideoFrame(time, end_time, pixels)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise ShaTureError(f"Can't read {name} ({error.strerror}): check the path.") from error
    except (av.FFmpegError, OSError) as error:
        raise ShaTureError(f"{name} is damaged or not a video: use an MP4, MOV, WebM, GIF or WebP file.") from error
