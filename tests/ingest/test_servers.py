"""Servers keep many requests open at once, on one thread or on a thread each."""

import random
from itertools import permutations

import numpy as np

from helpers import K, rows, torch
from warphouse import Warehouse
from warphouse._intervals.sweeping import most_at_once
from warphouse._intervals.threads import ThreadNest
from warphouse._model.finding.marks import Marks, longest
from warphouse.ingest._launches import ordering


def test_a_range_encloses_only_what_is_on_its_thread():
    choose = random.Random(0)
    starts = sorted(choose.sample(range(300), 120))
    ranges = [(choose.randrange(0, 40, 2), start, start + choose.choice([0, 7, 90, 1 << 61])) for start in starts]
    asked = [(thread, time) for thread in range(-1, 41) for time in range(-1, 400, 3)]
    nest = ThreadNest(*np.array(ranges).T)

    def last(condition):
        return max((row for row, each in enumerate(ranges) if condition(*each)), default=-1)

    innermost = [last(lambda own, start, end, on=on, at=at: own == on and start <= at < end) for on, at in asked]
    assert nest.innermost(*np.array(asked).T).tolist() == innermost
    parents = [last(lambda own, start, end, r=r: own == r[0] and start < r[1] and r[2] <= end) for r in ranges]
    assert nest.parents().tolist() == parents


def test_the_longest_thread_is_judged_without_the_marks_that_another_piece_encloses():
    def piece(*marks):
        return Marks(*np.array([(*mark, 0) for mark in marks]).T)

    pieces = [piece((0, 100, 1), (0, 60, 2), (0, 5, 3)), piece((10, 90, 1), (70, 130, 2))]
    found = longest(pieces)
    assert (found.threads.tolist(), found.starts.tolist()) == ([2, 2], [0, 70])


def test_the_order_of_rows_does_not_choose_among_marks_with_the_same_times():
    rows = [(0, 10, 1, 5), (0, 10, 1, 3), (0, 10, 2, 4), (0, 10, 2, 3)]
    for order in permutations(rows):
        marks = Marks(*np.array(order).T)
        assert np.column_stack(marks.outermost()).tolist() == [[0, 10, 1, 3]]
        assert np.column_stack(longest([marks])).tolist() == [[0, 10, 2, 3]]


def test_each_of_many_overlapping_requests_has_one_row_with_all_its_time(tmp_path):
    requests = [(f"request {number}", 100 * number, 100 * (number + 70), 1) for number in range(90)]
    twice = [("retry", 8000, 8500, 1), ("retry", 8100, 8600, 1)]
    crowded = [("serve", -10, 30_000, 1), *requests, *twice]
    nested = [("save", 20_000, 21_000, 1), ("copy", 20_100, 20_200, 1)]
    kernels = [K(call=time, start=40_000 + 100 * time, ns=time) for time in [*range(50, 16_000, 100), 20_050, 20_150]]
    wh = Warehouse(tmp_path / "warehouse")
    wh.ingest(torch(tmp_path / "t.json", kernels, crowded + nested), run="r")

    def open_at(kernel):
        ranges = sorted(crowded + nested, key=lambda each: (each[1], -each[2]))
        return [name for name, start, end, _ in ranges if start <= kernel.call < end]

    def times(name):
        inside = [kernel for kernel in kernels if name in open_at(kernel)]
        return len(inside), sum(k.ns for k in inside), sum(k.ns for k in inside if open_at(k)[-1] == name)

    paths = {f"… > {name}": name for name, *_ in requests + twice}
    paths |= {"serve": "serve", "serve > save": "save", "serve > save > copy": "copy"}
    found = rows(wh, "SELECT range_path, launches, total_ns, self_ns FROM range_times(run := 'r')")
    assert sorted(found) == sorted((path, *times(name)) for path, name in paths.items())
    prefixes = {" > ".join(names[: depth + 1]) for names in map(open_at, kernels) for depth in range(len(names))}
    assert set(rows(wh, "SELECT range_path FROM range_times(run := 'r', depth := 100)")) == set(zip(prefixes))


def test_a_range_that_paths_have_no_room_for_has_no_total(tmp_path):
    requests = [(f"request {number}", 100 * number, 100 * (number + 260), 1) for number in range(300)]
    spans = [("serve", -10, 70_000, 1), *requests, ("save", 60_000, 61_000, 1)]
    kernels = [K(call=time, start=80_000 + 1000 * time, ns=time) for time in [*range(50, 56_000, 100), 60_050]]
    wh = Warehouse(tmp_path / "warehouse")
    wh.ingest(torch(tmp_path / "t.json", kernels, spans), run="r")
    open_at = {k.ns: [name for name, start, end, _ in spans if start <= k.call < end] for k in kernels}
    lost = {name for names in open_at.values() for name in names[:-257]}
    totals = {name: sum(ns for ns, names in open_at.items() if name in names) for name, *_ in spans}
    assert "serve" in lost and 0 < len(lost) < len(requests)
    found = dict(rows(wh, "SELECT range_name, total_ns FROM range_times(run := 'r')"))
    assert found == totals | dict.fromkeys(lost)


def test_a_range_that_no_path_has_room_for_still_has_its_row(tmp_path):
    spans = [(f"request {number}", number, 5000, 1) for number in range(260)]
    wh = Warehouse(tmp_path / "warehouse")
    wh.ingest(torch(tmp_path / "t.json", [K(call=1000, start=2000, ns=7)], spans), run="r")
    found = dict(rows(wh, "SELECT range_path, total_ns FROM range_times(run := 'r')"))
    assert found == {f"… > request {number}": None if number < 3 else 7 for number in range(260)}


def test_requests_that_run_side_by_side_are_no_steps(tmp_path):
    times = range(0, 400_000, 1000)
    kernels = [K(f"k{time}", call=time + 100, start=time + 200, ns=300) for time in times]
    for run, length in (("beside", 100_000), ("in_turn", 3900)):
        requests = [(f"request {time}", time, time + length, 1) for time in times[::4]]
        torch(tmp_path / "runs" / f"{run}.json", kernels, requests)
    wh = Warehouse(tmp_path / "warehouse")
    wh.ingest(*(tmp_path / "runs").iterdir())
    assert rows(wh, "SELECT run, count(*) FROM steps GROUP BY run") == [("in_turn", 100)]


def test_windows_of_launches_shrink_as_more_ranges_are_open():
    starts = np.arange(1000)
    assert (most_at_once(starts[::-1], starts[::-1] + 64), most_at_once(starts, starts + 1)) == (64, 1)
    samples = [np.arange(0, 2 * ordering.WINDOW_ROWS, ordering.SAMPLE_STRIDE)]
    assert [len(ordering._windows(samples, open_ranges)) for open_ranges in (0, 64, 100_000)] == [2, 8, 32]
