"""Exports a generator to ONNX, and checks the file against PyTorch."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from shature.errors import ShaTureError
from shature.io.checkpoints import find_checkpoint, load_generator
from shature.io.files import PathLike, atomic_write
from shature.models.example_inputs import make_example_inputs
from shature.models.signals import Inputs

_SIZE_MULTIPLE, _MAX_SIDE = 16, 2048  # pixels
_MAX_DIFFERENCE = 0.004  # between the outputs of ONNX Runtime and PyTorch; half a level of 255 in an image
_MAX_BATCH_SIZE = 64


class _FlatGenerator(nn.Module):
    """A generator with plain tensors as its arguments, and its outputs by name."""

    def __init__(self, generator: nn.Module) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, *tensors: Tensor) -> dict[str, Tensor]:
        output = self.generator(Inputs(*tensors))
        outputs = {"output": output.image, "matte": output.matte} | (output.blend._asdict() if output.blend else {})
        return {name: tensor for name, tensor in outputs.items() if tensor is not None}


def export_onnx(
    checkpoint: PathLike, path: PathLike, size: tuple[int, int] | None = None, batch_size: int = 1
) -> float:
    """Write the generator in `checkpoint` for `batch_size` images of `size` (width, height).

    Return the largest difference between the outputs of ONNX Runtime and PyTorch on random inputs. The file's inputs
    are those fields of `Inputs` that the network reads.
    """
    import onnxruntime

    if Path(path).suffix != ".onnx":
        raise ShaTureError(f"{path} does not end in .onnx: change its suffix.")
    if size and not all(0 < side <= _MAX_SIDE and side % _SIZE_MULTIPLE == 0 for side in size):
        raise ShaTureError(f"size must be multiples of {_SIZE_MULTIPLE} up to {_MAX_SIDE}, not {size[0]}×{size[1]}.")
    if not 0 < batch_size <= _MAX_BATCH_SIZE:
        raise ShaTureError(f"batch_size must be from 1 to {_MAX_BATCH_SIZE}, not {batch_size}.")
    generator, _ = load_generator(find_checkpoint(checkpoint))
    for module in list(filter(parametrize.is_parametrized, generator.modules())):
        parametrize.remove_parametrizations(module, "weight")  # spectral normalization becomes a constant
    model = _FlatGenerator(generator).eval().requires_grad_(False)
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        traced, tested = (make_example_inputs(generator.config, size, batch_size) for _ in range(2))
    expected = model(*tested)
    program = torch.onnx.export(
        model, tuple(traced), input_names=Inputs._fields, output_names=list(expected), verbose=False
    )
    assert program is not None
    graph_inputs = program.model.graph.inputs
    for unused in [value for value in graph_inputs if not value.uses()]:
        graph_inputs.remove(unused)
    content = program.model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    outputs = session.run(None, {each.name: getattr(tested, each.name).numpy() for each in session.get_inputs()})
    pairs = zip(outputs, expected.values(), strict=True)
    difference = float(np.max([np.abs(output - tensor.numpy()).max() for output, tensor in pairs]))
    if not difference <= _MAX_DIFFERENCE:
        raise ShaTureError(
            f"The ONNX graph of {checkpoint} differs from PyTorch by {difference:.2g}: nothing was written."
        )
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(content)
    return difference
