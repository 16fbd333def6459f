"""Decoding and encoding of images. No other module does either."""

import io
import math
import os
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError
from PIL.PngImagePlugin import PngInfo

from shature.errors import ShaTureError
from shature.imageops.resampling import fit_size, resize_image
from shature.io.color_profiles import convert_to_srgb
from shature.io.files import PathLike, atomic_write
from shature.structures.photo import Photo

MAX_PIXELS = 250_000_000
MAX_SIDE = 2048  # pixels; larger photos are downscaled to this size when they are decoded
MIN_SIDE = 16  # pixels
SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif", ".avif", ".bmp", ".tif", ".tiff", ".gif")

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Pillow's default is below the resolution of current phones
warnings.simplefilter("error", Image.DecompressionBombWarning)

_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "BMP", "TIFF", "GIF")
# These decoders hold several copies of the image. The others take about 5 bytes per pixel.
_PIXEL_LIMITS = {
    "progressive JPEG": 200_000_000,
    "HEIF": 200_000_000,
    "TIFF": 150_000_000,
    "AVIF": 150_000_000,
    "WEBP": 150_000_000,
}
_MAX_RETAINED_BYTES = 200_000_000  # a larger file is read again, instead of being kept in memory
_WRITTEN_FORMATS = {".png": "PNG", ".webp": "WEBP"} | dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), "JPEG")
_MAX_WRITTEN_SIDES = {"PNG": 2**31 - 1, "JPEG": 65_500, "WEBP": 16_383}  # pixels
_STRIP_HEIGHT = 256  # rows, after reduction
AI_EDITED_COMMENT = "AI-edited picture"
AI_EDITED_XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/" Iptc4xmpExt:DigitalSourceType='
    b'"http://cv.iptc.org/newscodes/digitalsourcetype/compositeWithTrainedAlgorithmicMedia"/></rdf:RDF></x:xmpmeta>'
)

ImageSource = PathLike | io.BytesIO | Image.Image


@dataclass(frozen=True, eq=False)
class DownscaledPhoto(Photo):
    """A photo above `MAX_SIDE`, which `decode_at_size` can decode again at full size."""

    original: bytes | Path | Image.Image


@dataclass(frozen=True, eq=False)
class PaddedPhoto(Photo):
    """A photo with synthesized borders around `inner`."""

    inner: Photo
    corner: tuple[int, int]  # (x, y) of the first pixel of `inner`, in the pixels of `size`


def load_photo(source: ImageSource, name: str | None = None, role: str = "given") -> Photo:
    """Decode a file or a PIL image, apply its EXIF orientation, composite it on white and convert it to sRGB.

    Error messages use `name`, or else the path, or else `role`.
    """
    if isinstance(source, str | os.PathLike):
        name = name or str(source)
    else:
        name = name or str(getattr(source, "filename", "") or f"the {role} image")
        if not (isinstance(source, Image.Image) or hasattr(source, "read")):
            raise ShaTureError(
                f"Can't use a value of type {type(source).__name__} as {name}: pass a path or a PIL image."
            )
    photo = _open_photo(source, name, MAX_SIDE)
    if photo.frame == photo.size:
        return photo
    return DownscaledPhoto(photo.pixels, photo.size, name, _retain_original(source))


def _retain_original(source: ImageSource) -> bytes | Path | Image.Image:
    """Return a copy of `source`, so that the caller may modify, close or delete it."""
    if isinstance(source, Image.Image):
        return source.copy()
    if isinstance(source, str | os.PathLike):
        path = Path(source).absolute()
        return path.read_bytes() if path.stat().st_size <= _MAX_RETAINED_BYTES else path
    source.seek(0)
    return source.read()


def decode_at_size(photo: Photo, size: tuple[int, int]) -> np.ndarray:
    """Return the (h, w, 3) uint8 pixels of `photo` at `size`, from its original if `photo.pixels` is too small."""
    if isinstance(photo, PaddedPhoto) and size != photo.frame:
        box = np.array([photo.corner, np.add(photo.corner, photo.inner.size)]) * size / photo.size
        (left, top), (right, bottom) = box.round().astype(int).tolist()
        pixels = resize_image(photo.pixels, size)
        pixels[top:bottom, left:right] = decode_at_size(photo.inner, (right - left, bottom - top))
        return pixels
    if isinstance(photo, DownscaledPhoto) and max(size) > max(photo.frame):
        source = io.BytesIO(photo.original) if isinstance(photo.original, bytes) else photo.original
        photo = _open_photo(source, photo.name, max(size))
    return resize_image(photo.pixels, size)


def is_animated(path: PathLike) -> bool:
    """Return whether `path` is a GIF, WebP or PNG file with more than one frame."""
    try:
        with Image.open(path, formats=("GIF", "WEBP", "PNG")) as image:
            return bool(getattr(image, "is_animated", False))
    except Exception:  # `load_photo` reports the cause
        return False


def _open_photo(source: ImageSource, name: str, max_side: int) -> Photo:
    try:
        if isinstance(source, Image.Image):
            _check_size(source.size, MAX_PIXELS, name)
            return _decode_photo(source, source.size, name, max_side)
        with Image.open(source, formats=_FORMATS) as image:
            size = image.size
            _check_size(size, _get_pixel_limit(image), name)
            image.draft(None, fit_size(size, max_side))
            return _decode_photo(image, size, name, max_side)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise ShaTureError(f"Can't read {name} ({error.strerror}): check the path.") from error
    except UnidentifiedImageError as error:
        raise ShaTureError(f"{name} is empty or not an image: use a JPEG, PNG, WebP, HEIC or AVIF photo.") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise _make_size_error(name, MAX_PIXELS) from error
    except ImageCms.PyCMSError as error:
        raise ShaTureError(f"{name} has a corrupt ICC color profile: export it again as sRGB.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise ShaTureError(f"{name} is corrupt or truncated: save or copy it again.") from error


def _get_pixel_limit(image: Image.Image) -> int:
    """Return the largest pixel count at which the opened file's format is decoded within 2 GB."""
    key = "progressive JPEG" if image.info.get("progressive") else image.format or ""
    return _PIXEL_LIMITS.get(key, MAX_PIXELS)


def _make_size_error(name: str, max_pixels: int) -> ShaTureError:
    return ShaTureError(
        f"{name} exceeds {max_pixels / 10**6:g} megapixels, the limit of its format: save a smaller copy."
    )


def _check_size(size: tuple[int, int], max_pixels: int, name: str) -> None:
    if size[0] * size[1] > max_pixels:
        raise _make_size_error(name, max_pixels)
    if min(size) < MIN_SIDE or min(fit_size(size, MAX_SIDE)) < MIN_SIDE:
        raise ShaTureError(f"{name} is {size[0]}×{size[1]} pixels, too small or narrow to show a person: use another.")


def _decode_photo(image: Image.Image, size: tuple[int, int], name: str, max_side: int) -> Photo:
    """`size` is the stored (width, height), which exceeds `image.size` after `draft`."""
    image.load()
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)  # loading a TIFF applies and removes this tag
    resized = _resize_opaque(image, fit_size(size, max_side))
    resized.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(resized, in_place=True)
    return Photo(convert_to_srgb(resized, image.info), size[::-1] if orientation in (5, 6, 7, 8) else size, name)


def _resize_opaque(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Return `image` at `size`, in mode RGB or CMYK, without metadata.

    It is converted and box-reduced in strips, because each full-size copy of a large image takes a gigabyte.
    """
    factor = max(1, image.width // (2 * size[0]))
    reduced_size = math.ceil(image.width / factor), math.ceil(image.height / factor)
    reduced = Image.new("CMYK" if image.mode == "CMYK" else "RGB", reduced_size)
    for top in range(0, image.height, _STRIP_HEIGHT * factor):
        strip = image.crop((0, top, image.width, min(top + _STRIP_HEIGHT * factor, image.height)))
        if strip.mode.startswith("I"):  # 16-bit grayscale, which `convert` would clip
            strip = Image.fromarray((np.asarray(strip) >> 8).astype(np.uint8))
        if strip.has_transparency_data:
            strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip.convert("RGBA"))
        reduced.paste(strip.convert(reduced.mode).reduce(factor), (0, top // factor))
    return reduced.resize(size, Image.Resampling.BICUBIC, (0, 0, image.width / factor, image.height / factor))


def encode_image(image: Image.Image, file_format: str, *, edited: bool = True, **options: object) -> bytes:
    """Return a file's bytes in Pillow's `file_format`. `edited` marks it as AI-edited in EXIF, XMP or a comment."""
    options = {"quality": 95, "compress_level": 1, "method": 1} | options
    if edited:
        exif = Image.Exif()
        exif[ExifTags.Base.Software], exif[ExifTags.Base.ImageDescription] = "ShaTure", AI_EDITED_COMMENT
        chunks = PngInfo()
        chunks.add_itxt("XML:com.adobe.xmp", AI_EDITED_XMP.decode())
        options |= {"exif": exif, "xmp": AI_EDITED_XMP, "pnginfo": chunks, "comment": AI_EDITED_COMMENT}
    content = io.BytesIO()
    image.save(content, file_format, **options)
    return content.getvalue()


def get_image_format(path: PathLike) -> str:
    """Return "PNG", "JPEG" or "WEBP" for the suffix of the output `path`, or raise `ShaTureError`."""
    file_format = _WRITTEN_FORMATS.get(Path(path).suffix.lower())
    if file_format is None:
        raise ShaTureError(f"Can't write {path}: use the suffix .png, .jpg or .webp.")
    return file_format


def save_image(image: Image.Image, path: PathLike, *, edited: bool = True) -> None:
    """Write `image` atomically, as PNG, JPEG or WebP according to the suffix of `path`."""
    file_format = get_image_format(path)
    if file_format == "JPEG" and image.mode == "RGBA":
        raise ShaTureError(f"Can't write {path}: JPEG has no transparency, so use the suffix .png or .webp.")
    if max(image.size) > _MAX_WRITTEN_SIDES[file_format]:
        raise ShaTureError(
            f"Can't write {path}: {file_format} allows {_MAX_WRITTEN_SIDES[file_format]} pixels a side, so use .png."
        )
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(encode_image(image, file_format, edited=edited))
