"""Supervised training of one network, and the saving of its weights: shared by all but the generator."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from shature.errors import ShaTureError
from shature.io.weights import Header, save_weights, to_half_precision
from shature.training.distributed import DistributedContext
from shature.training.loop import TrainerOptions, TrainingTask, run_training_loop

_WEIGHT_DECAY = 0.05
_WARMUP_FRACTION = 0.1  # of the schedule
_SCHEDULE_PADDING_STEPS = 20  # OneCycleLR divides by zero if its warm-up is a single step


class SupervisedTask(TrainingTask[Sequence[Tensor]]):
    """Minimizes `compute_loss(*batch)` over the parameters of `network`, with AdamW and a one-cycle schedule."""

    def __init__(
        self,
        network: nn.Module,
        compute_loss: Callable[..., Tensor],
        total_steps: int,
        peak_learning_rate: float,
        context: DistributedContext,
    ) -> None:
        super().__init__(total_steps)
        self._network = network.to(context.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._compute_loss, self._context = compute_loss, context
        self._optimizer = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY)
        self._scheduler = torch.optim.lr_scheduler.OneCycleLR(
            self._optimizer, peak_learning_rate, total_steps + _SCHEDULE_PADDING_STEPS, pct_start=_WARMUP_FRACTION
        )

    def train_step(self, batch: Sequence[Tensor]) -> dict[str, float]:
        loss = self._compute_loss(*(tensor.to(self._context.device) for tensor in batch))
        gradient_norm = self._context.update_parameters(self._network, self._optimizer, loss)
        self._scheduler.step()
        return {"loss": loss.item(), "gradient_norm": gradient_norm.item()}

    def fit(self, batches: Iterable[Sequence[Tensor]]) -> None:
        """Train for `total_steps` steps."""
        run_training_loop([self], batches, self._context, TrainerOptions(self._context.device))


def require_new_path(output_path: Path) -> None:
    if output_path.exists(follow_symlinks=False):
        raise ShaTureError(f"{output_path} already exists, and training never overwrites it: change --output.")


def save_new_weights(output_path: Path, network: nn.Module, header: Header) -> None:
    """Save `network` in float16. If `output_path` was created during training, save beside it and raise."""
    path = output_path
    if path.exists(follow_symlinks=False):
        path = path.with_stem(f"{path.stem}-{uuid.uuid4().hex[:8]}")
    save_weights(path, to_half_precision(network.state_dict()), header)
    if path != output_path:
        raise ShaTureError(f"{output_path} was created during training and is unchanged: the weights are in {path}.")
