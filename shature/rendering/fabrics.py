"""Procedural cloth: weaves, prints, and the details sewn onto a panel.

A texture covers PANEL_WIDTH by PANEL_HEIGHT. Coordinates are (u, v) in metres, from the centre line and the top.
"""

import cv2
import numpy as np

from shature.rendering.looks import Emblem, Fabric, parse_srgb
from shature.rendering.mesh import MeshPrimitive, SurfaceMesh, smoothstep
from shature.structures.labels import Label

PANEL_WIDTH, PANEL_HEIGHT = 0.64, 1.2  # metres
PIXELS_PER_METER = 900
_U = (np.arange(round(PANEL_WIDTH * PIXELS_PER_METER), dtype=np.float32) / PIXELS_PER_METER - PANEL_WIDTH / 2)[None]
_V = (np.arange(round(PANEL_HEIGHT * PIXELS_PER_METER), dtype=np.float32) / PIXELS_PER_METER)[:, None]


def make_panel(mesh: SurfaceMesh, u: np.ndarray, v: np.ndarray, texture: np.ndarray, label: Label) -> MeshPrimitive:
    """Return `mesh` as a primitive that samples `texture` at the (V,) coordinates `u` and `v`."""
    return MeshPrimitive(mesh.with_attributes(uv=np.c_[u / PANEL_WIDTH + 0.5, v / PANEL_HEIGHT]), label, texture)


def make_fabric_texture(fabric: Fabric, rng: np.random.Generator) -> np.ndarray:
    """Return an (H, W, 3) uint8 texture of `fabric`."""
    base_color, first, second = (parse_srgb(color) for color in (fabric.colors * 3)[:3])
    cloth = np.tile(base_color, (_V.size, _U.size, 1))
    for color, coverage in _make_pattern_layers(fabric, _U / fabric.repeat, _V / fabric.repeat, first, second):
        cloth += (color - cloth) * coverage[..., None].astype(np.float32)
    grain = rng.standard_normal(cloth.shape[:2], np.float32)
    if fabric.pattern == "denim":
        cloth += (10 * cv2.blur(grain, (1, 14)) + 5 * grain)[..., None]
    else:
        cloth *= 1 + (0.035 * cv2.blur(grain, (2, 1)))[..., None]
    return cloth.clip(0, 255).astype(np.uint8)


def _make_pattern_layers(
    fabric: Fabric, u: np.ndarray, v: np.ndarray, first: np.ndarray, second: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the pattern's (colour, coverage in 0..1) layers. `u` and `v` are in pattern repeats."""
    pixel = 1 / (fabric.repeat * PIXELS_PER_METER)

    def threshold_smoothly(distance: np.ndarray, limit: float | np.ndarray) -> np.ndarray:
        return smoothstep(distance, limit + pixel, limit - pixel)

    def make_bands(t: np.ndarray, width: float) -> np.ndarray:
        return threshold_smoothly(np.abs(t - np.round(t)), width / 2)

    x, y = (u + np.floor(v) / 2) % 1 - 0.5, v % 1 - 0.5  # in a half-drop grid of motifs
    match fabric.pattern:
        case "stripes":
            return [(first, make_bands(v, 0.4))]
        case "pinstripes":
            return [(first, make_bands(2 * u, 0.3))]
        case "plaid":
            wide = [(first, 0.6 * make_bands(t, 0.46)) for t in (u + 0.5, v)]
            return wide + [(second, 0.5 * make_bands(t, 0.05)) for t in (u + 0.5, v, u + 0.12, v + 0.62)]
        case "dots":
            return [(first, threshold_smoothly(np.hypot(x, y), 0.2))]
        case "flowers":
            radius, angle = np.hypot(x, y), np.arctan2(y, x) + 1.7 * np.floor(u + np.floor(v) / 2) + np.floor(v)
            petals = threshold_smoothly(radius, 0.2 + 0.2 * np.abs(np.cos(2.5 * angle)))
            return [(first, petals), (second, threshold_smoothly(radius, 0.1))]
        case "zigzag":
            wave = v + np.abs(u % 1 - 0.5) * 0.8
            return [(first, make_bands(wave, 0.36)), (second, make_bands(wave + 0.4, 0.18))]
        case "diamonds":
            distance = np.abs(u % 1 - 0.5) + np.abs(v * 0.7 % 1 - 0.5)
            return [(first, threshold_smoothly(distance, 0.5)), (second, threshold_smoothly(distance, 0.2))]
    return []


def draw_emblem(cloth: np.ndarray, emblem: Emblem, v: float) -> np.ndarray:
    """Return `cloth` with a print 19 cm across, centred `v` metres down the panel."""
    x, y = np.broadcast_arrays(_U / 0.095, (_V - v) / 0.095)
    radius, result = np.hypot(x, y), cloth.copy()
    palette = [parse_srgb(color) for color in ("#f6c445", "#f08a33", "#dd4b39", "#1f4e63", "#f4ecd8")]
    if emblem == "sunset":
        layers = [(palette[i], y > -1 + 0.42 * i) for i in range(3)] + [(palette[4], np.hypot(x - 0.3, y + 0.3) < 0.24)]
        layers += [(palette[3], y > np.minimum(np.abs(x + 0.35) - 0.15, np.abs(x - 0.45) + 0.15))]
    elif emblem == "star":
        fold = np.abs((np.arctan2(x, -y) + np.pi / 5) % (2 * np.pi / 5) - np.pi / 5)
        layers = [
            (palette[4], radius < 1),
            (palette[3], radius < 0.9),
            (palette[0], radius * np.sin(fold + 0.33) < 0.27),
        ]
    else:
        layers = [(palette[i], radius < 1 - 0.2 * i) for i in range(5)]
    for color, coverage in layers:
        result[coverage & (radius < 1)] = color
    return result


def draw_placket(cloth: np.ndarray) -> np.ndarray:
    """Return `cloth` with a shirt's button band and chest pocket."""
    pocket = [(0.045, 0.2), (0.12, 0.2), (0.12, 0.28), (0.082, 0.293), (0.045, 0.28), (0.045, 0.2)]
    result = _draw_seams(cloth, [[(u, 0), (u, PANEL_HEIGHT)] for u in (-0.015, 0.015)] + [pocket], None)
    for v in np.arange(0.11, 0.8, 0.082):
        cv2.circle(result, _to_pixels([(0, v)])[0].tolist(), 6, (70, 66, 62), -1, cv2.LINE_AA)
        cv2.circle(result, _to_pixels([(0, v)])[0].tolist(), 5, (232, 226, 214), -1, cv2.LINE_AA)
    return result


def draw_pockets(cloth: np.ndarray, front: bool, denim: bool) -> np.ndarray:
    """Return `cloth` with the seams of a waistband, pockets and, at the `front`, the fly."""
    if front:
        pocket = [(0.085, 0.035), (0.09, 0.065), (0.105, 0.09), (0.135, 0.105), (0.19, 0.11)]
        lines = [[(0, 0), (0, 0.3)], [(0.028, 0.035), (0.028, 0.13), (0.018, 0.15), (0, 0.158)]]
    else:
        pocket = [(0.04, 0.09), (0.14, 0.085), (0.137, 0.18), (0.09, 0.205), (0.045, 0.185), (0.04, 0.09)]
        lines = [[(0, 0), (0, 0.3)]]
    lines += [pocket, [(-u, v) for u, v in pocket], [(-1, 0.035), (1, 0.035)]]
    return _draw_seams(cloth, lines, (176, 140, 92) if denim else None)


def _draw_seams(cloth: np.ndarray, lines: list, thread_color: tuple[int, int, int] | None) -> np.ndarray:
    shade = np.zeros(cloth.shape[:2], np.uint8)
    cv2.polylines(shade, [_to_pixels(line) for line in lines], False, 255, 2, cv2.LINE_AA)
    result = (cloth * (1 - cv2.blur(shade, (2, 2))[..., None] / np.float32(900))).astype(np.uint8)
    if thread_color:
        cv2.polylines(result, [_to_pixels(line) + 3 for line in lines], False, thread_color, 1, cv2.LINE_AA)
    return result


def _to_pixels(points: list) -> np.ndarray:
    return np.round(np.add(points, (PANEL_WIDTH / 2, 0)) * PIXELS_PER_METER).astype(np.int32)
