"""Device, precision and gradient averaging, for one process or those started by `accelerate launch` or `torchrun`."""

import sys
from contextlib import AbstractContextManager
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from shature.errors import ShaTureError
from shature.imageops.tensors import get_reduced_dtype


class DistributedContext:
    def __init__(self, device: torch.device) -> None:
        # bfloat16 has the range of float32, so there is no loss scaler and no scaler state to save.
        is_cuda = device.type == "cuda"
        has_bfloat16 = torch.cuda.is_bf16_supported(False) if is_cuda else get_reduced_dtype(device) is not None
        self._accelerator = Accelerator(cpu=device.type == "cpu", mixed_precision="bf16" if has_bfloat16 else "no")
        self.process_count: int = self._accelerator.num_processes
        self.is_main_process: bool = self._accelerator.is_main_process
        self.device: torch.device = self._accelerator.device if self.process_count > 1 else device

    def autocast(self) -> AbstractContextManager[Any]:
        return self._accelerator.autocast()

    def get_sample_indices(self, first_step: int, batch_size: int) -> range:
        """Return this process's sample indices. Together, the processes get the batches that one process would."""
        if batch_size % self.process_count:
            raise ShaTureError(
                f"The batch size {batch_size} is not divisible by {self.process_count} processes: change --batch."
            )
        return range(first_step * batch_size + self._accelerator.process_index, sys.maxsize, self.process_count)

    def update_parameters(self, network: nn.Module, optimizer: torch.optim.Optimizer, loss: Tensor) -> Tensor:
        """Take one optimizer step on `loss`, averaged over the processes. Return the gradient's L2 norm.

        An explicit reduction replaces DistributedDataParallel, which does not support a discriminator that is frozen
        in one pass and called twice in the next.
        """
        optimizer.zero_grad()
        loss.backward()
        gradients = [parameter.grad for parameter in network.parameters() if parameter.grad is not None]
        if self.process_count > 1:
            self._average_tensors(gradients + [buffer for buffer in network.buffers() if buffer.is_floating_point()])
        optimizer.step()
        return nn.utils.get_total_norm(gradients)

    def average_scalar(self, value: float) -> float:
        """Return the mean over the processes, so that all of them make the same decision from it."""
        if self.process_count == 1:
            return value
        return float(self._accelerator.reduce(torch.tensor([value], device=self.device), "mean"))

    def _average_tensors(self, tensors: list[Tensor]) -> None:
        """Replace each tensor with its mean over the processes, in a single collective call."""
        mean = self._accelerator.reduce(torch.cat([tensor.flatten() for tensor in tensors]), "mean")
        for tensor, chunk in zip(tensors, mean.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(chunk.view(tensor.shape))
