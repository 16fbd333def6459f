"""The rows of both papers' ablation tables: what each changes, what to look for, and its published scores.

Tables III to V are in the ShaTure paper. The supplement is the second model's.
"""

from dataclasses import dataclass, field
from typing import Any

_PUBLISHED_METRICS = ("is", "ssim", "fid", "lpips")
_PUBLISHED_LABEL = "The paper's scores, for its own weights on DeepFashion at 256×176. Not comparable with ours."

_REFERENCE = "The reference for the other rows. It paints every pixel, so it is softer than the app's own result."
_SUBTLE = "Expect a subtle change at most: compare it with the difference between two seeds."
_STYLE = "Compare hair, arms and shoes, whose colors come from the style."


@dataclass(frozen=True, eq=False)
class AblationRow:
    table: str
    title: str
    removes: str  # one sentence
    look_for: str  # one sentence
    published: tuple[float, float, float, float] | None = None  # `_PUBLISHED_METRICS`
    overrides: dict[str, Any] = field(default_factory=dict)  # of the full model's config
    disabled_loss: str | None = None


def describe_row(name: str, about: str, ablation_of: str | None, row: AblationRow | None) -> dict[str, Any]:
    """Return an entry of `shature variants --json`. What does not apply is None."""
    entry: dict[str, Any] = {"name": name, "about": about, "ablation_of": ablation_of}
    entry |= {key: row and getattr(row, key) for key in ("table", "removes", "look_for", "published")}
    if scores := entry["published"]:
        entry["published"] = {"label": _PUBLISHED_LABEL, "scores": dict(zip(_PUBLISHED_METRICS, scores, strict=True))}
    return entry


FULL_ROW = AblationRow("Table III", "The full model", "Nothing is removed.", _REFERENCE, (3.487, 0.777, 11.434, 0.159))
SEED_ROW = AblationRow(
    "Table III",
    "The full model from another seed",
    "Nothing is removed: only the initial weights differ.",
    "A row that differs from the full model no more than this one makes no visible difference.",
)
ROWS = {
    "baseline": AblationRow(
        "Table III",
        "a SPADE-like decoder, without AdaSS",
        "The Texture Modules, the braid and AdaSS are removed: each block is two Shape Modules.",
        "Prints and faces blur, since all color passes through the bottleneck.",
        (3.273, 0.769, 16.014, 0.178),
        {"wiring": "SS", "style": "plain"},
    ),
    "no-adass": AblationRow(
        "Table III",
        "ShaTure Blocks, without AdaSS",
        "AdaSS is removed: the Shape Modules read the bare bottleneck of the Style Encoder.",
        "Compare hair, arms and shoes, whose colors come from the style.",
        (3.387, 0.773, 13.756, 0.167),
        {"style": "plain"},
    ),
    "no-shature": AblationRow(
        "Table III",
        "a SPADE-like decoder, with AdaSS",
        "The Texture Modules and the braid are removed: each block is two Shape Modules.",
        "Prints and faces blur: AdaSS cannot restore what the bottleneck lost.",
        (3.477, 0.77, 15.521, 0.175),
        {"wiring": "SS"},
    ),
    "no-shape": AblationRow(
        "Table IV",
        "without Shape Modules",
        "The Shape Modules are removed, and with them the Style Encoder and AdaSS.",
        "Face and clothes stay, but the colors of hair, arms, legs and shoes are guessed.",
        (3.141, 0.754, 22.245, 0.2),
        {"wiring": "T|T"},
    ),
    "no-texture": AblationRow(
        "Table IV",
        "without Texture Modules",
        "The Texture Modules, the only path from pixels to pixels, are removed.",
        "Colors stay, but stripes, prints and facial features blur.",
        (3.376, 0.77, 15.199, 0.172),
        {"wiring": "S|S"},
    ),
    "no-stn": AblationRow(
        "Table IV",
        "without the STN",
        "The STN is removed: the Texture Modules read the attributes without a learned warp.",
        "Check the position of prints. After the mesh warp, an STN has little to correct.",
        (3.389, 0.775, 12.529, 0.163),
        {"stn": "none"},
    ),
    "shared-stn": AblationRow(
        "Table IV",
        "one STN a block",
        "The Texture Modules of a block share one STN.",
        "Check the position of prints.",
        (3.442, 0.776, 11.86, 0.16),
        {"stn": "shared"},
    ),
    "no-braiding": AblationRow(
        "Table IV",
        "parallel, not braided",
        "The braid is removed: one branch has both Shape Modules, and the other both Texture Modules.",
        _SUBTLE,
        (3.397, 0.776, 12.006, 0.161),
        {"wiring": "SS|TT"},
    ),
    "braid-1": AblationRow(
        "Table IV",
        "one module a branch",
        "The second module of each branch is removed.",
        _SUBTLE,
        (3.444, 0.769, 14.573, 0.174),
        {"wiring": "S|T"},
    ),
    "braid-3": AblationRow(
        "Table IV",
        "three modules a branch",
        "Each branch gets a third module.",
        _SUBTLE,
        (3.356, 0.776, 11.728, 0.161),
        {"wiring": "STS|TST"},
    ),
    "all-shape": AblationRow(
        "Table IV",
        "four Shape Modules",
        "Shape Modules replace the Texture Modules.",
        "Check prints and facial features.",
        (3.441, 0.777, 12.226, 0.161),
        {"wiring": "SS|SS"},
    ),
    "all-texture": AblationRow(
        "Table IV",
        "four Texture Modules",
        "Texture Modules replace the Shape Modules.",
        "Check the colors of hair, arms, legs and shoes.",
        (3.279, 0.771, 13.659, 0.169),
        {"wiring": "TT|TT"},
    ),
    "double-shape-first": AblationRow(
        "Table IV",
        "cascaded as SSTT",
        "One chain replaces the two branches.",
        _SUBTLE,
        (3.428, 0.775, 12.285, 0.163),
        {"wiring": "SSTT"},
    ),
    "double-texture-first": AblationRow(
        "Table IV",
        "cascaded as TTSS",
        "One chain replaces the two branches.",
        _SUBTLE,
        (3.406, 0.775, 12.085, 0.163),
        {"wiring": "TTSS"},
    ),
    "twist-shape-first": AblationRow(
        "Table IV",
        "cascaded as STST",
        "One chain replaces the two branches.",
        _SUBTLE,
        (3.358, 0.776, 11.446, 0.161),
        {"wiring": "STST"},
    ),
    "twist-texture-first": AblationRow(
        "Table IV",
        "cascaded as TSTS",
        "One chain replaces the two branches.",
        _SUBTLE,
        (3.369, 0.776, 12.105, 0.162),
        {"wiring": "TSTS"},
    ),
    "no-r3": AblationRow(
        "Table V",
        "without the 3×3 field",
        "AdaSS loses its 3×3 field.",
        _STYLE,
        (3.453, 0.777, 11.654, 0.16),
        {"fields": (5, 7)},
    ),
    "no-r5": AblationRow(
        "Table V",
        "without the 5×5 field",
        "AdaSS loses its 5×5 field.",
        _STYLE,
        (3.408, 0.776, 11.855, 0.161),
        {"fields": (3, 7)},
    ),
    "no-r7": AblationRow(
        "Table V",
        "without the 7×7 field",
        "AdaSS loses its 7×7 field.",
        _STYLE,
        (3.377, 0.776, 12.391, 0.161),
        {"fields": (3, 5)},
    ),
    "only-r7": AblationRow(
        "Table V",
        "without the 3×3 and 5×5 fields",
        "AdaSS loses its 3×3 and 5×5 fields.",
        _STYLE,
        (3.385, 0.775, 12.253, 0.162),
        {"fields": (7,)},
    ),
    "only-r5": AblationRow(
        "Table V",
        "without the 3×3 and 7×7 fields",
        "AdaSS loses its 3×3 and 7×7 fields.",
        _STYLE,
        (3.382, 0.775, 13.03, 0.163),
        {"fields": (5,)},
    ),
    "only-r3": AblationRow(
        "Table V",
        "without the 5×5 and 7×7 fields",
        "AdaSS loses its 5×5 and 7×7 fields.",
        _STYLE,
        (3.355, 0.771, 13.016, 0.168),
        {"fields": (3,)},
    ),
    "no-shared-gate": AblationRow(
        "Table V",
        "a gate for each field",
        "AdaSS's branches no longer share their gate.",
        _STYLE,
        (3.429, 0.776, 12.005, 0.163),
        {"shared_gate": False},
    ),
    "no-depthwise": AblationRow(
        "Table V",
        "full convolutions in AdaSS",
        "AdaSS's convolutions are no longer depth-wise.",
        _STYLE,
        (3.381, 0.776, 12.203, 0.161),
        {"depthwise": False},
    ),
    "gate-group-4": AblationRow(
        "Table V",
        "the gate in four groups",
        "AdaSS's gate mixes channels only within a group.",
        _STYLE,
        (3.431, 0.776, 11.631, 0.16),
        {"gate_groups": 4},
    ),
    "unet": AblationRow(
        "Table V",
        "the encoder's own levels in place of AdaSS",
        "Skip connections from the Style Encoder replace AdaSS.",
        "After the mesh warp the skips are aligned, unlike the paper's, so hair, hands and shoes can be sharper.",
        (3.378, 0.775, 11.726, 0.162),
        {"style": "unet"},
    ),
}

SECOND_FULL_ROW = AblationRow(
    "Supplement Table 2", "The second model", "Nothing is removed.", _REFERENCE, (3.4621, 0.7767, 10.80, 0.1991)
)
SECOND_ROWS = {
    "incarnation-patn-blocks": AblationRow(
        "Supplement Table 1",
        "PATN's blocks generate the patches",
        "PATN's blocks replace the incarnation blocks.",
        _SUBTLE,
        (3.3892, 0.777, 12.18, 0.2214),
        {"generation": "patn"},
    ),
    "incarnation-no-generation": AblationRow(
        "Supplement Table 2",
        "without patch generation",
        "The nine incarnation blocks are removed.",
        "Check what the source hides. The mesh warp already fills most of it.",
        (3.3125, 0.6938, 101.48, 0.4308),
        {"generation": "none"},
    ),
    "incarnation-no-transfer": AblationRow(
        "Supplement Table 2",
        "without patch transfer",
        "The flow that carries the source's features past the blocks is removed.",
        "Check prints and facial features, which must pass through nine blocks.",
        (3.4292, 0.7668, 11.97, 0.2107),
        {"transfer": False},
    ),
    "incarnation-batch-norm": AblationRow(
        "Supplement Table 3",
        "batch norm only",
        "Spectral normalization is removed.",
        _SUBTLE,
        None,
        {"spectral": False},
    ),
    "patn": AblationRow(
        "Supplement Table 1",
        "plain PATN",
        "PATN's blocks alone remain, without patch transfer or merging.",
        "Check prints and facial features.",
        None,
        {"generation": "patn", "transfer": False, "merging": False, "spectral": False},
    ),
    "incarnation-no-perceptual": AblationRow(
        "Supplement Table 4",
        "no perceptual loss",
        "The perceptual loss has weight 0.",
        "Check the sharpness of fine texture.",
        (3.424, 0.7707, 12.41, 0.203),
        disabled_loss="perceptual",
    ),
    "incarnation-no-style": AblationRow(
        "Supplement Table 4",
        "no style loss",
        "The style loss has weight 0.",
        "Check the sharpness of fine texture.",
        (3.4742, 0.7788, 13.34, 0.208),
        disabled_loss="style",
    ),
    "incarnation-no-adversarial": AblationRow(
        "Supplement Table 4",
        "no adversarial loss",
        "The adversarial loss has weight 0.",
        "Check the sharpness of fine texture.",
        (3.493, 0.7787, 12.36, 0.202),
        disabled_loss="adversarial",
    ),
}
