"""The result of the warp: all that the generator and the compositor need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from shature.compositing.background import Background
from shature.compositing.blend import Composite, composite_layers
from shature.imageops.resampling import resize_image
from shature.models.layout import LayoutNetwork
from shature.pipeline.prepared_source import PreparedSource
from shature.structures.photo import Photo
from shature.structures.pose import Pose
from shature.structures.rig import Rig
from shature.structures.viewport import Viewport
from shature.warping.attribute_transfer import Outfit, list_outfit_attributes
from shature.warping.extraction.model import ArticulatedModel
from shature.warping.handover import find_handover
from shature.warping.posing import pose_outfit
from shature.warping.rasterization.layer_stack import LayerStack
from shature.warping.registration import register_to_layout
from shature.warping.view_selection import MAX_UNTURNED_ANGLE, adopt_neck_length, measure_turn, select_view
from shature.warping.view_synthesis.layers import Layer


@dataclass(frozen=True, eq=False)
class Scene:
    model: ArticulatedModel
    outfit: Outfit
    stack: LayerStack  # `outfit` in the target pose
    background: Background | None  # the photo's own; None if it is replaced
    output: Viewport  # the whole frame, at the size of the result
    replacement: Photo | None = None  # drawn without `background`; None for white

    @property
    def frame(self) -> tuple[int, int]:
        return self.model.pixels.shape[1], self.model.pixels.shape[0]

    @property
    def has_changes(self) -> bool:
        return bool(self.stack.motions.any())

    def composite(self, viewport: Viewport, *, maps: bool = False) -> Composite:
        composite = composite_layers(
            self.stack, self.model, self.background, viewport, maps=maps, replacement=self.replacement
        )
        wearer = self.outfit.model
        if self.background is None or wearer is self.model or wearer.matte is not self.model.matte:
            return composite
        # The skin has another complexion, also in the parts that stay and are therefore not drawn.
        new, old, matte = (
            resize_image(each, viewport.size) for each in (wearer.pixels, self.model.pixels, wearer.matte.pixels)
        )
        shift = cv2.subtract(new, old, dtype=cv2.CV_32F) * ((1 - composite.inpainted) * matte / 255)[..., None]
        uncovered = 1 - composite.warped.alpha * composite.change
        image = cv2.add(composite.image, shift * uncovered[..., None], dtype=cv2.CV_8U)
        return replace(composite, image=image, background=cv2.add(composite.background, shift, dtype=cv2.CV_8U))


def select_views(
    views: Sequence[PreparedSource], references: Mapping[str, Sequence[ArticulatedModel]], target: Pose
) -> tuple[PreparedSource, dict[str, ArticulatedModel]]:
    """Return the one of a person's `views` that gives the torso, and the view for each attribute from another photo.

    `references` lists the views of each reference. The first of `views` is kept for whatever does not turn.
    """
    models = [view.model for view in views]
    rig = models[0].rig.with_pose(target)

    def select(candidates: Sequence[ArticulatedModel], attribute: str) -> ArticulatedModel:
        is_unturned = candidates[0] is models[0] and measure_turn(models[0], attribute, rig) < MAX_UNTURNED_ANGLE
        return models[0] if is_unturned else select_view(candidates, attribute, rig)

    body = views[models.index(select(models, "upper"))]
    body_first = sorted(models, key=lambda model: model is not body.model)
    sources: dict[str, Sequence[ArticulatedModel]] = {"head": models, "pants": body_first, "shoes": body_first}
    if outfit := references.get("outfit"):
        sources |= dict.fromkeys((name for view in outfit for name in list_outfit_attributes(view)), outfit)
    sources |= {name: candidates for name, candidates in references.items() if name != "outfit"}
    selected = {name: select(candidates, name) for name, candidates in sources.items()}
    own = {"hair": selected.get("face", selected["head"])}
    return body, {name: model for name, model in selected.items() if model is not own.get(name, body.model)}


def build_scene(
    source: PreparedSource,
    target: Pose,
    references: Mapping[str, ArticulatedModel],
    layout_network: LayoutNetwork | None,
    view: PreparedSource | None = None,
) -> Scene:
    """Dress `source` from `references` and deform it to `target`, on its own background and at the photo's size.

    `view` is another photo of the same person, whose layers are drawn in place of those of `source`.
    """
    model, view = source.model, view or source
    outfit, frame = view.get_outfit(references), (model.pixels.shape[1], model.pixels.shape[0])
    rig = model.rig.with_pose(target)
    rig = rig if view is source else adopt_neck_length(rig, view.model.rig)

    def build_stack(rig: Rig) -> LayerStack:
        stack = _apply_fits(pose_outfit(outfit.model, outfit, rig), outfit, redraws_all=view is not source)
        return register_to_layout(stack, frame, layout_network) if layout_network and stack.novelties.any() else stack

    stack = build_stack(rig)
    if handover := find_handover([layer for layers in outfit.worn.values() for layer in layers], rig):
        stack = replace(stack, handover=(build_stack(handover[0]), handover[1]))
    return Scene(model, outfit, stack, source.background, Viewport.from_frame(frame, frame))


def _apply_fits(stack: LayerStack, outfit: Outfit, *, redraws_all: bool) -> LayerStack:
    """Return `stack` with the layers in `outfit.fits` fitted, and marked as different from the photo."""
    layers, motions = list(stack.layers), stack.motions.copy()
    motions[1:] = np.maximum(motions[1:], redraws_all)
    for index, posed in enumerate(layers):
        fit = outfit.fits.get(posed.layer) if isinstance(posed.layer, Layer) else None
        if fit or redraws_all:
            vertices = fit.apply(posed.layer.part, posed.vertices, stack.rig) if fit else posed.vertices
            layers[index] = replace(posed, vertices=vertices, motion=np.ones_like(posed.motion))
            motions[posed.layer.region] = 1
    return replace(stack, layers=layers, motions=motions)
