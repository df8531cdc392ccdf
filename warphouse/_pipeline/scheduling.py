"""Keeps the workers busy with whole small files and the parts of large ones, holding few in hand at once."""

import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from warphouse._pipeline import tasks
from warphouse._pipeline.tasks import Job, PartResult, Plan, Rows
from warphouse._pipeline.workers import Workers
from warphouse._system.scratch import scratch_folder
from warphouse.errors import MissingExtraError, ReadError, WarphouseError

Outcome = Rows | ReadError | MissingExtraError


@dataclass
class _Reading:
    job: Job
    plan: Plan | None = None
    results: dict[int, PartResult] = field(default_factory=dict)
    ended: bool = False
    credited: int = 0


def read_all(
    jobs: Sequence[Job], workers: Workers, advance: Callable[[int], None], on_last_task: Callable[[], None]
) -> Generator[tuple[Job, Outcome]]:
    """Each job's outcome, as it comes. `advance` hears of the input bytes that have been read.

    `on_last_task` is called while a worker orders the launches of the last file, when this process has nothing to do.
    """
    with tempfile.TemporaryDirectory(dir=scratch_folder(), ignore_cleanup_errors=True) as folder:
        scratch = Path(folder) if workers.share_disk else None
        cores_each = max(workers.count // max(len(jobs), 1), 1)
        queue: deque[tuple[_Reading, int | None, tuple[Any, ...]]] = deque(
            (_Reading(job), None, (tasks.load, job, scratch, cores_each)) for job in jobs
        )
        running: dict[Any, tuple[_Reading, int | None]] = {}
        while queue or running:
            while queue and len(running) < 2 * workers.count - (workers.count == 1):
                reading, index, call = queue.popleft()
                if not reading.ended:
                    running[workers.submit(*call)] = (reading, index)
            is_ordering = all(each.plan and index is None for each, index in running.values())
            if is_ordering and len(running) == 1 and not queue:
                on_last_task()
            for future in workers.first_done(running) if running else ():
                reading, index = running.pop(future)
                job, outcome = reading.job, _outcome(future)
                size = job.surveyed.candidate.file.size
                if reading.ended:
                    continue
                if isinstance(outcome, Plan):
                    reading.plan = outcome
                    calls = [(tasks.read_part, job, outcome.file, part, i) for i, part in enumerate(outcome.parts)]
                    queue.extendleft((reading, i, call) for i, call in reversed(list(enumerate(calls))))
                elif isinstance(outcome, PartResult):
                    assert reading.plan is not None and index is not None
                    reading.results[index], count = outcome, len(reading.plan.parts)
                    reading.credited += size // (count + 1)
                    advance(size // (count + 1))
                    if len(reading.results) == count:
                        results = [reading.results.pop(i) for i in range(count)]
                        idle_cores = max(workers.count - len(running) - len(queue), 1)
                        queue.appendleft((reading, None, (tasks.finish, job, reading.plan, results, idle_cores)))
                else:
                    reading.ended = True
                    if reading.plan:
                        shutil.rmtree(reading.plan.file.scratch, ignore_errors=True)
                    advance(size - reading.credited)
                    yield job, outcome


def _outcome(future: Any) -> Outcome | Plan | PartResult:
    try:
        outcome: Rows | Plan | PartResult = future.result()
    except (ReadError, MissingExtraError) as error:
        return error
    except BrokenExecutor as error:
        raise WarphouseError(
            "a worker process died, most likely for lack of memory. Run again with a lower WARPHOUSE_WORKERS"
        ) from error
    return outcome
