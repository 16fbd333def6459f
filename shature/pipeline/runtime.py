"""Batched inference of a generator on one device, with reduced precision and CUDA graphs."""

import copy
import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import nn
from torch.nn.utils import parametrize

from shature.imageops.tensors import get_reduced_dtype, reduced_precision
from shature.models.registry import Generator
from shature.models.signals import Inputs, Output
from shature.pipeline.cuda_graph import CudaGraphRunner
from shature.pipeline.tensor_tree import map_tensors

_MAX_GRAPH_COUNT = 12  # input shapes for each generator
# A device-wide synchronization in any thread invalidates a capture, so all runtimes share one lock. It also guards each
# graph's static buffers.
_CUDA_GRAPH_LOCK = threading.Lock()


class GeneratorRuntime:
    """Runs a copy of `generator`, in 16 bits where the device has them. Threads may share it."""

    def __init__(self, generator: Generator, device: torch.device, *, graphs: bool = True) -> None:
        self.device, self.module = device, copy.deepcopy(generator).eval().requires_grad_(False)
        self.module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for layer in self.module.modules():
            if isinstance(layer, nn.Conv2d) and not parametrize.is_parametrized(layer):
                layer.to(get_reduced_dtype(device) or torch.float32)  # once, where autocast would do it on every call
        self._uses_graphs = graphs and device.type == "cuda"
        self._get_graph = lru_cache(_MAX_GRAPH_COUNT)(lambda shape: CudaGraphRunner(self._run_eagerly, device))

    @torch.no_grad()  # a capture in inference mode would make CUDA's generator state read-only for a later training
    def __call__(self, requests: Sequence[Inputs]) -> list[Output]:
        """Return one output on the CPU for each request. Requests of the same size run as one batch."""
        batches, outputs = defaultdict(list), {}
        for index, inputs in enumerate(requests):
            batches[inputs.image.shape].append(index)
        for indices in batches.values():
            output = self._run_batch(Inputs.join([requests[index] for index in indices]))
            for row, index in enumerate(indices):
                outputs[index] = map_tensors(lambda each, row=row: each[row : row + 1], output)  # type: ignore[misc]
        return [outputs[index] for index in range(len(requests))]

    def _run_batch(self, inputs: Inputs) -> Output:
        if not self._uses_graphs:
            return map_tensors(torch.Tensor.cpu, self._run_eagerly(inputs.to(self.device)))
        with _CUDA_GRAPH_LOCK:
            return map_tensors(torch.Tensor.cpu, self._get_graph(inputs.image.shape)(inputs.to(self.device)))

    def _run_eagerly(self, inputs: Inputs) -> Output:
        with reduced_precision(self.device):
            return self.module(inputs)
