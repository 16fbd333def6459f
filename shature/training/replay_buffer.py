"""A buffer on the device that reuses each sample, for a GPU that trains faster than the workers build samples."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from queue import Empty, Queue
from typing import Self

import torch
from torch import Tensor

from shature.pipeline.tensor_tree import list_tensors, map_tensors
from shature.training.batch import Batch

_MIN_BUFFERED_BATCHES = 4  # before the first batch is sampled
_MAX_MEAN_USES = 16  # of a row; above it, sampling blocks until the source delivers more
_QUEUE_CAPACITY = 64  # source batches that wait for their transfer to the device


class ReplayBuffer:
    """Endless batches of `batch_size` rows, sampled uniformly from the latest `capacity` rows of `source`.

    Floating-point tensors are stored as `source` gives them and returned in float32.
    """

    def __init__(self, source: Iterable[Batch], capacity: int, batch_size: int, device: torch.device) -> None:
        self._capacity, self._batch_size, self._device = capacity, batch_size, device
        self._queue: Queue[Batch | Exception] = Queue(_QUEUE_CAPACITY)
        self._storage: Batch | None = None
        self.added_row_count = self._sampled_row_count = 0
        self._thread = threading.Thread(target=self._read_source, args=(source,), daemon=True)
        self._thread.start()

    def _read_source(self, source: Iterable[Batch]) -> None:
        try:
            for batch in source:
                self._queue.put(batch)
        except Exception as error:
            self._queue.put(error)

    def close(self) -> None:
        """Drain `source` until it ends, because a data loader worker aborts if it is stopped within a batch."""
        while self._thread.is_alive():
            with suppress(Empty):
                self._queue.get(timeout=0.1)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        for _ in range(self._queue.qsize()):
            self._add_rows(self._queue.get())
        self._sampled_row_count += self._batch_size
        min_row_count = max(_MIN_BUFFERED_BATCHES * self._batch_size, self._sampled_row_count / _MAX_MEAN_USES)
        while self.added_row_count < min_row_count:
            self._add_rows(self._queue.get())
        indices = torch.randint(min(self.added_row_count, self._capacity), (self._batch_size,), device=self._device)

        def gather_rows(rows: Tensor) -> Tensor:
            return rows[indices].float() if rows.is_floating_point() else rows[indices]

        return map_tensors(gather_rows, self._storage)

    def _add_rows(self, batch: Batch | Exception) -> None:
        if isinstance(batch, Exception):
            raise batch
        if self._storage is None:
            self._storage = map_tensors(
                lambda rows: rows.new_empty((self._capacity, *rows.shape[1:]), device=self._device), batch
            )
        start = self.added_row_count
        indices = torch.arange(start, start + len(batch.target), device=self._device) % self._capacity
        for stored_rows, new_rows in zip(list_tensors(self._storage), list_tensors(batch), strict=True):
            stored_rows[indices] = new_rows.to(self._device, non_blocking=True)
        self.added_row_count += len(indices)


def collate_half_precision(samples: Sequence[Batch]) -> Batch:
    """Join `samples` and convert them to float16, which halves the transfer from a worker and the buffer's memory."""
    return map_tensors(lambda tensor: tensor.half() if tensor.is_floating_point() else tensor, Batch.join(samples))
