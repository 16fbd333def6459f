"""A photo's background without its person, and the shadows that the person casts on it."""

from threading import Lock
from typing import NamedTuple

import cv2
import numpy as np
from cachetools import LRUCache, cachedmethod

from shature.compositing.contact_shadows import ContactShadows
from shature.compositing.inpainting import find_content_columns, find_hole, inpaint_background, restore_visible_margin
from shature.compositing.wall_shadow import downsample_silhouette, find_wall_shadow
from shature.imageops import geometry
from shature.imageops.resampling import resize_image
from shature.imageops.texture import apply_gain
from shature.structures.person import Person
from shature.structures.rig import Rig
from shature.structures.viewport import Viewport

_MIN_SHADOW = 0.15  # fraction of a wall shadow's depth from which a pixel is inpainted with the person


class Silhouette(NamedTuple):
    """A figure that casts a shadow."""

    alpha: np.ndarray
    viewport: Viewport  # that `alpha` covers
    torso_length: float  # in the photo's pixels


class Background:
    """Computed once for a photo. Maps are at the photo's resolution."""

    def __init__(self, person: Person) -> None:
        pixels, labels, rig = person.photo.pixels, person.classes, Rig.from_pose(person.skeleton)
        self._frame, self._torso_length = person.photo.frame, rig.torso_length
        self._cache, self._lock = LRUCache[object, np.ndarray](8), Lock()
        self.hole = find_hole(labels, rig.torso_length)
        columns = find_content_columns(pixels, labels)
        self._wall_shadow = find_wall_shadow(pixels[:, columns], labels[:, columns], rig.torso_length)
        self._silhouette, self._silhouette_torso_length = downsample_silhouette(labels, rig.torso_length)
        unshaded, hidden = pixels, labels
        if self._wall_shadow is not None:
            # The shadow is never quite the fitted one, and what is left of it would trace the old outline.
            light = self._wall_shadow.compute_light(self._silhouette, self._silhouette_torso_length)
            shaded = cv2.resize(light, self._frame) < np.exp(-_MIN_SHADOW * self._wall_shadow.depth)
            unshaded, hidden = pixels.copy(), labels.copy()
            unshaded[:, columns] = apply_gain(pixels, 1 / light)[:, columns]
            hidden[:, columns] |= shaded[:, columns] & (labels[:, columns] == 0)
        empty = inpaint_background(unshaded, hidden, rig.torso_length)
        self.contact_shadows = ContactShadows(unshaded, empty, labels, rig)
        restore_visible_margin(empty, self.contact_shadows.remove(unshaded), hidden, rig.torso_length)
        self._images = {"photo": pixels, "empty": empty}

    def render(self, viewport: Viewport, silhouette: Silhouette) -> tuple[np.ndarray, np.ndarray]:
        """Return the whole frame without the person, and as photographed, with the wall shadow of `silhouette`."""
        empty, photo = (self._resize(name, viewport.size) for name in ("empty", "photo"))
        if self._wall_shadow is None:
            return empty, photo
        small = Viewport.from_frame(self._frame, self._silhouette.shape[::-1])
        alpha = geometry.warp_affine(
            silhouette.alpha, small.get_affine_to(silhouette.viewport), small.size, border_value=None
        )
        old = self._wall_shadow.compute_light(self._silhouette, self._silhouette_torso_length)
        new = self._wall_shadow.compute_light(alpha, silhouette.torso_length * small.scale)
        return apply_gain(empty, new), apply_gain(photo, 1 + (new / old - 1) * (self._silhouette < 0.02))

    @cachedmethod(lambda self: self._cache, lock=lambda self: self._lock)
    def _resize(self, name: str, size: tuple[int, int]) -> np.ndarray:
        return resize_image(self._images[name], size)
