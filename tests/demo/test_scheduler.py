import asyncio
import threading
from functools import partial

from demo import scheduler
from demo.scheduler import ClientId, JobScheduler, Priority
from shature import ShaTureError
from tests.demo.support import run_coroutine

FLOODER, OTHER = ClientId("a", "flooder"), ClientId("a", "other")


def run_jobs(monkeypatch, jobs, *, max_pending_count=32, cancelled_name=None):
    """Queue (name, client, is_preview) `jobs` behind a busy worker. Return the names in run order, and the rejected."""
    monkeypatch.setattr(scheduler, "WORKER_COUNT", 1)
    started_names, release_event = [], threading.Event()

    async def submit_jobs():
        run_job = JobScheduler(max_pending_count).run_job
        tasks = {"blocker": asyncio.create_task(run_job(FLOODER, partial(release_event.wait, 30)))}
        for name, client, is_preview in jobs:
            job = run_job(
                client, partial(started_names.append, name), Priority.PREVIEW if is_preview else Priority.NORMAL
            )
            tasks[name] = asyncio.create_task(job)
        await asyncio.sleep(0)
        if cancelled_name:
            tasks[cancelled_name].cancel()
        release_event.set()
        results = await asyncio.gather(*tasks.values(), return_exceptions=True)
        return [name for name, result in zip(tasks, results, strict=True) if isinstance(result, ShaTureError)]

    return started_names, run_coroutine(submit_jobs())


def test_clients_take_turns(monkeypatch):
    jobs = [(name, FLOODER if name[0] == "f" else OTHER, False) for name in ("f1", "f2", "f3", "o1", "o2")]
    assert run_jobs(monkeypatch, jobs) == (["o1", "f1", "o2", "f2", "f3"], [])


def test_new_sessions_from_one_address_do_not_overtake_another_address(monkeypatch):
    jobs = [(name, ClientId(name[0], name), False) for name in ("a1", "a2", "a3", "b1")]
    assert run_jobs(monkeypatch, jobs)[0] == ["b1", "a1", "a2", "a3"]


def test_previews_run_first_but_do_not_starve_other_jobs(monkeypatch):
    jobs = [("export", OTHER, False), ("preview", FLOODER, True)]
    monkeypatch.setattr(scheduler, "_MAX_POSTPONEMENT_SECONDS", 600)
    assert run_jobs(monkeypatch, jobs)[0] == ["preview", "export"]
    monkeypatch.setattr(scheduler, "_MAX_POSTPONEMENT_SECONDS", -1)
    assert run_jobs(monkeypatch, jobs)[0] == ["export", "preview"]


def test_full_queue_rejects_the_client_with_the_longest_backlog(monkeypatch):
    jobs = [(name, FLOODER if name[0] == "f" else OTHER, False) for name in ("f1", "f2", "f3", "o1")]
    assert run_jobs(monkeypatch, jobs, max_pending_count=3) == (["o1", "f1", "f2"], ["f3"])


def test_cancelled_job_does_not_run(monkeypatch):
    jobs = [("abandoned", OTHER, False), ("awaited", OTHER, False)]
    assert run_jobs(monkeypatch, jobs, cancelled_name="abandoned")[0] == ["awaited"]


def test_one_client_leaves_a_worker_free_for_others():
    async def run_beside_flood():
        run_job, release_event = JobScheduler().run_job, threading.Event()
        flood = asyncio.gather(*(run_job(FLOODER, partial(release_event.wait, 10)) for _ in range(3)))
        await asyncio.sleep(0)
        await run_job(OTHER, release_event.set)
        return await flood

    assert run_coroutine(run_beside_flood()) == [True] * 3


def test_long_jobs_of_many_clients_leave_workers_for_a_preview_and_a_result():
    async def run_beside_long_jobs():
        run_job, release_event, barrier = JobScheduler().run_job, threading.Event(), threading.Barrier(2, timeout=10)
        wait = partial(release_event.wait, 10)
        long_jobs = asyncio.gather(*(run_job(ClientId(name, name), wait, Priority.BACKGROUND) for name in "xyz"))
        await asyncio.sleep(0)
        await asyncio.gather(run_job(OTHER, barrier.wait), run_job(OTHER, barrier.wait, Priority.PREVIEW))
        release_event.set()
        return await long_jobs

    assert run_coroutine(run_beside_long_jobs()) == [True] * 3
