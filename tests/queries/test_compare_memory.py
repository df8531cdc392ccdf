"""The peak of memory in `compare` and its gate, and the findings on memory."""

import pytest
from snapshots import MIB, Allocator, write_snapshot
from traces import launch, memory, span, trace

import warphouse
from helpers import Finished, published_once
from warphouse.errors import MissingDataError


def snapshot(path, held, *, folder="/a", cached=(), refused=0, max_entries=None):
    """Each of `held` is (line, MiB), and is never released. Blocks of the `cached` sizes come and go before."""
    gpu = Allocator()
    for line, size in enumerate(cached):
        gpu.free(gpu.alloc(size * MIB, f"{folder}/train.py({line}): warm_up"))
    for line, size in held:
        gpu.alloc(size * MIB, f"{folder}/train.py({line}): main")
    if refused:
        gpu.fail(refused * MIB, f"{folder}/train.py(12): main")
    write_snapshot(path, gpu, max_entries=max_entries)


def leaking(path):
    gpu = Allocator()
    for _ in range(8):
        temporary = gpu.alloc(100 * MIB, "train.py(10): main")
        gpu.alloc(40 * MIB, "train.py(11): main")
        gpu.free(temporary)
    write_snapshot(path, gpu)


def traced(path, size, line, rank=0, **header):
    events = [span("python_function", f"train.py({line}): main", 0, 50), span("cpu_op", "aten::empty", 5, 10)]
    events += [*launch("gemm", 20, 30, 10), memory(10, size, 16, 1000 + size)]
    trace(path, events, rank=rank, **header)


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    root = tmp_path_factory.mktemp("memory")
    usual = [(10, 100), (11, 200), (12, 700)]
    snapshot(root / "base" / "m.pickle", usual)
    snapshot(root / "moved" / "m.pickle", [(11, 100), (12, 500), (13, 700)], folder="/b")
    snapshot(root / "inserted" / "m.pickle", [(10, 50), (11, 100), (12, 200), (13, 700)])
    snapshot(root / "unclear" / "m.pickle", [(20, 100), (21, 60), (22, 300), (23, 700)])
    snapshot(root / "failed" / "m.pickle", usual[:2], refused=700)
    snapshot(root / "cut" / "m.pickle", usual[:2], max_entries=1)
    snapshot(root / "end" / "m.pickle", usual[:2], max_entries=0)
    snapshot(root / "cached" / "m.pickle", usual, cached=(500, 600, 690))
    snapshot(root / "again" / "m.pickle", [(11, 100), (12, 250), (13, 700)], folder="/c")
    leaking(root / "leaking" / "m.pickle")
    for run, sizes in {"ranks": (9000, 1000), "ranks-grown": (9000, 3000)}.items():
        for rank, size in enumerate(sizes):
            traced(root / run / f"{rank}.json", size, line=len(run), rank=rank)
    traced(root / "full" / "t.json", 8500, 1, deviceProperties=[{"id": 0, "name": "G", "totalGlobalMem": 10_000}])
    trace(root / "plain" / "t.json", launch("gemm", 20, 30, 10))
    opened = warphouse.open(tmp_path_factory.mktemp("warehouse"))
    with published_once(opened):
        opened.ingest(root, pattern="{name}/*", run="{name}")
        for run in ("moved", "again"):
            opened.tag(run, {"side": "new"})
    return Finished(opened)


def held_rows(found):
    rows = found.memory.filter(kind="held").select("base_python_line", "python_line", "delta_bytes").rows()
    return {(*(name and name.rpartition("train.py")[2] for name in names), delta / MIB) for *names, delta in rows}


def test_a_line_that_moved_keeps_its_row_and_breaks_the_gate(house):
    found = house.compare("base", "moved", max_memory_growth=29)
    assert held_rows(found) == {
        ("(10): main", "(11): main", 0),
        ("(11): main", "(12): main", 300),
        ("(12): main", "(13): main", 0),
    }
    assert "The peak of memory is 30% higher (1.05 GB→1.36 GB)." in found.summary
    assert [(failure.rule, len(failure.names)) for failure in found.failures] == [("memory_growth", 1)]
    assert found.rows.equals(found.memory)
    assert house.compare("base", "moved", max_memory_growth=30).passed


def test_an_inserted_line_is_the_only_new_one(house):
    assert {row for row in held_rows(house.compare("base", "inserted")) if row[2]} == {(None, "(10): main", 50)}


def test_lines_that_cannot_be_told_apart_share_a_row(house):
    changed = {row for row in held_rows(house.compare("base", "unclear")) if row[2]}
    assert changed == {("(11): main", "(21, 22): main", 160)}


@pytest.mark.parametrize(
    ("base", "new", "status", "said"),
    [
        ("base", "failed", 1, "new side ran out of memory"),
        ("base", "cut", 3, "new side has only a part of its history"),
        ("base", "end", 3, "new side has no history"),
        ("failed", "base", 3, "base ran out of memory"),
        ("base", "ranks", 3, "new side has only a part of its history"),
        ("ranks", "plain", 1, "the run 'plain' has none"),
        ("ranks", "ranks-grown", 1, "on rank 1 went 2 kB→4 kB"),
    ],
)
def test_what_the_gate_does_not_pass(house, base, new, status, said):
    found = house.compare(base, new, max_memory_growth=10)
    assert found.exit_status == status
    assert said in found.failures[0].message


def test_repeats_are_averaged(house):
    rows = house.query("compare_memory", base="base", new="side=new")
    assert rows["new_bytes"][0] == rows["new_bytes"][1:].sum() == (1300 + 1050) * MIB / 2
    changes = rows.filter(kind="held")["delta_bytes"].to_list()
    assert sorted(filter(None, changes)) == [(300 + 50) * MIB / 2]


def test_snapshots_do_not_pass_a_gate_on_time(house):
    assert house.compare("base", "moved", max_slowdown=5).failures[0].rule == "incomparable"
    with pytest.raises(MissingDataError, match="'plain' has none"):
        house.compare("base", "plain", max_memory_growth=5)


def test_the_command_prints_the_lines_and_gates(house, cli):
    arguments = ["compare", "base", "moved", "--max-memory-growth", "5", "--format", "table"]
    result = cli(*arguments, on=house)
    assert result.returncode == 1
    assert "train.py(12): main` (+315 MB)" in result.stdout


@pytest.mark.parametrize(
    ("run", "kinds", "said"),
    [
        ("base", ["memory"], "peaks at 1.05 GB"),
        ("failed", ["out of memory", "memory"], "on a request for 734 MB"),
        ("cached", ["fragmentation", "memory"], "reserved 2.61 GB for a peak of 1.05 GB"),
        ("leaking", ["leak", "memory"], "has reached 336 MB"),
        ("full", ["near limit", "kernel"], "95% of its 10 kB"),
    ],
)
def test_findings_on_memory(house, run, kinds, said):
    found = house.query("findings", run=run)
    assert found["kind"].to_list() == kinds
    assert said in found["finding"][0]


def test_a_report_tells_of_a_failure_and_of_the_peak_s_change(house, tmp_path):
    house.report("base", "failed", output=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "ran out of memory on a request" in page
    assert "The recorded peak of memory" in page
