"""Long operations, which run as a sequence of background jobs for as long as their client polls them."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from demo.messages import Message
from demo.scheduler import ClientId, JobScheduler, Priority, find_largest_consumer
from shature.errors import ShaTureError

MAX_TASK_COUNT = 8  # each may hold a video encoder
_POLL_SECONDS = 0.4  # a poll returns after this time, or earlier if the task ends
_LEASE_SECONDS = 20.0  # without a poll, after which a task is cancelled


class TaskContext:
    """The interface between a task's thread and the event loop. Create it on the loop."""

    def __init__(self, scheduler: JobScheduler, client: ClientId) -> None:
        self._scheduler, self.client, self._loop = scheduler, client, asyncio.get_running_loop()
        self.is_cancelled = False
        self.updates: list[Message] = []  # appended by the task, and removed by a poll

    def run_job[T](self, function: Callable[[], T]) -> T:
        """Block until `function` has run as a background job. Raises `ShaTureError` once the task is cancelled."""

        def call_unless_cancelled() -> T:
            if self.is_cancelled:
                raise ShaTureError("The task was cancelled.")
            return function()

        job = self._scheduler.run_job(self.client, call_unless_cancelled, Priority.BACKGROUND)
        return asyncio.run_coroutine_threadsafe(job, self._loop).result()


@dataclass(frozen=True)
class _Task:
    context: TaskContext
    result: asyncio.Future[Any]


class TaskRegistry:
    """Use it from one event loop only. Keys passed to its methods are untrusted input."""

    def __init__(self, scheduler: JobScheduler) -> None:
        self._scheduler, self._executor = scheduler, ThreadPoolExecutor(2 * MAX_TASK_COUNT)
        self._tasks: dict[str, _Task] = {}
        self._leases: dict[str, asyncio.TimerHandle] = {}

    def start_task(self, client: ClientId, function: Callable[[TaskContext], Any]) -> str:
        """Call `function` on its own thread, and return the task's key. It is cancelled unless it is polled."""
        key = self._add_task(client, function)
        self._renew_lease(key)
        return key

    async def run_task[T](self, client: ClientId, function: Callable[[TaskContext], T]) -> T:
        """Return the result of `function` as a task. Cancelling the caller cancels it."""
        key = self._add_task(client, function)
        try:
            result = self._get_task(key).result
            await asyncio.wait([result])
            return self._get_task(key).result.result()
        finally:
            self.cancel_task(key)

    async def poll_task(self, key: object) -> Message:
        """Return the "updates" since the last poll, and the "result" once the task has ended, or raise its error."""
        task = self._get_task(key)
        self._renew_lease(str(key))
        await asyncio.wait([task.result], timeout=_POLL_SECONDS)
        is_done, updates = self._get_task(key).result.done(), task.context.updates
        response = {"updates": [updates.pop(0) for _ in range(len(updates))]}
        if not is_done:
            return response
        self.cancel_task(key)
        return response | {"result": task.result.result()}

    def cancel_task(self, key: object) -> None:
        """Stop the task before its next job, and discard its result."""
        with suppress(KeyError):
            task = self._tasks.pop(str(key))
            task.context.is_cancelled = True
            if not task.result.cancel():
                task.result.exception()  # or asyncio would log an error that nobody retrieved
            self._leases.pop(str(key)).cancel()

    def _add_task(self, client: ClientId, function: Callable[[TaskContext], Any]) -> str:
        """Beyond `MAX_TASK_COUNT`, the client with the most tasks loses its newest one."""
        key, context = secrets.token_urlsafe(24), TaskContext(self._scheduler, client)

        def call_function() -> Any:
            with suppress(CancelledError):  # the server is shutting down
                return function(context)

        self._tasks[key] = _Task(context, asyncio.get_running_loop().run_in_executor(self._executor, call_function))
        if len(self._tasks) > MAX_TASK_COUNT:
            owners = {key: task.context.client for key, task in reversed(self._tasks.items())}
            largest_consumer = find_largest_consumer(Counter(owners.values()))
            self.cancel_task(next(key for key, owner in owners.items() if owner == largest_consumer))
        return key

    def _get_task(self, key: object) -> _Task:
        if str(key) not in self._tasks:
            raise ShaTureError("The server stopped the task, because it has too many or lost contact: try again.")
        return self._tasks[str(key)]

    def _renew_lease(self, key: str) -> None:
        if key in self._leases:
            self._leases[key].cancel()
        if key in self._tasks:
            self._leases[key] = asyncio.get_running_loop().call_later(_LEASE_SECONDS, self.cancel_task, key)
