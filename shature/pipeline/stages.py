"""The product's own stages as ablation rows, which are named like checkpoints."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from shature.io.files import PathLike
from shature.models.ablation_rows import AblationRow, describe_row
from shature.pipeline.decoding import RenderedImage, paste_person
from shature.pipeline.scene import Scene
from shature.warping.posing import pose_outfit
from shature.warping.single_mesh import warp_single_mesh

_TABLE = "Stages"


@dataclass(frozen=True)
class Stage:
    name: str
    row: AblationRow
    render: Callable[[Scene], RenderedImage] | None = None  # replaces the generator

    def to_json(self) -> dict[str, Any]:
        return describe_row(self.name, self.row.title, "best" if self.render else None, self.row)


def _render_composite(scene: Scene) -> RenderedImage:
    return RenderedImage.from_composite(scene.composite(scene.output))


def _render_single_mesh(scene: Scene) -> RenderedImage:
    """Return the dressed person, flattened in the photo's pose and then deformed as one mesh."""
    if not scene.has_changes:
        return _render_composite(scene)
    source = pose_outfit(scene.model, scene.outfit, scene.model.rig).render(scene.output, maps=False)
    rigs = (scene.output.transform_rig(rig) for rig in (scene.model.rig, scene.stack.rig))
    return paste_person(scene, *warp_single_mesh(source.color, source.alpha, *rigs))


STAGES = {
    stage.name: stage
    for stage in (
        Stage(
            "best",
            AblationRow(
                _TABLE,
                "The layered warp, finished by the default generator",
                "Nothing is removed.",
                "The other stages are compared with this one.",
            ),
        ),
        Stage(
            "fast",
            AblationRow(
                _TABLE,
                "The layered warp alone",
                "The generator is removed.",
                "Check seams, outlines and the cloth that a limb uncovers.",
            ),
            _render_composite,
        ),
        Stage(
            "single-mesh",
            AblationRow(
                _TABLE,
                "One mesh without layers",
                "The generator, the layers and the completion of hidden cloth are removed.",
                "A limb that leaves the body drags the clothes along, and a turn collapses the person.",
            ),
            _render_single_mesh,
        ),
    )
}


def resolve_stage(checkpoint: PathLike) -> tuple[PathLike, Stage]:
    """Return the checkpoint to load for the name `checkpoint`, and the stage at which to stop."""
    if isinstance(checkpoint, str) and checkpoint in STAGES:
        return "default", STAGES[checkpoint]
    return checkpoint, STAGES["best"]
