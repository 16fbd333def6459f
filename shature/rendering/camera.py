"""A pinhole camera that looks along +y."""

from dataclasses import dataclass

import numpy as np

from shature.structures.pose import Pose


@dataclass(frozen=True)
class Camera:
    """Frames the heights `bottom` to `top`, in metres, of the plane y = 0. A lens shift keeps verticals parallel."""

    size: tuple[int, int]  # (width, height) in pixels
    bottom: float
    top: float
    center: float = 0.0  # x at the image's centre, in metres
    distance: float = 4.5  # metres from the plane y = 0
    height: float = 1.25  # metres above the floor

    @property
    def eye(self) -> np.ndarray:
        return np.array([self.center, -self.distance, self.height])

    @property
    def pixels_per_meter(self) -> float:
        return self.size[1] / (self.top - self.bottom)

    @property
    def matrix(self) -> np.ndarray:
        """The (4, 4) transform from world space to OpenGL's clip space."""
        across, up = 2 * self.pixels_per_meter * self.distance / np.array(self.size)
        shift = (2 * self.height - self.top - self.bottom) / (self.top - self.bottom)
        near, far = self.distance - 1.5, self.distance + 1.5
        depth = [0, (far + near) / (far - near), 0, -2 * far * near / (far - near)]
        view = np.eye(4)
        view[:3, 3] = -self.eye
        return np.array([[across, 0, 0, 0], [0, shift, up, 0], depth, [0, 1, 0, 0]]) @ view

    def pose(self, joints: np.ndarray) -> Pose:
        """Return (18, 3) world `joints` projected to pixels, with depth measured from the plane y = 0."""
        clip = np.c_[joints, np.ones(len(joints))] @ self.matrix.T
        points = (clip[:, :2] / clip[:, 3:] * (1, -1) + 1) / 2 * self.size
        return Pose(points, self.size, joints[:, 1] * self.pixels_per_meter)
