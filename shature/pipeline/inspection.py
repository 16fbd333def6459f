"""Images of a generator's intermediate results: the ShaTure paper's Fig. 11, and the second paper's Fig. 5."""

import copy
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from shature.imageops.tensors import to_pixels
from shature.models.block import ShapeModule, TextureModule
from shature.models.incarnation import IncarnationBlock
from shature.models.signals import EDITABLE_CHANNEL, Inputs, Output
from shature.pipeline.pipeline import Pipeline
from shature.pipeline.runtime import GeneratorRuntime
from shature.structures.labels import PALETTE, Label
from shature.structures.person import Person

Views = dict[str, dict[str, Image.Image]]  # images by row title, then by caption

_HEATMAP_NOTE = "Each map is summed over channels and scaled to its own range."
_ROW_TEXTS = {
    "Overview": "From the photo to the result. The generator works at its own size, in a window around what it edits.",
    "Warped attributes": "What the first Texture Module of each block reads: the face, the top and the pants after "
    "its STN, from coarse to fine. Details in the result come from here.",
    "Shape features": "The output of the first Shape Module of each block, which lays out the body from the target "
    f"pose and the style. {_HEATMAP_NOTE}",
    "α: what is kept": f"The gate by which each block keeps or suppresses the source's features. {_HEATMAP_NOTE}",
    "β: what is added": f"The features that each block adds, such as what the source hides. {_HEATMAP_NOTE}",
}
_OVERVIEW_TEXTS = {
    "Labels": "The parser's label for each pixel of the photo. They decide which pixels move together.",
    "Source": "The person as the generator receives them: this model has no mesh warp.",
    "Warp": "The photo's own pixels, moved into the target pose by the mesh warp. This is the generator's input.",
    "Editable region": "Where the generator may change the warp.",
    "Detail kept": "How much of the warp's fine detail the generator lets through.",
    "Repaired": "The generator's output: the detail that it kept, and the colors that it painted.",
    "Painted": "The generator's output. It paints every pixel, so only what its modules carry arrives here.",
    "Result": "The finished person on the background, in the photo's frame.",
}
_VIRIDIS = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"]
_KEYS: dict[str, list[tuple[str, list[str]]]] = {  # by row title or caption
    "Editable region": [("fixed to editable", ["#000", "#fff"])],
    "Detail kept": [("repainted to kept", ["#000", "#fff"])],
    "Warped attributes": [("none of the three", ["#808080"])],
    "Shape features": [("low to high activation", _VIRIDIS)],
    "α: what is kept": [("suppressed to kept", _VIRIDIS)],
    "β: what is added": [("little to much added", _VIRIDIS)],
}


def inspect_transfer(pipeline: Pipeline, person: Person, **request: Any) -> Views:
    """Return the stages of `pipeline.transfer(person, **request)`. Without a change, only labels and result."""
    instrumented = copy.copy(pipeline)  # hooks on the shared network would also record other threads' calls
    instrumented.runtime = GeneratorRuntime(pipeline.generator, pipeline.device, graphs=False)
    generator = instrumented.runtime.module
    views: Views = {"Overview": {"Labels": Image.fromarray(PALETTE[person.classes])}}

    def register_view(
        module: nn.Module | None, row: str, caption: str, render: Callable[[tuple, Any], np.ndarray]
    ) -> None:
        def record_view(_: nn.Module, arguments: tuple, output: Any) -> None:
            views.setdefault(row, {})[caption] = Image.fromarray(render(arguments, output))

        if module is not None:
            module.register_forward_hook(record_view)

    def record_overview(_: nn.Module, arguments: tuple[Inputs], output: Output) -> None:
        image, conditioning = arguments[0].image, arguments[0].conditioning
        if output.matte is not None:
            images = {
                "Warp": _composite_on_white(image, conditioning[:, :1]),
                "Painted": _composite_on_white(output.image.float(), output.matte.sigmoid()),
            }
        elif output.blend is None:
            images = {"Source": image, "Painted": output.image}
        elif output.blend.matte is None:
            images = {
                "Warp": image,
                "Editable region": (2 * conditioning[:, EDITABLE_CHANNEL, None] - 1).expand_as(image),
                "Detail kept": (2 * output.blend.detail_gate - 1).expand_as(image),
                "Repaired": output.image,
            }
        else:
            matte = output.blend.matte.sigmoid()
            images = {
                "Warp": _composite_on_white(image, conditioning[:, :1]),
                "Detail kept": (2 * output.blend.detail_gate * matte - 1).expand_as(image),
            }
            images["Repaired"] = _composite_on_white(output.image, matte)
        views["Overview"] |= {caption: Image.fromarray(to_pixels(tensor[0])) for caption, tensor in images.items()}

    generator.register_forward_hook(record_overview)
    for number, block in enumerate(generator.blocks, 1):
        if isinstance(block, IncarnationBlock):
            register_view(block.alpha, "α: what is kept", f"Block {number}", lambda _, output: _render_heatmap(output))
            register_view(block.beta, "β: what is added", f"Block {number}", lambda _, output: _render_heatmap(output))
        texture, shape = (
            next((m for m in block.modules() if isinstance(m, kind)), None) for kind in (TextureModule, ShapeModule)
        )
        register_view(
            texture,
            "Warped attributes",
            f"Block {number}",
            lambda arguments, _: to_pixels(arguments[1][0].unflatten(0, (-1, 3)).sum(0)),
        )
        register_view(shape, "Shape features", f"Block {number}", lambda _, output: _render_heatmap(output))
    result = instrumented.transfer(person, **request)
    views["Overview"]["Result"] = result.image
    return views


def describe_views(views: Views, person: Person) -> list[dict[str, Any]]:
    """Return a section for each row of `views`, with a "title", a "text", a "key" and its "views".

    Each view has the same fields, with its "image" in place of "views". A key is a list of (meaning, CSS colors), in
    which several colors are a gradient.
    """
    labels = [
        (Label(label).name.lower(), [f"rgb{tuple(PALETTE[label].tolist())}"]) for label in np.unique(person.classes)
    ]
    keys, texts = _KEYS | {"Labels": labels}, _ROW_TEXTS | _OVERVIEW_TEXTS

    def describe_title(title: str) -> dict[str, Any]:
        return {"title": title, "text": texts.get(title, ""), "key": keys.get(title, [])}

    return [
        describe_title(row) | {"views": [describe_title(title) | {"image": image} for title, image in images.items()]}
        for row, images in views.items()
    ]


def _composite_on_white(image: Tensor, alpha: Tensor) -> Tensor:
    return torch.lerp(torch.ones_like(image), image, alpha)


def _render_heatmap(features: Tensor) -> np.ndarray:
    """Return (h, w, 3) uint8: a heatmap of the first sample of `features`, summed over channels as in both papers."""
    levels = cv2.normalize(features[0].float().sum(0).cpu().numpy(), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS)[..., ::-1]
