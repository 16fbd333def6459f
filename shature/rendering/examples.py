"""The images in assets/examples: each one's appearance, pose and camera."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from shature.rendering.camera import Camera
from shature.rendering.figure import Character
from shature.rendering.looks import Appearance, Build, Fabric, HeadAppearance, LowerGarment, UpperGarment, parse_srgb
from shature.rendering.mesh import smoothstep
from shature.rendering.rig import ArmAngles, JointAngles, LegAngles
from shature.rendering.studio import Lighting, Renderer, RenderOutput
from shature.structures.pose import Joint


@dataclass(frozen=True)
class ExampleScene:
    build: Build
    head: HeadAppearance
    top: UpperGarment
    bottom: LowerGarment
    background: str
    shoes: str = "#eeece8"


def _make_plain_fabric(color: str) -> Fabric:
    return Fabric((color,))


_AFRICAN, _ASIAN, _EUROPEAN, _MIXED = (0.85, 0.05, 0.1), (0.05, 0.8, 0.15), (0.05, 0.1, 0.85), (0.25, 0.25, 0.5)
_BLUE_DENIM, _DARK_DENIM, _PALE_DENIM = (Fabric((color,), "denim") for color in ("#3d5a80", "#28364d", "#6f8fb0"))

EXAMPLES = {
    "people/striped-top": ExampleScene(
        Build(1, 29, ancestry=_EUROPEAN),
        HeadAppearance("#e3b79d", "#573723", "long", eyes="#5f6446", lipstick=0.5),
        UpperGarment(Fabric(("#f0ece2", "#1f2f55"), "stripes", 0.034), sleeve=0.95, neckline=0.065),
        LowerGarment(_BLUE_DENIM, width=0.15),
        "#e6d9cf",
    ),
    "people/plaid-shirt": ExampleScene(
        Build(0, 36, 0.36, 0.65, 0.6, _EUROPEAN),
        HeadAppearance("#d9a98c", "#43301f", "short", eyes="#5d7384", beard=0.7),
        UpperGarment(Fabric(("#b5332e", "#1d2230", "#e8d9b5"), "plaid", 0.085), sleeve=0.97, ease=0.012, buttoned=True),
        LowerGarment(_DARK_DENIM),
        "#d5dbe0",
        "#6b4428",
    ),
    "people/yellow-skirt": ExampleScene(
        Build(1, 30, 0.42, 0.8, ancestry=_AFRICAN),
        HeadAppearance("#875d46", "#1d1715", "afro", lipstick=0.6),
        UpperGarment(_make_plain_fabric("#1f7a78"), sleeve=0.28, neckline=0.07),
        LowerGarment(_make_plain_fabric("#e2a92e"), 0.52, 0.8, skirt=True),
        "#e8dfd8",
    ),
    "people/sunset-tee": ExampleScene(
        Build(0, 28, 0.38, 0.55, 0.7, _AFRICAN),
        HeadAppearance("#78533f", "#171312", "cropped", beard=0.5),
        UpperGarment(_make_plain_fabric("#ece8df"), sleeve=0.36, ease=0.011, emblem="sunset"),
        LowerGarment(_make_plain_fabric("#5d6b47"), 0.36, 0.8),
        "#c9d6d8",
        "#b5382f",
    ),
    "people/dotted-blouse": ExampleScene(
        Build(1, 32, 0.42, 0.45, ancestry=_ASIAN),
        HeadAppearance("#e2b896", "#1e1817", "bob", lipstick=0.7),
        UpperGarment(Fabric(("#c9483f", "#f5eee2"), "dots", 0.036), sleeve=0.7, ease=0.011, tucked=True),
        LowerGarment(_make_plain_fabric("#272c3d"), 0.9, 0.9),
        "#dcdfd6",
    ),
    "people/blue-shirt": ExampleScene(
        Build(0, 56, 0.36, 0.95, 0.45, _MIXED),
        HeadAppearance("#b98d72", "#77736f", "short", beard=0.45),
        UpperGarment(_make_plain_fabric("#8fb2d9"), sleeve=0.38, ease=0.012, tucked=True, buttoned=True),
        LowerGarment(_make_plain_fabric("#ad9470"), width=0.65),
        "#dcd9e0",
        "#3a2a22",
    ),
    "face/blonde-bob": ExampleScene(
        Build(1, 31, ancestry=_EUROPEAN),
        HeadAppearance("#ebc4ad", "#b89a72", "bob", eyes="#5d7384", lipstick=0.6),
        UpperGarment(_make_plain_fabric("#34506e"), sleeve=0.95),
        LowerGarment(_DARK_DENIM),
        "#dfe2e6",
    ),
    "face/dark-bun": ExampleScene(
        Build(1, 30, weight=0.55, ancestry=(0.5, 0.15, 0.35)),
        HeadAppearance("#a4775b", "#211815", "bun", lipstick=0.7),
        UpperGarment(_make_plain_fabric("#e9dfcd"), neckline=0.065),
        LowerGarment(_BLUE_DENIM),
        "#dccfc8",
    ),
    "face/red-beard": ExampleScene(
        Build(0, 34, 0.36, 0.6, ancestry=_EUROPEAN),
        HeadAppearance("#e6bba3", "#8a4a28", "short", eyes="#5f6446", beard=1),
        UpperGarment(_make_plain_fabric("#3d5747"), sleeve=0.97, ease=0.011),
        LowerGarment(_DARK_DENIM),
        "#e0ddd5",
    ),
    "face/black-hair": ExampleScene(
        Build(0, 30, 0.42, ancestry=_ASIAN),
        HeadAppearance("#d4ab8d", "#191616", "short"),
        UpperGarment(_make_plain_fabric("#7d3540"), ease=0.011, buttoned=True),
        LowerGarment(_DARK_DENIM),
        "#d6dde0",
    ),
    "upper/daisies": ExampleScene(
        Build(1, 33, ancestry=_MIXED),
        HeadAppearance("#cba185", "#2e1f18", "bun", lipstick=0.5),
        UpperGarment(Fabric(("#1f4a8a", "#f6f1e6", "#f0b429"), "flowers", 0.07), ease=0.01, neckline=0.06),
        LowerGarment(_PALE_DENIM, width=0.2),
        "#e6e0d8",
    ),
    "upper/zigzag-jumper": ExampleScene(
        Build(0, 31, 0.36, ancestry=_AFRICAN),
        HeadAppearance("#8c634b", "#1b1615", "afro", beard=0.3),
        UpperGarment(Fabric(("#e8792b", "#27394f", "#f4ead5"), "zigzag", 0.085), sleeve=0.97, ease=0.014),
        LowerGarment(_DARK_DENIM),
        "#d9dee2",
    ),
    "upper/star-tee": ExampleScene(
        Build(0, 29, 0.38, muscle=0.65, ancestry=_MIXED),
        HeadAppearance("#c59a7d", "#2a1e19", "short", beard=0.35),
        UpperGarment(_make_plain_fabric("#c42f33"), sleeve=0.36, ease=0.011, emblem="star"),
        LowerGarment(_BLUE_DENIM),
        "#dfdfda",
    ),
    "upper/green-diamonds": ExampleScene(
        Build(1, 35, weight=0.6, ancestry=_EUROPEAN),
        HeadAppearance("#ebc6b0", "#8a4526", "bob", eyes="#5f6446", lipstick=0.4),
        UpperGarment(Fabric(("#17594a", "#e9e2c8", "#d9a227"), "diamonds", 0.065), sleeve=0.95, ease=0.011),
        LowerGarment(_make_plain_fabric("#2b2b30"), width=0.2),
        "#e3dbdb",
    ),
    "pants/pale-jeans": ExampleScene(
        Build(0, 30, 0.38, ancestry=_MIXED),
        HeadAppearance("#cba185", "#3f2b1f", "cropped", beard=0.4),
        UpperGarment(_make_plain_fabric("#2f3136"), tucked=True),
        LowerGarment(_PALE_DENIM),
        "#e4e0da",
    ),
    "pants/red-trousers": ExampleScene(
        Build(1, 31, 0.44, ancestry=_AFRICAN),
        HeadAppearance("#76503a", "#1b1615", "bun", lipstick=0.5),
        UpperGarment(_make_plain_fabric("#efebe3"), sleeve=0.7, tucked=True),
        LowerGarment(_make_plain_fabric("#b8332f"), 0.96, 0.8),
        "#d6dadf",
        "#232326",
    ),
    "pants/teal-shorts": ExampleScene(
        Build(0, 33, 0.42, 0.6, ancestry=_ASIAN),
        HeadAppearance("#cfa588", "#221a17", "short"),
        UpperGarment(_make_plain_fabric("#b9bcc0"), ease=0.01),
        LowerGarment(_make_plain_fabric("#1c8590"), 0.33, 0.8),
        "#e8e1d6",
        "#27344d",
    ),
    "pants/tartan-skirt": ExampleScene(
        Build(1, 34, ancestry=_EUROPEAN),
        HeadAppearance("#e8bfa6", "#a9834f", "long", eyes="#5d7384", lipstick=0.5),
        UpperGarment(_make_plain_fabric("#26272c"), sleeve=0.95),
        LowerGarment(Fabric(("#2f7050", "#1b2445", "#e6c350"), "plaid", 0.08), 0.46, 0.6, skirt=True),
        "#e2dcdc",
        "#5a3824",
    ),
}

_POSES = (
    JointAngles(
        (ArmAngles(13), ArmAngles(15, elbow=22)),
        (LegAngles(-0.5), LegAngles(2.5, 6, -14, 11)),
        head=(0, -3, 3),
        pelvis_tilt=-2.5,
        yaw=-4,
    ),
    JointAngles(
        (ArmAngles(14, elbow=22), ArmAngles(13)),
        (LegAngles(3, 3, -12, 5), LegAngles(1.5)),
        head=(0, 2, -3),
        pelvis_tilt=1,
        yaw=5,
    ),
)


def render_examples(output_directory: Path) -> None:
    """Write every example as `<category>/<name>.jpg` under `output_directory`."""
    with Renderer() as renderer:
        for name in EXAMPLES:
            path = output_directory / f"{name}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(render_example(renderer, name)).save(path, quality=92, subsampling=0, optimize=True)


def render_example(renderer: Renderer, name: str, height: int = 1024, light_count: int = 30) -> np.ndarray:
    """Return the example `name` as an (H, W, 3) uint8 image of `height` pixels."""
    example, seed = EXAMPLES[name], list(EXAMPLES).index(name)
    appearance = Appearance(example.build, example.head, example.top, example.bottom, example.shoes, seed)
    angles = _POSES[seed % 2]
    if appearance.bottom.skirt:
        angles = replace(angles, arms=(ArmAngles(20), ArmAngles(20, elbow=20)))
    primitives, joints = Character.build(appearance, detail=2).pose(angles)
    top_height = max(primitive.mesh.points[:, 2].max() for primitive in primitives)
    hip, knee, nose = joints[[Joint.L_HIP, Joint.L_KNEE, Joint.NOSE], 2]
    size = (height * (13 if name.startswith("face/") else 11) // 16, height)
    if name.startswith("face/"):
        camera = Camera(size, hip + 0.06, top_height + 0.08, distance=3, height=nose - 0.03)
    elif name.startswith("upper/"):
        camera = Camera(size, (hip + knee) / 2 - 0.03, top_height + 0.08, distance=3.5, height=nose - 0.15)
    else:
        camera = Camera(size, -0.14, top_height + 0.11)
    exposure = 1.4 - 0.42 * float(parse_srgb(appearance.head.skin).mean()) / 200  # metered on the skin
    output = renderer.render(primitives, camera, Lighting(light_count, exposure=exposure))
    return output.composite_over(_render_background(example.background, output, camera))


def _render_background(color: str, output: RenderOutput, camera: Camera) -> np.ndarray:
    """Return an (H, W, 3) sRGB studio background in 0..1, brightest behind the chest, with the floor shadow."""
    width, height = camera.size
    x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(0, 1, height))
    level = camera.top + y * (camera.bottom - camera.top)
    brightness = (
        0.9 + 0.13 * np.exp(-((x + 0.15) ** 2) / 1.1 - (y - 0.35) ** 2 / 0.3) + 0.07 * smoothstep(level, 0.42, 0.1)
    )

    def blur_shadow(sigma: float) -> np.ndarray:
        weighted = np.dstack([output.shadow, np.ones_like(output.shadow)]) * (1 - output.alpha[..., None])
        weighted = cv2.GaussianBlur(weighted, (0, 0), sigma * height * 2, sigmaY=sigma * height)
        return weighted[..., 0] / (weighted[..., 1] + 1e-4)

    shadow = 0.4 * blur_shadow(0.012) * smoothstep(level, 0.33, 0) + 0.4 * blur_shadow(0.003) ** 2 * smoothstep(
        level, 0.14, 0.02
    )
    return parse_srgb(color) / 255 * (brightness * (1 - shadow))[..., None]
