"""Backgrounds, masks, expanded frames and full-size results."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from shature import Joint, Label, ShaTureError
from shature.io.images import PaddedPhoto, decode_at_size, load_photo
from shature.pipeline.full_size import compute_result_size
from shature.structures.photo import Photo
from tests.conftest import get_example_path

OPTIONS = {"height": 256, "quality": "fast"}


def get_pixel(image, point):
    return np.asarray(image)[round(point[1]), round(point[0])]


@pytest.mark.parametrize("quality", ["fast", "best"])
def test_a_cut_out_has_the_mask_as_alpha_and_none_of_the_background(pipe, man, quality):
    result = pipe.transfer(man, "wave", background="transparent", height=256, quality=quality)
    pixels, mask = np.asarray(result.image), np.asarray(result.mask)
    assert (result.image.mode, result.mask.mode) == ("RGBA", "L")
    assert np.array_equal(pixels[..., 3], mask)
    assert not pixels[mask == 0].any()
    assert get_pixel(mask, result.pose.points[[Joint.R_ELBOW, Joint.R_WRIST]].mean(0)) > 250
    assert get_pixel(mask, man.skeleton.points[Joint.R_WRIST] / 4) == 0
    assert ((mask > 0) & (mask < 255)).any()


def test_a_cut_out_is_not_saved_as_jpeg(pipe, man, tmp_path):
    with pytest.raises(ShaTureError, match="no transparency"):
        pipe.transfer(man, background="transparent", **OPTIONS).save(tmp_path / "a.jpg")


@pytest.mark.parametrize("color", ["#336699", "#369", (51, 102, 153)])
def test_a_color_fills_everything_outside_the_mask(pipe, man, color):
    result = pipe.transfer(man, background=color, **OPTIONS)
    assert (np.asarray(result.image)[np.asarray(result.mask) == 0].astype(int) - (51, 102, 153)).std() < 0.1
    assert result.image.getpixel((0, 0)) == (51, 102, 153)


def test_a_background_photo_is_cropped_and_not_stretched(pipe, man):
    background = Image.new("RGB", (900, 300), "red")
    background.paste("lime", (340, 0, 450, 300))
    background.paste("blue", (450, 0, 560, 300))
    image = pipe.transfer(man, background=background, **OPTIONS).image
    assert (image.getpixel((0, 0)), image.getpixel((175, 0))) == ((0, 255, 0), (0, 0, 255))


@pytest.mark.parametrize(
    ("background", "expected"),
    [("blurred", "no background"), ("#33669980", "opaque"), ((0, 0, 256), "opaque"), ("a.jpg", "Can't read")],
)
def test_an_invalid_background_is_refused(pipe, man, background, expected):
    with pytest.raises(ShaTureError, match=expected):
        pipe.transfer(man, background=background)


def test_an_expanded_frame_holds_a_t_pose_at_the_photos_scale(pipe, man):
    result = pipe.transfer(man, "t-pose", frame="expand", quality="fast")
    left, top = (result.pose.points[Joint.NECK] - man.skeleton.points[Joint.NECK]).round().astype(int)
    assert (top, result.image.height) == (0, 1024)
    assert 0 < left < result.image.width - 704
    assert np.array_equal(np.asarray(result.image)[800:, left : left + 704], man.photo.pixels[800:])
    assert not np.asarray(result.mask)[:, [0, -1]].any()
    assert pipe.transfer(man, frame="expand", **OPTIONS).image.size == (176, 256)


def test_a_padded_photo_is_decoded_with_the_original_inside():
    pixels = np.random.default_rng(0).integers(0, 256, (64, 4096, 3), np.uint8)
    inner = load_photo(Image.fromarray(pixels))
    padded = PaddedPhoto(np.pad(inner.pixels, ((5, 0), (10, 0), (0, 0))), (4116, 74), "a", inner, (20, 10))
    assert np.array_equal(decode_at_size(padded, padded.size)[10:, 20:], pixels)


def test_a_large_photo_keeps_its_size_and_its_unchanged_pixels(pipe, tmp_path):
    """The file is stored rotated, and is deleted after the analysis."""
    pixels = np.array(Image.open(get_example_path("sunset-tee")).resize((1496, 2176)))
    pixels[::2, ::2] ^= 8  # detail that downscaling removes
    exif, path = Image.Exif(), tmp_path / "large.png"
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(pixels)).save(path, exif=exif, compress_level=0)
    person = pipe.analyse(path)
    path.unlink()

    result = pipe.transfer(person, "wave", quality="fast")
    assert result.image.size == result.mask.size == result.pose.size == (1496, 2176)
    is_changed = (np.asarray(result.image) != pixels).any(2)
    assert not is_changed[person.labels == Label.SHOES].any()
    assert not is_changed[:, -200:].any()
    forearm = result.pose.points[[Joint.R_ELBOW, Joint.R_WRIST]].mean(0)
    assert get_pixel(result.mask, forearm) > 250
    assert np.abs(get_pixel(result.image, forearm).astype(int) - get_pixel(pixels, forearm)).max() > 30


def test_the_result_is_limited_to_50_megapixels():
    pixels = load_photo(get_example_path("sunset-tee")).pixels
    assert compute_result_size(Photo(pixels, (8192, 6144), "a"), None) == (8192, 6144)
    assert compute_result_size(Photo(pixels, (16000, 12000), "a"), None) == (8197, 6148)
    with pytest.raises(ShaTureError, match="from 16 to 3000"):
        compute_result_size(Photo(pixels, (4000, 3000), "a"), 3001)
