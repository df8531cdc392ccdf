"""Random parts of generated programs: a launch gets a record of its own work, or none."""

from random import Random
from typing import NamedTuple
from unittest.mock import patch

import pytest

import warphouse
from helpers import K, ncu_raw, nsys
from warphouse._derive.rules.common import lanes

PROGRAMS = 48
CUTS = ("window", "filter", "configurations", "steps")


class Work(NamedTuple):
    kernel: str
    grid: int
    ns: int
    is_compute_bound: bool


def program(random, sizes):
    """Steps of a model whose input has one of three sizes. A GEMM's grid is the same for any size and any matrix."""
    operators = [("gemm" + random.choice("abc"), 40_000 * 2 ** random.randrange(5)) for _ in range(5)]
    operators += [(f"map{random.randrange(4)}", random.choice([1000, 3000, 9000, 27_000])) for _ in range(8)]
    random.shuffle(operators)
    step = [("embed", 5000), *operators * random.randint(2, 4), ("gemma", 2_000_000), ("sample", 2000)]

    def sized(name, ns, size):
        return Work(name, 132 if name.startswith("gemm") else round(size * ns), round(size * ns), "gemm" in name)

    return [[sized(*each, sizes[number % len(sizes)]) for each in step] for number in range(6)]


def cut(steps, how, random):
    every = [work for step in steps for work in step]
    if how == "window":
        return every[random.randrange(len(every) - 10) :][: random.randint(10, 80)]
    if how == "filter":
        return [work for work in every[random.randrange(len(every) // 2) :] if "gemm" in work.kernel][:30]
    if how == "configurations":
        return list({work[:2]: work for work in reversed(every)}.values())[::-1]
    return random.choice(steps)


@pytest.fixture(scope="module")
def matches(tmp_path_factory):
    """Each launch's run, its work, its record's, and whether any record had its work."""
    root, truth = tmp_path_factory.mktemp("programs"), {}
    for seed in range(PROGRAMS):
        random = Random(seed)
        lock = random.choice([1, 1.25])
        # A locked clock can make work that is a quarter smaller take just as long, which no method could tell.
        steps = program(random, random.choice([[1], [1, 0.5, 2], [1, 0.75] if lock == 1 else [1, 0.5]]))
        profiled = cut(steps, CUTS[seed % len(CUTS)], random)
        # The timeline may hold only some steps, and so lack the size that was profiled.
        first = random.randrange(len(steps))
        launched = [work for step in random.choice([steps, steps[first : first + 1], steps[first:]]) for work in step]

        def replayed(work, random=random, lock=lock):
            ns = work.ns * (lock if work.is_compute_bound else 1) * random.uniform(0.97, 1.05) + 1200
            return K(
                work.kernel, ns=round(ns), grid=work.grid, metrics={"sm__cycles_elapsed.avg.per_second": 1.98e9 / lock}
            )

        timeline = [K(work.kernel, ns=round(work.ns * random.uniform(0.96, 1.04)), grid=work.grid) for work in launched]
        nsys(root / str(seed) / "t", timeline)
        ncu_raw(root / str(seed) / "n", list(map(replayed, profiled)))
        truth[str(seed)] = launched, profiled
    wh = warphouse.open(tmp_path_factory.mktemp("warehouse"))
    with patch.object(lanes, "STRETCH_ROWS", 50):
        wh.ingest(*root.iterdir())
    found = wh.sql(
        "SELECT l.run, l.seq, r.seq AS record FROM launches l LEFT JOIN launch_records r ON r.record_id = l.ncu_record_id"
    )
    return [
        (
            run,
            truth[run][0][seq],
            None if record is None else truth[run][1][record],
            truth[run][0][seq] in truth[run][1],
        )
        for run, seq, record in found.rows()
    ]


def test_no_match_misleads(matches):
    def misleads(work, other):
        low, high = sorted([work.ns, other.ns])
        return work[:2] != other[:2] or high - low > max(2000, low / 4)

    assert len(matches) > 4000
    assert {(run, work, other) for run, work, other, _ in matches if other and misleads(work, other)} == set()


def test_nearly_all_profiled_work_is_matched(matches):
    matchable = sum(work.ns for _, work, _, is_profiled in matches if is_profiled)
    matched = sum(work.ns for _, work, other, is_profiled in matches if is_profiled and other)
    assert matched / matchable > 0.9
