"""The training loop that all networks share."""

import itertools
import math
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import torch
from tqdm import tqdm

from shature.errors import ShaTureError
from shature.training.distributed import DistributedContext

_UNTIMED_STEPS = 2  # the first steps also start the workers and capture a CUDA graph
_TIMING_WINDOW_STEPS = 300  # of the moving average of a step's duration
_FIT_TIME_FRACTION = 0.97  # of the remaining time, that a fitted schedule fills
_MAX_SECONDS = 1e9  # replaces an infinite time limit in the mean over processes


@dataclass(frozen=True)
class TrainerOptions:
    """The settings of one invocation. They are not stored with a run."""

    device: torch.device
    minutes: float = math.inf  # time limit
    fit: bool = False  # set the number of steps so that the schedule ends within `minutes`
    save_every: int = 250  # steps
    workers: int = 1  # data loader processes

    def __post_init__(self) -> None:
        if not self.minutes >= 0:
            raise ShaTureError(f"--minutes must be at least 0, not {self.minutes}.")
        if self.fit and math.isinf(self.minutes):
            raise ShaTureError("--fit needs a time limit: give --minutes.")

    def compute_deadline(self) -> float:
        """Return the `time.monotonic()` value at which `minutes` from now have passed."""
        return time.monotonic() + 60 * self.minutes


class Progress(NamedTuple):
    steps: int  # completed by every task
    finished: bool


class TrainingTask[BatchType](ABC):
    """A network with its objective, as `run_training_loop` drives it."""

    def __init__(self, total_steps: int) -> None:
        self.total_steps, self.completed_steps, self.elapsed_minutes = total_steps, 0, 0.0

    @property
    def is_finished(self) -> bool:
        return self.completed_steps >= self.total_steps

    @abstractmethod
    def train_step(self, batch: BatchType) -> dict[str, float]:
        """Update the weights. Return the losses by name, and `gradient_norm`."""

    def set_total_steps(self, total_steps: int) -> None:
        self.total_steps = total_steps

    def save_checkpoint(self, mean_metrics: dict[str, float]) -> None:  # noqa: B027
        """Store the state and the mean metrics since the previous call. Only a resumable task overrides this."""


def run_training_loop[BatchType](
    tasks: Sequence[TrainingTask[BatchType]],
    batches: Iterable[BatchType],
    context: DistributedContext,
    options: TrainerOptions,
    deadline: float = math.inf,
) -> Progress:
    """Train `tasks` on the same `batches` until all are finished or `time.monotonic()` passes `deadline`.

    A resumed task that is ahead of the others is skipped until they reach its step.
    """
    first_step = step = min(task.completed_steps for task in tasks)
    batch_iterator = itertools.chain(batches)  # lazy, so that finished tasks start no workers
    histories: dict[TrainingTask[BatchType], list[dict[str, float]]] = defaultdict(list)
    is_timed_out, mean_step_seconds, is_silent = False, 0.0, not context.is_main_process
    with tqdm(desc="Training", total=tasks[0].total_steps, initial=step, mininterval=1, disable=is_silent) as bar:
        while not (is_timed_out or all(task.is_finished for task in tasks)):
            start_time = time.monotonic()
            batch = next(batch_iterator)
            wait_seconds = time.monotonic() - start_time
            active_tasks = [task for task in tasks if task.completed_steps == step]
            for task in active_tasks:
                histories[task].append(_run_step(task, batch, wait_seconds))
            step += 1
            bar.update()

            remaining_seconds = context.average_scalar(min(deadline - time.monotonic(), _MAX_SECONDS))
            is_timed_out = remaining_seconds <= 0
            if options.fit and (timed_steps := step - first_step - _UNTIMED_STEPS) > 0:
                step_seconds = context.average_scalar(time.monotonic() - start_time)
                mean_step_seconds += (step_seconds - mean_step_seconds) / min(timed_steps, _TIMING_WINDOW_STEPS)
                bar.total = step + max(0, int(_FIT_TIME_FRACTION * remaining_seconds / mean_step_seconds))
                for task in tasks:
                    task.set_total_steps(bar.total)

            for task in active_tasks:
                if is_timed_out or task.is_finished or step % options.save_every == 0:
                    mean_metrics = _average_metrics(histories.pop(task))
                    bar.set_postfix(mean_metrics)
                    if context.is_main_process:
                        task.save_checkpoint(mean_metrics)
    return Progress(step, all(task.is_finished for task in tasks))


def _run_step[BatchType](task: TrainingTask[BatchType], batch: BatchType, wait_seconds: float) -> dict[str, float]:
    """Return the step's losses, and as `waiting` the fraction of its duration spent waiting for the batch."""
    start_time = time.monotonic()
    metrics = task.train_step(batch)
    if not math.isfinite(metrics.pop("gradient_norm")):
        raise ShaTureError(
            f"The gradient is not finite at step {task.completed_steps}. Nothing was saved from that step: "
            "check the data, or lower the learning rate."
        )
    seconds = wait_seconds + time.monotonic() - start_time
    task.completed_steps += 1
    task.elapsed_minutes += seconds / 60
    return metrics | {"waiting": wait_seconds / seconds}


def _average_metrics(history: list[dict[str, float]]) -> dict[str, float]:
    """Return each metric's mean over the steps that reported it."""
    names = dict.fromkeys(name for metrics in history for name in metrics)
    return {name: round(fmean(metrics[name] for metrics in history if name in metrics), 4) for name in names}
