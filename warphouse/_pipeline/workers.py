"""The processes that tasks run in."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager
from typing import Any

from warphouse._system.parallel import worker_count


class Workers:
    """Runs each task at once, in this process. Subclasses run them elsewhere."""

    count = 1
    share_disk = False

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        future: futures.Future[Any] = futures.Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def first_done(self, pending: Iterable[Any]) -> Iterable[Any]:
        return futures.wait(pending, return_when=futures.FIRST_COMPLETED).done

    def map(self, function: Callable[..., Any], arguments: Iterable[tuple[Any, ...]]) -> list[Any]:
        return [future.result() for future in [self.submit(function, *each) for each in arguments]]


class _Pool(Workers):
    share_disk = True

    def __init__(self, executor: futures.Executor, count: int) -> None:
        self._executor, self.count = executor, count

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._executor.submit(function, *arguments)


def _start_worker(parent: int) -> None:
    import pyarrow

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    pyarrow.set_cpu_count(1)


@contextmanager
def local_workers(worthwhile: bool) -> Iterator[Workers]:
    count = worker_count()
    if not worthwhile or count == 1 or multiprocessing.current_process().daemon:
        yield Workers()
        return
    executor: Any
    # Forking saves each worker its imports, but is safe only while no thread and no query engine may hold a lock.
    if (
        sys.platform == "linux"
        and threading.active_count() == 1
        and not {"duckdb", "polars", "obstore"} & sys.modules.keys()
    ):
        executor = futures.ProcessPoolExecutor(
            count, multiprocessing.get_context("fork"), _start_worker, (os.getpid(),)
        )
    else:
        import loky  # Unlike `spawn`, it does not run the user's script again.

        executor = loky.ProcessPoolExecutor(count, initializer=_start_worker, initargs=(os.getpid(),))
    try:
        yield _Pool(executor, count)
    except BaseException:
        for process in list((executor._processes or {}).values()):
            os.kill(process.pid, signal.SIGTERM)
        executor.shutdown()
        raise
    # Workers take tens of milliseconds to give back their memory, and nothing depends on that.
    threading.Thread(target=executor.shutdown).start()
