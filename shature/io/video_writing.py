"""Encoding of MP4, WebP and GIF animations, one frame at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import override

import numpy as np
from PIL import GifImagePlugin, Image, ImageChops

from shature.errors import ShaTureError
from shature.io.files import PathLike, atomic_write
from shature.io.images import AI_EDITED_COMMENT, AI_EDITED_XMP, encode_image

_MAX_GIF_FPS = 50  # browsers slow down a delay below 20 ms
_BT709 = 1  # FFmpeg's id for the matrix, the primaries and the transfer function
_XMP_BOX_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")  # Adobe's, for XMP in an MP4 file


def check_video_format(path: PathLike, fps: int, *, is_transparent: bool) -> None:
    """Raise `ShaTureError` unless the format of `path` can store such an animation."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".mp4", ".webp", ".gif"):
        raise ShaTureError(f"Can't write {path}: use the suffix .mp4, .webp or .gif.")
    if is_transparent and suffix != ".webp":
        raise ShaTureError(f"Can't write {path}: a transparent animation needs the suffix .webp.")
    if suffix == ".gif" and fps > _MAX_GIF_FPS:
        raise ShaTureError(f"Can't write {path}: GIF is limited to {_MAX_GIF_FPS} frames a second.")


def write_video(frames: Iterable[Image.Image], frame_count: int, fps: int, path: PathLike) -> None:
    """Write `frame_count` RGB or RGBA `frames` of one size atomically, marked as AI-edited."""
    remaining = iter(frames)
    first = next(remaining)
    check_video_format(path, fps, is_transparent=first.mode == "RGBA")
    with atomic_write(path) as temporary_path:
        match Path(path).suffix.lower():
            case ".mp4":
                _write_mp4(first, remaining, fps, temporary_path)
            case ".gif":
                _write_gif(first, remaining, fps, temporary_path)
            case _:
                durations = np.diff(np.round(np.arange(frame_count + 1) * 1000 / fps)).astype(int).tolist()
                sequence = _FrameSequence(first, remaining, frame_count)
                options = {"save_all": True, "duration": durations, "quality": 90, "kmin": 0, "kmax": 0}
                temporary_path.write_bytes(encode_image(sequence, "WEBP", edited=True, **options))


def _write_mp4(first: Image.Image, remaining: Iterator[Image.Image], fps: int, path: Path) -> None:
    """Write H.264 in 4:2:0, which needs even sides: an odd side loses its last pixel."""
    import av

    width, height = first.width // 2 * 2, first.height // 2 * 2
    with av.open(str(path.absolute()), "w", "mp4", container_options={"movflags": "+faststart"}) as container:
        container.metadata["comment"] = AI_EDITED_COMMENT
        stream = container.add_stream("libx264", fps, {"crf": "18"})
        codec = stream.cctx
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        for image in chain([first], remaining):
            frame = av.VideoFrame.from_image(image.crop((0, 0, width, height)))
            container.mux(
                stream.encode(frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"))
            )
        container.mux(stream.encode())
    with path.open("ab") as file:
        file.write((24 + len(AI_EDITED_XMP)).to_bytes(4) + b"uuid" + _XMP_BOX_UUID + AI_EDITED_XMP)


def _write_gif(first: Image.Image, remaining: Iterator[Image.Image], fps: int, path: Path) -> None:
    """All frames share the first one's palette and are not dithered, so that unchanged pixels do not flicker."""
    palette, previous = first.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=4), None
    header, _ = GifImagePlugin.getheader(palette.copy(), info={"loop": 0, "comment": AI_EDITED_COMMENT})
    with path.open("wb") as file:
        file.writelines(header)
        for index, image in enumerate(chain([first], remaining)):
            box = (
                (ImageChops.difference(image, previous).getbbox() or (0, 0, 1, 1)) if previous else (0, 0, *image.size)
            )
            duration = 10 * (round((index + 1) * 100 / fps) - round(index * 100 / fps))
            changed, previous = image.crop(box).quantize(palette=palette, dither=Image.Dither.NONE), image
            file.writelines(GifImagePlugin.getdata(changed, box[:2], duration=duration, disposal=1))
        file.write(b";")


class _FrameSequence(Image.Image):
    """A multi-frame image that takes its frames from an iterator. Pillow would store all `append_images` in a list."""

    def __init__(self, first: Image.Image, remaining: Iterator[Image.Image], frame_count: int) -> None:
        super().__init__()
        self.im, self._mode, self._size = first.im, first.mode, first.size
        self.n_frames, self._remaining = frame_count, remaining

    @override
    def seek(self, frame: int) -> None:
        if frame > 0:
            self.im = next(self._remaining).im
