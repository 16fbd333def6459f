"""Capture of a function's kernels in a CUDA graph, which replays them with a single launch."""

from collections.abc import Callable

import torch

from shature.pipeline.tensor_tree import list_tensors, map_tensors


class CudaGraphRunner[InputType, OutputType]:
    """Run `function` eagerly on the first call, capture it on the second, and replay the graph from then on.

    `function` takes nested tensors of fixed shapes and must not synchronize with the host. Each call overwrites the
    tensors that the previous call returned.
    """

    def __init__(self, function: Callable[[InputType], OutputType], device: torch.device) -> None:
        self._function, self._device, self._is_warmed_up = function, device, False
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)
        self._buffers: tuple[InputType, OutputType] | None = None

    def __call__(self, inputs: InputType) -> OutputType:
        with torch.cuda.device(self._device):
            if not self._is_warmed_up:  # cuDNN selects its kernels, and optimizers allocate their state
                torch.cuda.synchronize()
                with torch.cuda.stream(self._stream):
                    outputs, self._is_warmed_up = self._function(inputs), True
                torch.cuda.synchronize()
                return outputs
            if self._buffers is None:
                static_inputs = map_tensors(torch.clone, inputs)
                with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                    self._buffers = static_inputs, self._function(static_inputs)
            static_inputs, static_outputs = self._buffers
            for buffer, tensor in zip(list_tensors(static_inputs), list_tensors(inputs), strict=True):
                buffer.copy_(tensor)
            self._graph.replay()
            return static_outputs
