"""Workers on a Dask cluster. They run the same tasks as local ones."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

from warphouse._pipeline.workers import Workers
from warphouse.errors import WarphouseError, _missing_extra

_WAIT_SECONDS = 60


class _Cluster(Workers):
    def __init__(self, client: Any) -> None:
        self._client, self.count = client, max(sum(client.nthreads().values()), 2)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        # Inside a partial, Dask does not search the arguments for keys of other tasks.
        return self._client.submit(partial(function, *arguments), key=f"{function.__name__}-{uuid.uuid4().hex}")

    def first_done(self, pending: Iterable[Any]) -> Iterable[Any]:
        from distributed import wait

        return list(wait(list(pending), return_when="FIRST_COMPLETED").done)


@contextmanager
def cluster_workers(scheduler: str | None) -> Iterator[Workers | None]:
    if scheduler is None:
        yield None
        return
    try:
        import distributed
    except ImportError:
        raise _missing_extra("dask", "--scheduler") from None
    try:
        client = distributed.Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise WarphouseError(f"no Dask scheduler answers at {scheduler} ({error}). Check --scheduler") from error
    try:
        client.wait_for_workers(1, _WAIT_SECONDS)
        yield _Cluster(client)
    except (distributed.KilledWorker, CancelledError, TimeoutError) as error:
        raise WarphouseError(
            f"the cluster did not finish ({error}). Check its workers, and run the command again"
        ) from error
    finally:
        client.close()
