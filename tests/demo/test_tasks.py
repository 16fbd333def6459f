import asyncio
import threading
import time
from functools import partial

import pytest

from demo import tasks
from demo.scheduler import ClientId, JobScheduler
from demo.tasks import TaskRegistry
from shature import ShaTureError
from tests.demo.support import run_coroutine

FLOODER, OTHER = ClientId("a", "flooder"), ClientId("a", "other")


def run_until_cancelled(context, cancelled_event):
    try:
        for _ in range(1000):
            context.run_job(partial(time.sleep, 0.01))
    except ShaTureError:
        cancelled_event.set()


def test_polls_return_each_update_once_and_then_the_result():
    def count_to_three(context):
        for number in range(3):
            context.updates.append(context.run_job(partial(dict, number=number)))
        return "done"

    async def poll_until_done():
        registry, updates, response = TaskRegistry(JobScheduler()), [], {}
        key = registry.start_task(OTHER, count_to_three)
        while "result" not in response:
            response = await registry.poll_task(key)
            updates += response["updates"]
        return updates, response["result"]

    assert run_coroutine(poll_until_done()) == ([{"number": 0}, {"number": 1}, {"number": 2}], "done")


@pytest.mark.parametrize("is_polled", [True, False])
def test_task_stops_when_its_client_leaves(monkeypatch, is_polled):
    monkeypatch.setattr(tasks, "_LEASE_SECONDS", 0.05)
    function = partial(run_until_cancelled, cancelled_event=(event := threading.Event()))

    async def abandon_task():
        registry = TaskRegistry(JobScheduler())
        if is_polled:
            registry.start_task(OTHER, function)
        else:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(registry.run_task(OTHER, function), 0.05)
        return await asyncio.to_thread(event.wait, 5)

    assert run_coroutine(abandon_task())


def test_client_with_the_most_tasks_loses_its_newest(monkeypatch):
    monkeypatch.setattr(tasks, "MAX_TASK_COUNT", 2)
    monkeypatch.setattr(tasks, "_POLL_SECONDS", 0)
    event = threading.Event()

    async def find_stopped_tasks():
        registry = TaskRegistry(JobScheduler())
        keys = [registry.start_task(client, lambda _: event.wait(10)) for client in (FLOODER, FLOODER, OTHER)]
        responses = await asyncio.gather(*map(registry.poll_task, keys), return_exceptions=True)
        event.set()
        return [isinstance(response, ShaTureError) for response in responses]

    assert run_coroutine(find_stopped_tasks()) == [False, True, False]
