"""Runs derivations side by side, each as soon as the tables that it needs are complete.

DuckDB plans a statement on one core, and planning is nearly all that a small run costs.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from warphouse._derive.registry import Derivation


def in_order_of_need(build: Callable[[Derivation], None], derivations: Sequence[Derivation], threads: int) -> None:
    """`derivations` are in an order in which one thread can build them."""
    if threads == 1:
        for derivation in derivations:
            build(derivation)
        return
    tables = {each.name: each.tables for each in derivations}
    waiting, running = list(derivations), dict[Future[None], Derivation]()
    with ThreadPoolExecutor(threads) as executor:
        while waiting or running:
            incomplete = {table for each in [*waiting, *running.values()] for table in tables[each.name]}
            ready = [each for each in waiting if incomplete.isdisjoint(each.needs)]
            for derivation in ready[: threads - len(running)]:
                waiting.remove(derivation)
                running[executor.submit(build, derivation)] = derivation
            for finished in wait(running, return_when=FIRST_COMPLETED).done:
                del running[finished]
                finished.result()
