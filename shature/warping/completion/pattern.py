"""Synthesis of cloth over a hole: a periodic pattern is copied from where it repeats, and plain cloth gets folds.

`color` and `source_uv` are the maps of a `PartTexture`. `known` and `hole` are (h, w) bool masks, and `smooth` is an
(h, w, 3) float32 interpolation of the known colors.
"""

from functools import cache

import cv2
import numpy as np

# In gray levels.
_MIN_CONTRAST = 7.0  # the mean absolute deviation from the local mean, for cloth with a pattern
_MIN_PATTERN_SCORE = 15  # that contrast plus twice the chromatic deviation
_COLOR_TOLERANCE = 26.0  # between a copy's local mean and `smooth`

_MAX_COPY_COUNT = 7  # shifts that fill one hole
_SWATCH_RADIUS_RANGE = 3, 7  # pixels
_MAX_GRAIN, _MAX_FOLDS = 0.02, 0.05  # amplitudes, as fractions of the brightness


def continue_pattern(
    color: np.ndarray, source_uv: np.ndarray, known: np.ndarray, hole: np.ndarray, smooth: np.ndarray
) -> np.ndarray:
    """Fill `hole` in place with shifted copies of the `known` pattern. Return the mask of the pixels filled."""
    weight, filled = known.astype(np.float32), np.zeros_like(hole)
    coverage = cv2.blur(weight, (11, 11)) + 1e-4

    def compute_mean(array: np.ndarray) -> np.ndarray:
        return cv2.divide(cv2.blur(array, (11, 11)), cv2.merge([coverage] * 3) if array.ndim == 3 else coverage)

    # The channel that varies most is used, since a pattern such as red on black has little contrast in gray.
    edges = cv2.mean(cv2.convertScaleAbs(cv2.Laplacian(color, cv2.CV_16S)), known.view(np.uint8))
    channel = color[..., int(np.argmax(edges[:3]))] * weight
    detail = (channel - compute_mean(channel)) * weight
    contrast = compute_mean(np.abs(detail))
    context = known & (cv2.blur(hole.astype(np.float32), (25, 25)) > 0.05)
    if context.sum() < 40 or (typical_contrast := np.percentile(contrast[context], 30)) < _MIN_CONTRAST:
        return filled
    mean = compute_mean(color[..., :3] * weight[..., None])
    if not is_pattern(typical_contrast, (color[..., :3] - mean)[context]):
        return filled
    source = known & (contrast > 0.5 * typical_contrast) & (contrast < 2.5 * typical_contrast)  # no panel or zipper
    detail, smooth = np.clip(detail / typical_contrast, -2, 2) * source, cv2.blur(smooth, (11, 11))

    # Each shift is scored by the autocorrelation, which the FFT gives for all shifts at once.
    (height, width), shape = hole.shape, [cv2.getOptimalDFTSize(n + n // 2 + 1) for n in hole.shape]
    source_spectrum = _compute_spectrum(source, shape)
    autocorrelation = _correlate(_compute_spectrum(detail, shape), detail * context)
    autocorrelation /= _correlate(source_spectrum, context) + 60
    dy, dx = (np.fft.fftfreq(n, 1 / n).astype(int) for n in shape)
    scores = np.exp(4 * np.clip(autocorrelation, -1, 1) - np.abs(dy)[:, None] / 40)  # a garment varies vertically
    scores *= (np.abs(dy) <= height // 2)[:, None] & (np.abs(dx) <= width // 2)
    min_area = 12 + 0.06 * hole.sum()
    for _ in range(_MAX_COPY_COUNT):
        rows, columns = np.nonzero(hole & ~filled)
        if len(rows) < min_area:
            break
        best = np.unravel_index((scores * _correlate(source_spectrum, hole & ~filled)).argmax(), shape)
        scores[np.ix_(np.abs(dy - dy[best[0]]) < 4, np.abs(dx - dx[best[1]]) < 4)] = 0
        y, x = rows + dy[best[0]], columns + dx[best[1]]
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        rows, columns, y, x = rows[inside], columns[inside], y[inside], x[inside]
        valid = source[y, x] & (np.abs(mean[y, x] - smooth[rows, columns]).max(1) < _COLOR_TOLERANCE + typical_contrast)
        target, origin = (rows[valid], columns[valid]), (y[valid], x[valid])
        color[*target, :3], source_uv[target], filled[target] = color[*origin, :3], source_uv[origin], True
    return filled


def _compute_spectrum(array: np.ndarray, shape: list[int]) -> np.ndarray:
    """Return the packed DFT of `array`, zero-padded to `shape`."""
    padded = np.zeros(shape, np.float32)
    padded[: array.shape[0], : array.shape[1]] = array
    return cv2.dft(padded, nonzeroRows=array.shape[0])


def _correlate(spectrum: np.ndarray, array: np.ndarray) -> np.ndarray:
    """Return the circular cross-correlation of the signal of `spectrum` with `array`, at every shift."""
    product = cv2.mulSpectrums(spectrum, _compute_spectrum(array, list(spectrum.shape)), 0, conjB=True)
    return cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)


def is_pattern(contrast: float, deviations: np.ndarray) -> bool:
    """Return whether cloth has a pattern and not just folds, whose (N, 3) `deviations` from the mean are achromatic."""
    return bool(contrast + 2 * np.abs(deviations - deviations.mean(1, keepdims=True)).mean() > _MIN_PATTERN_SCORE)


def compute_clearance(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's Chebyshev distance to the outside of `mask` or of the image, as (h, w) float32."""
    return cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]


def tile_grain(color: np.ndarray, source_uv: np.ndarray, known: np.ndarray, hole: np.ndarray) -> None:
    """Point `source_uv` in `hole` at the grain of a plain swatch, in place: `color` is too coarse to hold a knit."""
    clearance = compute_clearance(known & (source_uv[..., 2] == 1)) - 1
    if (radius := int(min(clearance.max(), _SWATCH_RADIUS_RANGE[1]))) < _SWATCH_RADIUS_RANGE[0]:
        return
    gray, candidates = cv2.cvtColor(color, cv2.COLOR_RGBA2GRAY).astype(np.float32), clearance >= radius
    blurred = cv2.blur(gray, (3, 3))
    grain_energy, fold_energy = (
        cv2.blur(band**2, (2 * radius + 1,) * 2)[candidates]
        for band in (gray - blurred, blurred - cv2.blur(gray, (9, 9)))
    )
    best = np.argsort(fold_energy)[len(fold_energy) // 10]
    max_energy = (2.5 * np.median(np.abs(gray - blurred)[known])) ** 2
    if fold_energy[best] > max(min(grain_energy[best], max_energy), 6) or grain_energy[best] > max(max_energy, 4):
        return  # a fold or a zipper would repeat
    center, (rows, columns) = np.argwhere(candidates)[best], np.nonzero(hole)
    y, x = (
        middle - radius + np.abs(indices % (4 * radius) - 2 * radius)
        for middle, indices in zip(center, (rows, columns), strict=True)
    )
    source_uv[rows, columns] = source_uv[y, x] * (1, 1, -1)


def add_folds(color: np.ndarray, known: np.ndarray, smooth: np.ndarray) -> np.ndarray:
    """Return `smooth` with synthetic grain and folds, of the amplitudes that the `known` cloth has."""
    gray, weight = cv2.cvtColor(color, cv2.COLOR_RGBA2GRAY).astype(np.float32), known.astype(np.float32)
    fine, coarse = (cv2.blur(gray * weight, (n, n))[known] / cv2.blur(weight, (n, n))[known] for n in (3, 15))
    amplitudes = [
        min(np.median(np.abs(signal - mean) / (mean + 20)), limit)
        for signal, mean, limit in ((gray[known], fine, _MAX_GRAIN), (fine, coarse, _MAX_FOLDS))
    ]
    height, width = known.shape
    noise = cv2.copyMakeBorder(_make_cloth_noise(), 0, height, 0, width, cv2.BORDER_REFLECT)[:height, :width]
    shading = 1.5 * (noise @ np.array(amplitudes, np.float32))
    return np.clip(smooth + (smooth + 20) * shading[..., None], 0, 255)


@cache
def _make_cloth_noise() -> np.ndarray:
    """Return a read-only (128, 128, 2) constant of unit variance: grain, and the shading of nearly vertical folds."""
    grain, *noises = np.random.default_rng(0).standard_normal((3, 128, 128), np.float32)
    folds = np.zeros_like(grain)
    for noise, shear in zip(noises, (-0.3, 0.25), strict=True):
        waves, matrix = cv2.GaussianBlur(noise, (0, 0), sigmaX=5, sigmaY=16), np.array([[1, shear, 0], [0, 1, 0]])
        waves = cv2.warpAffine(waves / waves.std(), matrix, (128, 128), borderMode=cv2.BORDER_REFLECT)
        folds += cv2.Sobel(np.exp(-3 * waves**2), -1, 1, 0) + 0.6 * waves  # a ridge has a lit side and a dark one
    result = np.dstack([grain, (folds - folds.mean()) / folds.std()])
    result.flags.writeable = False
    return result
