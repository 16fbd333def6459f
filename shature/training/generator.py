"""Generator training: the runs and their data loader, connected to the training loop."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import takewhile
from pathlib import Path

import cv2
from torch.utils.data import DataLoader

from shature.training.batch import Batch
from shature.training.distributed import DistributedContext
from shature.training.loop import Progress, TrainerOptions, run_training_loop
from shature.training.replay_buffer import ReplayBuffer, collate_half_precision
from shature.training.run import Run, RunConfig, lock_run_directory
from shature.training.samples import Samples


def train(run_configs: Mapping[Path, RunConfig], options: TrainerOptions, start_from: Path | None = None) -> Progress:
    """Train the run in each directory to its last step, or for `options.minutes`.

    All runs train on the first run's samples, which are built only once. New runs load the checkpoint `start_from`.
    """
    deadline, context = options.compute_deadline(), DistributedContext(options.device)
    with ExitStack() as stack:
        if context.is_main_process:
            for directory in run_configs:
                stack.enter_context(lock_run_directory(directory))
        runs = [Run(config, directory, context, start_from) for directory, config in run_configs.items()]
        first_step = min(run.completed_steps for run in runs)
        batches = stack.enter_context(_open_batches(runs[0], first_step, context, options.workers))
        if len(runs) > 1:
            batches = _launch_concurrently(runs, batches)
        return run_training_loop(runs, batches, context, options, deadline)


def _launch_concurrently(runs: Sequence[Run], batches: Iterable[Batch]) -> Iterator[Batch]:
    """Yield each batch after beginning every run's step on it. One small network can't keep a GPU busy."""
    for batch in batches:
        step_index = min(run.completed_steps for run in runs)
        for run in runs:
            if run.completed_steps == step_index:
                run.trainer.launch_step(batch, step_index)
        yield batch


@contextmanager
def _open_batches(
    run: Run, first_step: int, context: DistributedContext, worker_count: int
) -> Iterator[Iterable[Batch]]:
    """Yield this process's endless batches from `first_step` on, through a replay buffer if the run has one."""
    config, model_config, stop_event = run.training_config, run.config.config, threading.Event()
    local_batch_size = config.batch_size // context.process_count
    indices = context.get_sample_indices(first_step, config.batch_size)
    batches: Iterable[Batch] = DataLoader(
        Samples(run.datasets, model_config, config),
        sampler=takewhile(lambda _: not stop_event.is_set(), indices),
        batch_size=1 if config.replay_capacity else local_batch_size,
        num_workers=worker_count,
        in_order=not config.replay_capacity,
        collate_fn=collate_half_precision if config.replay_capacity else Batch.join,
        worker_init_fn=_limit_worker_threads,
        multiprocessing_context="spawn" if worker_count else None,  # OpenCV's threads do not survive a fork
    )
    with ExitStack() as stack:
        if config.replay_capacity:
            row_count = local_batch_size * (config.crops_per_sample if model_config.guide else 1)
            buffer = ReplayBuffer(batches, config.replay_capacity, row_count, context.device)
            batches = stack.enter_context(closing(buffer))
        stack.callback(stop_event.set)  # runs first, so that the buffer's source ends
        yield batches


def _limit_worker_threads(worker_index: int) -> None:
    cv2.setNumThreads(1)
