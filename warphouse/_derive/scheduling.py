"""Starts each derivation as soon as the tables that it needs are complete."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import NamedTuple

from warphouse._derive.registry import Derivation


class Work(NamedTuple):
    do: Callable[[], None]
    is_large: bool


def run_in_order(derivations: Sequence[Derivation], plan: Callable[[Derivation], Work], threads: int) -> None:
    """Small work runs beside anything.

    Large work takes turns, which bounds memory, and runs on this thread, where Ctrl-C reaches it.
    """
    waiting, lock = list(derivations), threading.Lock()
    unbuilt = {table for each in derivations for table in each.tables}
    outcomes: SimpleQueue[Future[tuple[Derivation, Work]]] = SimpleQueue()

    def start_what_is_ready(built: Sequence[str] = ()) -> None:
        with lock:
            unbuilt.difference_update(built)
            for derivation in [each for each in waiting if unbuilt.isdisjoint(each.needs)]:
                waiting.remove(derivation)
                executor.submit(do_if_small, derivation).add_done_callback(outcomes.put)

    def do_if_small(derivation: Derivation) -> tuple[Derivation, Work]:
        work = plan(derivation)
        if not work.is_large:
            work.do()
            start_what_is_ready(derivation.tables)
        return derivation, work

    with ThreadPoolExecutor(threads) as executor:
        start_what_is_ready()
        for _ in derivations:
            derivation, work = outcomes.get().result()
            if work.is_large:
                work.do()
                start_what_is_ready(derivation.tables)
