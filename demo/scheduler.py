"""Fair scheduling of clients' jobs on a fixed number of worker threads."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

from cachetools import LRUCache

from shature.errors import ShaTureError

WORKER_COUNT = 3  # more threads would share the same cores, and each would allocate its own buffers
MAX_PENDING_COUNT = 32  # with WORKER_COUNT, below the 40 calls that Gradio's queue runs concurrently
_MAX_NON_PREVIEW_COUNT, _MAX_BACKGROUND_COUNT = 2, 1  # running jobs; the last worker is reserved for previews
_MAX_POSTPONEMENT_SECONDS = 2.0  # how long previews may overtake another job


class Priority(Enum):
    PREVIEW = auto()
    NORMAL = auto()
    BACKGROUND = auto()  # one step of a video or a batch


class ClientId(NamedTuple):
    """Clients choose their `session`, so resources are divided by `address` first."""

    address: str
    session: str


def find_largest_consumer(usage: Counter[ClientId]) -> ClientId:
    """Return the client with the highest `usage` at the address with the highest total."""
    address_usage: Counter[str] = Counter()
    for client, amount in usage.items():
        address_usage[client.address] += amount
    return max(usage, key=lambda client: (address_usage[client.address], usage[client]))


async def run_until_disconnect[T](work: Awaitable[T], disconnect: Awaitable[object]) -> T | None:
    """Return the result of `work`, or cancel it and return None if `disconnect` completes first."""
    work_future, disconnect_future = asyncio.ensure_future(work), asyncio.ensure_future(disconnect)
    try:
        await asyncio.wait([work_future, disconnect_future], return_when=asyncio.FIRST_COMPLETED)
        return work_future.result() if work_future.done() else None
    finally:
        work_future.cancel()
        disconnect_future.cancel()


@dataclass(eq=False)
class _Job:
    client: ClientId
    function: Callable[[], Any]
    priority: Priority
    result: asyncio.Future[Any]
    submit_time: float = field(default_factory=time.monotonic)


class JobScheduler:
    """Round-robin between clients, previews first. Use it from one event loop only.

    A client runs at most one job of each priority at a time, so its drag never waits for its own export.
    """

    def __init__(self, max_pending_count: int = MAX_PENDING_COUNT) -> None:
        self._executor, self._max_pending_count = ThreadPoolExecutor(WORKER_COUNT), max_pending_count
        self._pending: list[_Job] = []
        self._running: list[_Job] = []
        self._last_start_times: LRUCache[ClientId | str, float] = LRUCache(4096)

    async def run_job[T](self, client: ClientId, function: Callable[[], T], priority: Priority = Priority.NORMAL) -> T:
        """Return `function()`, called on a worker. Cancelling the caller discards a job that has not started."""
        job = _Job(client, function, priority, asyncio.get_running_loop().create_future())
        self._pending.append(job)
        self._start_jobs()
        if len(self._pending) > self._max_pending_count:
            self._reject_job()
        return await job.result

    def _reject_job(self) -> None:
        """Fail the newest job of the client with the longest backlog."""
        client = find_largest_consumer(Counter(job.client for job in self._pending))
        job = next(job for job in reversed(self._pending) if job.client == client)
        self._pending.remove(job)
        job.result.set_exception(ShaTureError("The server has too many pending requests: try again in a moment."))

    def _get_sort_key(self, job: _Job) -> tuple[float, ...]:
        is_preview = job.priority is Priority.PREVIEW
        is_urgent = is_preview or time.monotonic() - job.submit_time > _MAX_POSTPONEMENT_SECONDS
        last_start_times = (self._last_start_times.get(key, 0.0) for key in (job.client.address, job.client))
        return not is_urgent, *last_start_times, not is_preview, job.submit_time

    def _can_start(self, job: _Job) -> bool:
        if any((other.client, other.priority) == (job.client, job.priority) for other in self._running):
            return False
        counts = Counter(other.priority for other in (*self._running, job))
        non_preview_count = counts.total() - counts[Priority.PREVIEW]
        return non_preview_count <= _MAX_NON_PREVIEW_COUNT and counts[Priority.BACKGROUND] <= _MAX_BACKGROUND_COUNT

    def _start_jobs(self) -> None:
        self._pending = [job for job in self._pending if not job.result.cancelled()]
        while len(self._running) < WORKER_COUNT:
            eligible = list(filter(self._can_start, self._pending))
            if not eligible:
                return
            job = min(eligible, key=self._get_sort_key)
            self._pending.remove(job)
            self._running.append(job)
            self._last_start_times[job.client] = self._last_start_times[job.client.address] = time.monotonic()
            execution = asyncio.get_running_loop().run_in_executor(self._executor, job.function)
            execution.add_done_callback(partial(self._finish_job, job))

    def _finish_job(self, job: _Job, execution: asyncio.Future[Any]) -> None:
        self._running.remove(job)
        error = execution.exception()
        if not job.result.cancelled():
            if error:
                job.result.set_exception(error)
            else:
                job.result.set_result(execution.result())
        self._start_jobs()
