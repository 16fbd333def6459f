import contextlib
import errno
import io
import struct
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps

from shature import ShaTureError
from shature.io import images
from shature.io.images import load_photo, save_image

GRADIENT = Image.merge("RGB", [Image.linear_gradient("L").rotate(angle) for angle in (0, 90, 180)]).resize((96, 128))


def compute_error(path, expected=GRADIENT):
    """Return the mean absolute difference, in 8-bit levels, between the decoded file and `expected`."""
    return np.abs(load_photo(path).pixels.astype(int) - np.asarray(expected.convert("RGB"))).mean()


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP"])
def test_the_format_is_detected_from_the_content(tmp_path, file_format):
    GRADIENT.save(tmp_path / "写真.JPG", file_format, quality=95) if file_format != "TIFF" else GRADIENT.save(
        tmp_path / "写真.JPG", file_format
    )
    assert compute_error(tmp_path / "写真.JPG") < 3


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_rotation_gives_the_upright_photo_and_its_size(tmp_path, file_format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    GRADIENT.rotate(90, expand=True).save(tmp_path / "a", file_format, exif=exif)
    assert load_photo(tmp_path / "a").size == GRADIENT.size
    assert compute_error(tmp_path / "a") < 3


def test_other_color_modes_decode_to_the_same_pixels(tmp_path):
    gray = ImageOps.grayscale(GRADIENT)
    Image.fromarray(np.asarray(gray).astype(np.uint16) * 257).save(tmp_path / "deep.png")
    GRADIENT.convert("CMYK").save(tmp_path / "print.jpg", quality=95)
    GRADIENT.quantize().save(tmp_path / "palette.gif")
    GRADIENT.save(
        tmp_path / "profile.png", icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    )
    assert compute_error(tmp_path / "deep.png", gray) == 0
    assert compute_error(tmp_path / "palette.gif", GRADIENT.quantize()) == 0
    assert max(compute_error(tmp_path / name) for name in ("print.jpg", "profile.png")) < 2


def test_transparency_is_composited_on_white():
    assert (load_photo(Image.new("RGBA", (32, 32), (9, 9, 9, 0))).pixels == 255).all()


def test_a_large_photo_is_reduced_but_keeps_its_size(tmp_path):
    GRADIENT.resize((3072, 4096)).save(tmp_path / "a.jpg")
    photo = load_photo(tmp_path / "a.jpg")
    assert (photo.size, photo.frame) == ((3072, 4096), (1536, 2048))


@pytest.mark.parametrize(("kept_fraction", "cause"), [(0, "empty"), (0.6, "truncated")])
def test_the_error_for_a_truncated_file_names_it_and_the_cause(tmp_path, kept_fraction, cause):
    GRADIENT.save(path := tmp_path / "broken.jpg")
    path.write_bytes(path.read_bytes()[: int(kept_fraction * path.stat().st_size)])
    with pytest.raises(ShaTureError, match=f"broken.jpg.*{cause}"):
        load_photo(path)


def test_too_many_pixels_are_refused(monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 10_000)
    with pytest.raises(ShaTureError, match="megapixels"):
        load_photo(GRADIENT)


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp"])
def test_saved_images_are_marked_as_edited(tmp_path, suffix):
    save_image(GRADIENT, path := tmp_path / f"a.{suffix}")
    assert Image.open(path).getexif()[ExifTags.Base.ImageDescription] == "AI-edited picture"
    assert b"compositeWithTrainedAlgorithmicMedia" in path.read_bytes()
    assert [file.name for file in tmp_path.iterdir()] == [path.name]


def test_display_p3_is_converted_to_srgb(tmp_path):
    """The sRGB profile, with P3's primaries written over its own."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.292, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(65536 * value) for value in xyz))
    Image.new("RGB", (32, 32), (234, 51, 35)).save(tmp_path / "a.png", icc_profile=bytes(profile))  # sRGB's pure red
    assert compute_error(tmp_path / "a.png", Image.new("RGB", (32, 32), "red")) < 2


def test_a_full_disk_leaves_the_old_file_and_no_temporary_file(tmp_path, monkeypatch):
    def write_until_full(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "a.png").write_text("old")
    monkeypatch.setattr(type(path), "write_bytes", write_until_full)
    with pytest.raises(ShaTureError, match=r"a\.png \(No space"):
        save_image(GRADIENT, path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.png", "old")]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_wide_transparent_photo_is_reduced_in_strips_without_seams(tmp_path, monkeypatch, orientation):
    monkeypatch.setattr(images, "MAX_SIDE", 128)
    monkeypatch.setattr(images, "_STRIP_HEIGHT", 16)
    image, exif = GRADIENT.resize((601, 803)).convert("RGBA"), Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    image.save(path := tmp_path / "a.png", exif=exif, compress_level=1)
    upright = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    photo = load_photo(path)
    assert photo.size == upright.size
    assert np.abs(photo.pixels.astype(int) - upright.resize(photo.frame)).max() <= 6


@pytest.mark.parametrize(
    ("file_format", "options", "key"), [("WEBP", {}, "WEBP"), ("JPEG", {"progressive": True}, "progressive JPEG")]
)
def test_a_format_that_needs_more_memory_has_a_lower_limit(tmp_path, monkeypatch, file_format, options, key):
    monkeypatch.setitem(images._PIXEL_LIMITS, key, 10_000)
    GRADIENT.save(tmp_path / "a", file_format, **options)
    GRADIENT.save(tmp_path / "baseline.jpg")
    assert load_photo(tmp_path / "baseline.jpg").size == GRADIENT.size
    with pytest.raises(ShaTureError, match=r"exceeds 0\.01 megapixels"):
        load_photo(tmp_path / "a")


@pytest.mark.parametrize(("primaries", "expected"), [(12, (255, 0, 0)), (1, (234, 51, 35))])
def test_heic_nclx_primaries_are_converted_to_srgb(tmp_path, primaries, expected):
    tags = {"color_primaries": primaries, "transfer_characteristics": 13, "matrix_coefficients": 0}
    Image.new("RGB", (64, 64), (234, 51, 35)).save(tmp_path / "a.heic", quality=-1, chroma=444, **tags)
    assert compute_error(tmp_path / "a.heic", Image.new("RGB", (64, 64), expected)) < 2


def test_a_truncated_icc_profile_is_reported(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    GRADIENT.save(tmp_path / "a.jpg", icc_profile=profile[:100])
    with pytest.raises(ShaTureError, match=r"a\.jpg has a corrupt ICC"):
        load_photo(tmp_path / "a.jpg")


@pytest.mark.parametrize("source", [["a.jpg"], np.zeros((18, 2)), None, 3])
def test_an_unsupported_type_is_named(source):
    with pytest.raises(ShaTureError, match=f"type {type(source).__name__} as the pose image"):
        load_photo(source, role="pose")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "TIFF", "GIF"])
@given(st.dictionaries(st.integers(0, 199), st.integers(0, 255), min_size=1, max_size=3))
def test_a_corrupt_header_raises_no_other_error(file_format, changes):
    GRADIENT.save(buffer := io.BytesIO(), file_format)
    content = bytearray(buffer.getvalue())
    for offset, value in changes.items():
        content[offset] = value
    with mock.patch.object(images, "MAX_PIXELS", 10**6), contextlib.suppress(ShaTureError):
        assert load_photo(io.BytesIO(content)).pixels.shape[2] == 3
