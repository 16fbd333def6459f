"""The OpenGL renderer: deferred shading under many shadow-casting lights, which approximate soft studio light."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib import import_module, resources
from typing import Any, Self

import cv2
import numpy as np

from shature.errors import ShaTureError
from shature.rendering.camera import Camera
from shature.rendering.mesh import MeshPrimitive, normalize
from shature.rendering.rig import make_rotation
from shature.structures.labels import Label

SUPERSAMPLING = 2
_ATTRIBUTE_DEFAULTS = {"tint": (1, 1, 1), "uv": (0, 0), "seam": (1, 1)}
_WHITE = np.full((1, 1, 3), 255, np.uint8)


@dataclass(frozen=True)
class Lighting:
    light_count: int = 30  # more give smoother shadows
    key_azimuth: float = -42  # degrees of the main light from the camera, towards the image's right
    exposure: float = 1.0

    def list_sources(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each light's unit direction and RGB power: a third form a softbox, the rest a dome and a rim light."""
        softbox_count, dome_count = self.light_count // 3, self.light_count - self.light_count // 3
        list_sources = []
        for i in range(softbox_count):
            x, z = 0.36 * np.sqrt((i + 0.5) / softbox_count) * np.array([np.cos(2.4 * i), np.sin(2.4 * i)])
            list_sources.append(
                (make_rotation("xz", -30, self.key_azimuth) @ (x, -1, z), np.array([0.84, 0.81, 0.77]) / softbox_count)
            )
        for i in range(dome_count - 1):
            y = -1 + 1.4 * (i + 0.5) / (dome_count - 1)
            x, z = np.sqrt(1 - y * y) * np.array([np.cos(2.4 * i), np.sin(2.4 * i)])
            list_sources.append((np.array([x, y, z + 0.2]), np.array([0.74, 0.78, 0.85]) / (dome_count - 1)))
        list_sources.append((np.array([-np.sign(self.key_azimuth), 0.8, 0.0]), np.full(3, 0.4)))
        return [(normalize(direction), power * self.exposure) for direction, power in list_sources]


@dataclass(frozen=True, eq=False)
class RenderOutput:
    color: np.ndarray  # (H, W, 3) sRGB in 0..1, premultiplied by alpha
    alpha: np.ndarray  # (H, W)
    shadow: np.ndarray  # (H, W): the fraction of the floor's light that is occluded
    labels: np.ndarray  # (H, W) uint8
    depth: np.ndarray  # (H, W): y in metres, where there is a label

    def composite_over(self, background: np.ndarray | float) -> np.ndarray:
        """Return the (H, W, 3) uint8 image in front of `background`, sRGB in 0..1."""
        return np.round(255 * (self.color + background * (1 - self.alpha[..., None])).clip(0, 1)).astype(np.uint8)


class Renderer:
    """An off-screen OpenGL context, to be used in a `with` block."""

    def __init__(self) -> None:
        try:
            import moderngl
        except ImportError as error:
            raise ShaTureError("Rendering people needs moderngl: pip install 'shature[render]'.") from error
        self._gl: Any = moderngl
        self._context = self._create_context()
        self._surface = self._compile_program("surface.vert", "surface.frag")
        self._shadow = self._compile_program("shadow.vert", None)
        self._light = self._compile_program("light.vert", "light.frag")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._context.release()

    def render(self, primitives: list[MeshPrimitive], camera: Camera, lighting: Lighting) -> RenderOutput:
        size = (camera.size[0] * SUPERSAMPLING, camera.size[1] * SUPERSAMPLING)
        with ExitStack() as exit_stack:
            *surfaces, labels = self._draw_surfaces(exit_stack, primitives, camera, size)
            light = self._draw_light(exit_stack, primitives, surfaces, camera, lighting)
            supersampled_labels = np.frombuffer(labels.read(), np.uint8).reshape(size[::-1])[::-1]
            radiance, position = (
                np.frombuffer(each.read(), np.float32).reshape(*size[::-1], 4)[::-1] for each in (light, surfaces[2])
            )

        def downsample(image: np.ndarray) -> np.ndarray:
            image = cv2.GaussianBlur(image.astype(np.float32), (3, 3), 0.65)
            return cv2.resize(image, camera.size, interpolation=cv2.INTER_AREA)

        linear = radiance[..., :3]
        color = np.where(linear < 0.6, linear, 0.6 + 0.4 * np.tanh((linear - 0.6) / 0.4)) ** (1 / 2.2)
        fractions = np.stack([downsample(supersampled_labels == label) for label in range(Label.SKIRT + 1)])
        floor_irradiance = sum(max(direction[2], 0) * power[1] for direction, power in lighting.list_sources())
        shadow = downsample(radiance[..., 3]) / np.maximum(fractions[0], 1e-3) / floor_irradiance
        depth = downsample(position[..., 1] * (supersampled_labels > 0)) / np.maximum(1 - fractions[0], 1e-3)
        return RenderOutput(downsample(color), 1 - fractions[0], shadow, fractions.argmax(0).astype(np.uint8), depth)

    def _draw_surfaces(
        self, exit_stack: ExitStack, primitives: list[MeshPrimitive], camera: Camera, size: tuple[int, int]
    ) -> list[Any]:
        gl, program = self._context, self._surface
        targets = [_release_on_exit(exit_stack, gl.texture(size, 4, dtype="f4")) for _ in range(3)] + [
            _release_on_exit(exit_stack, gl.texture(size, 1))
        ]
        buffer = _release_on_exit(
            exit_stack, gl.framebuffer(targets, _release_on_exit(exit_stack, gl.depth_renderbuffer(size)))
        )
        buffer.use()
        buffer.clear()
        gl.enable_only(self._gl.DEPTH_TEST)
        program["matrix"].write(_to_bytes(camera.matrix.T))
        for primitive in primitives:
            mesh, image = primitive.mesh, _WHITE if primitive.texture is None else primitive.texture
            optional = [
                mesh.data.get(name, np.tile(value, (len(mesh.points), 1)))
                for name, value in _ATTRIBUTE_DEFAULTS.items()
            ]
            vertices = _release_on_exit(
                exit_stack, gl.buffer(_to_bytes(np.hstack([mesh.points, mesh["normal"], *optional])))
            )
            faces = _release_on_exit(exit_stack, gl.buffer(mesh.faces.astype("i4").tobytes()))
            _release_on_exit(exit_stack, gl.texture(image.shape[1::-1], 3, image.tobytes())).use(0)
            program["material"] = (primitive.material.gloss, primitive.material.shininess, primitive.material.scatter)
            program["label"] = float(primitive.label)
            program["two_sided"] = primitive.label == Label.HAIR
            layout = [(vertices, "3f 3f 3f 2f 2f", "position", "normal", *_ATTRIBUTE_DEFAULTS)]
            _release_on_exit(exit_stack, gl.vertex_array(program, layout, faces)).render()
        return targets

    def _draw_light(
        self,
        exit_stack: ExitStack,
        primitives: list[MeshPrimitive],
        surfaces: list[Any],
        camera: Camera,
        lighting: Lighting,
    ) -> Any:
        gl, program = self._context, self._light
        points = np.concatenate([primitive.mesh.points for primitive in primitives])
        starts = np.cumsum([0] + [len(primitive.mesh.points) for primitive in primitives[:-1]])
        faces = np.concatenate(
            [primitive.mesh.faces + start for primitive, start in zip(primitives, starts, strict=True)]
        )
        vertices, indices = (
            _release_on_exit(exit_stack, gl.buffer(_to_bytes(points))),
            _release_on_exit(exit_stack, gl.buffer(faces.astype("i4").tobytes())),
        )
        casters = _release_on_exit(exit_stack, gl.vertex_array(self._shadow, [(vertices, "3f", "position")], indices))
        screen = _release_on_exit(exit_stack, gl.vertex_array(program, []))
        depth = _release_on_exit(exit_stack, gl.depth_texture((camera.size[1],) * 2))
        depth.compare_func, depth.repeat_x, depth.repeat_y = "<=", False, False
        total = _release_on_exit(exit_stack, gl.texture(surfaces[0].size, 4, dtype="f4"))
        shadow_map, image = (
            _release_on_exit(exit_stack, gl.framebuffer([], depth)),
            _release_on_exit(exit_stack, gl.framebuffer([total])),
        )
        image.clear()

        names = ("color_gloss", "normal_shininess", "position_scatter", "shadow")
        for slot, (name, texture) in enumerate(zip(names, [*surfaces, depth], strict=True)):
            texture.use(slot)
            program[name] = slot
        program["eye"] = tuple(camera.eye)
        program["bias"] = 1.6 / camera.pixels_per_meter
        program["from_screen"].write(_to_bytes(np.linalg.inv(camera.matrix).T))
        gl.blend_func = self._gl.ONE, self._gl.ONE
        visible_points = points[::7][points[::7, 2] > camera.bottom - 0.1]
        for direction, power in lighting.list_sources():
            matrix = _to_bytes(_make_shadow_matrix(direction, visible_points).T)
            shadow_map.use()
            shadow_map.clear()
            gl.enable_only(self._gl.DEPTH_TEST)
            self._shadow["matrix"].write(matrix)
            casters.render()
            image.use()
            gl.enable_only(self._gl.BLEND)
            program["to_shadow"].write(matrix)
            program["direction"], program["power"] = tuple(direction), tuple(power)
            screen.render(vertices=3)
        return total

    def _create_context(self) -> Any:
        # Triton, which PyTorch imports on demand, has its own LLVM and crashes if Mesa's is loaded first.
        with suppress(ImportError):
            import_module("triton")
        reasons = []
        for options in ({"backend": "egl"}, {}):  # EGL needs no display; the platform's own serves macOS and Windows
            try:
                return self._gl.create_standalone_context(require=330, **options)
            except Exception as error:  # glcontext raises plain Exception
                reasons.append(str(error))
        raise ShaTureError(f"No OpenGL 3.3 ({reasons[0]}). On Debian: apt install libegl1 libgl1 libgl1-mesa-dri.")

    def _compile_program(self, vertex: str, fragment: str | None) -> Any:
        directory = resources.files("shature.rendering") / "shaders"
        return self._context.program((directory / vertex).read_text(), fragment and (directory / fragment).read_text())


def _make_shadow_matrix(direction: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the (4, 4) orthographic projection from `direction` that just contains the (N, 3) `points`."""
    across = normalize(np.cross((0.01, 0, 1), direction))
    axes = np.stack([across, np.cross(direction, across), -direction])
    local = points @ axes.T
    center, half = (local.max(0) + local.min(0)) / 2, np.ptp(local, axis=0) / 2 + (0.03, 0.03, 1)
    return np.r_[np.c_[axes, -center] / half[:, None], [[0, 0, 0, 1]]]


def _release_on_exit(exit_stack: ExitStack, resource: Any) -> Any:
    """Return the OpenGL object `resource`, which is released when `exit_stack` closes."""
    exit_stack.callback(resource.release)
    return resource


def _to_bytes(array: np.ndarray) -> bytes:
    return array.astype("f4").tobytes()
