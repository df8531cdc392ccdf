"""`trend`: its change points on seeded noise, and its times on small traces."""

import math
import random
import statistics

import pyarrow as pa
import pytest
from programs import span, trace

import warphouse
from helpers import Finished, K, nsys, published_once
from warphouse._compare.trends import gate
from warphouse._sql.results import dicts
from warphouse.errors import UsageError

NOISE = 0.02
SYNTHETIC = """
CREATE TEMP MACRO _trend_runs(a, b, c, d, e, f, g, _home := '') AS TABLE
SELECT number::VARCHAR AS tag_value, tag_value AS order_value, NULL::TIMESTAMP AS modified_at, time_ns,
    NULL::TIMESTAMP AS recorded_at, false AS has_outdated, 'train' AS kind,
    'step' AS per, 'torch' AS tool, [if(number < 1000, 'H100', 'H200')] AS gpus
FROM synthetic
"""


@pytest.fixture(scope="module")
def nightly(tmp_path_factory):
    """Each run has a warm-up and two steady steps. A step loads for 200 ns, and then runs two GEMMs."""
    root = tmp_path_factory.mktemp("nightly")
    for commit, build, repeat, gemm_ns in [
        ("f0", 9, 1, 100),
        ("f0", 9, 2, 102),
        ("a1", 10, 1, 200),
        ("a1", 10, 2, 202),
    ]:
        kernels, ranges, events, at = [], [], [], 0
        for number, ns in enumerate((5000, gemm_ns - 10, gemm_ns + 10)):
            end = at + 800 + 2 * ns
            kernels += [K("gemm", at + 400, ns, call=at + 310), K("gemm", at + 400 + ns, ns, call=at + 320)]
            ranges += [(f"ProfilerStep#{number}", at, end, 1), ("load", at, at + 200, 1)]
            events += [span("cpu_op", "aten::mm", at + 300, at + 350)]
            at = end
        trace(root / "runs" / f"{build}-{commit}" / str(repeat) / "t.json", kernels, ranges, events)
    opened = warphouse.open(root / "warehouse")
    with published_once(opened):
        opened.ingest(
            root / "runs", pattern="{build}-{commit}/{repeat}/*", run="{commit}-{repeat}", tags={"job": "train"}
        )
        opened.ingest(nsys(root / "once.sqlite", [K("gemm", ns=70)]), tags={"commit": "b2", "build": 11})
    return Finished(opened)


@pytest.fixture(scope="module")
def changes(nightly):
    """The rows that `trend` marks, for commits with these true times."""
    with nightly._connect() as connection:

        def find(truth, repeats=1, seed=0, first=0, noise=NOISE, changes_only=True):
            draw = random.Random(seed)
            rows = [
                {"number": number, "time_ns": 1e6 * time * draw.gauss(1, noise)}
                for number, time in enumerate(truth, first)
                for _ in range(repeats)
            ]
            connection.register("synthetic", pa.Table.from_pylist(rows))
            connection.execute(SYNTHETIC.replace("CREATE", "CREATE OR REPLACE"))
            return {
                int(row["tag_value"]): row for row in dicts(connection, f"FROM trend(changes_only := {changes_only})")
            }

        yield find


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_lasting_step_is_found_at_its_commit(changes, repeats):
    found = changes([1] * 170 + [1.1] * 130, repeats)
    assert list(found) == [170]
    assert (found[170]["change"], found[170]["change_pct"]) == ("slower", pytest.approx(10, abs=1))


@pytest.mark.parametrize(("last", "second"), [(1, "faster"), (1.21, "slower")])
def test_two_nearby_changes(changes, last, second):
    found = changes([1] * 50 + [1.1] * 3 + [last] * 47, repeats=3)
    assert {number: row["change"] for number, row in found.items()} == {50: "slower", 53: second}


@pytest.mark.parametrize("night", [0, 30, 58])
def test_one_bad_night_is_no_change(changes, night):
    assert changes([1.4 if number == night else 1 for number in range(60)]) == {}


def test_a_clear_regression_at_the_newest_commit(changes):
    found = changes([1] * 99 + [1.15])
    assert {number: row["note"] for number, row in found.items()} == {99: "not yet confirmed"}


@pytest.mark.parametrize(("seed", "repeats", "noise"), [(1, 1, NOISE), (2, 3, NOISE), (3, 1, 0)])
def test_equal_commits_are_quiet(changes, seed, repeats, noise):
    assert changes([1] * 300, repeats, seed, noise=noise) == {}


def test_a_step_in_a_short_history_is_marked(changes):
    found = changes([62, 59, 59, 62, 71, 69, 70], noise=0)
    shift = statistics.geometric_mean([71, 69, 70]) / statistics.geometric_mean([62, 59, 59, 62]) - 1
    assert {number: row["change_pct"] for number, row in found.items()} == {4: pytest.approx(100 * shift)}


@pytest.mark.parametrize(
    ("times", "first", "since", "rule"),
    [
        ([62, 59, 59, 62, 71, 69, 70], 0, None, "slowdown"),
        ([62, 59, 59, 62, 71, 69, 70], 0, "4", None),
        ([62, 59, 59, 62, 71, 69, 70], 996, None, None),  # The GPU changed with the time.
        ([70, 69, 71, 62, 59, 59, 60], 0, None, None),
        ([62, 57, 60, 66], 0, None, "undecided"),
        ([100] * 5 + [103] * 5 + [106] * 5, 0, None, "slowdown"),
    ],
)
def test_the_gate_holds_the_newest_commit_against_the_best_level(changes, times, first, since, rule):
    failure = gate(list(changes(times, first=first, noise=0, changes_only=False).values()), 5, since)
    assert (failure and failure.rule) == rule


def test_the_gate_as_a_command(cli, nightly):
    done = cli("trend", "--param", "order_by=build", "--param", "tagged=job=train", "--max-slowdown", 5, on=nightly)
    assert (done.returncode, "20% slower" in done.stderr, "since a1" in done.stderr) == (1, True, True)
    assert [each.rule for each in nightly.trend(order_by="build", max_slowdown=5).failures] == ["incomparable"]


def test_a_new_gpu_is_listed_even_at_the_same_speed(changes):
    found = changes([1] * 20, first=990)
    assert {number: (row["change"], row["note"]) for number, row in found.items()} == {1000: (None, "GPU H100 → H200")}


def test_two_single_runs_are_not_judged(nightly):
    rows = nightly.query("trend", tagged="repeat=1")
    assert rows.select("change", "note").rows() == [(None, "too few runs to judge")] * 2


def test_the_step_with_repeats(nightly):
    old, new, without_steps = nightly.query("trend", order_by="build").to_dicts()
    assert (old["tag_value"], old["repeats"], old["median_ns"], old["change"]) == ("f0", 2, 1002, None)
    assert old["spread_pct"] == pytest.approx(100 * statistics.stdev([1000, 1004]) / 1002)
    assert (new["change"], new["change_pct"]) == ("slower", pytest.approx(100 * 200 / 1002))
    assert (without_steps["repeats"], without_steps["median_ns"]) == (0, None)


@pytest.mark.parametrize(
    ("part", "times"),
    [({"phase": "load"}, [200, 200]), ({"kernel": "gemm"}, [202, 402]), ({"operator": "aten::mm"}, [252, 452])],
)
def test_a_part_of_the_step(nightly, part, times):
    """The operator also owns the 50 ns for which the GPU waits for it."""
    assert nightly.query("trend", order_by="build", tagged="job=train", **part)["median_ns"].to_list() == times


def test_a_run_without_steps_makes_every_time_one_of_a_launch(nightly):
    rows = nightly.query("trend", order_by="build", kernel="gemm")
    assert set(rows["per"]) == {"launch"}
    assert all(map(math.isclose, rows["median_ns"], [(5000 + 202) / 3, (5000 + 402) / 3, 70]))


@pytest.mark.parametrize(("part", "meant"), [({"phase": "laod"}, "load"), ({"operator": "aten:mm"}, "aten::mm")])
def test_a_mistyped_part(nightly, part, meant):
    with pytest.raises(UsageError, match=f"Did you mean '{meant}'"):
        nightly.query("trend", **part)


@pytest.mark.parametrize(
    ("name", "given", "meant"),
    [
        ("history", {"order_by": "biuld"}, "build"),
        ("trend", {"tag": "comit"}, "commit"),
        ("trend", {"tagged": "job=trian"}, "job=train"),
    ],
)
def test_a_mistyped_tag_warns(nightly, name, given, meant):
    with pytest.warns(UserWarning, match=f"Did you mean '{meant}'"):
        nightly.query(name, kernel="gemm", **given)
