"""The value that `Pipeline.transfer` returns."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from shature.imageops.resampling import resize_image
from shature.io.files import PathLike
from shature.io.images import PaddedPhoto, save_image
from shature.pipeline.backgrounds import BackgroundSpec
from shature.pipeline.decoding import RenderedImage
from shature.pipeline.full_size import upsample_result
from shature.structures.photo import Photo
from shature.structures.pose import Pose
from shature.structures.skeleton import estimate_torso_length
from shature.structures.viewport import Viewport


@dataclass(frozen=True, eq=False)
class Result:
    image: Image.Image  # RGB, or RGBA on a transparent background
    pose: Pose  # the skeleton that was drawn, in the pixels of `image`
    mask: Image.Image | None = None  # the person's soft matte: mode L, the size of `image`. `transfer` always sets it.
    photo_box: tuple[int, int, int, int] | None = None  # (left, top, right, bottom) of the photo in `image`

    def save(self, path: PathLike) -> None:
        """Write a PNG, JPEG or WebP file, marked as AI-edited and without the photo's metadata."""
        save_image(self.image, path)


def make_result(
    rendered: RenderedImage, target: Pose, photo: Photo, background: BackgroundSpec, size: tuple[int, int]
) -> Result:
    """Return `rendered`, which has either `size` or the size of `photo.pixels`, as a result of `size`."""
    torso_length = estimate_torso_length(target) * len(rendered.image) / photo.frame[1]
    pixels = rendered.make_cut_out(torso_length) if background.is_transparent else rendered.image
    if pixels.shape[1::-1] != size:
        pixels = upsample_result(pixels, rendered.matte, photo, background, size)
    mask = resize_image(cv2.convertScaleAbs(rendered.matte, alpha=255), size)
    if background.is_transparent:  # invisible pixels are black, so that the file holds nothing of the old background
        pixels = np.dstack([cv2.copyTo(pixels, mask), mask])
    pose = Viewport.from_frame(photo.frame, size).transform_pose(target)
    return Result(Image.fromarray(pixels), pose, Image.fromarray(mask), _locate_photo(photo, size))


def _locate_photo(photo: Photo, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Return the box of the unpadded photo in a result of `size`."""
    if not isinstance(photo, PaddedPhoto):
        return 0, 0, *size
    box = np.array([photo.corner, np.add(photo.corner, photo.inner.size)]) * size / photo.size
    left, top, right, bottom = box.round().astype(int).ravel().tolist()
    return left, top, right, bottom
