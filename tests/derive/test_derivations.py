"""Derived tables follow the facts and the rules, are built only where those changed, and can be deleted."""

import itertools
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from traces import span, trace

import warphouse
from helpers import EXAMPLES, K, column, listing_text, ncu_raw, nsys, rows, torch, write
from warphouse._derive import building, current, inputs, progress, registry, units
from warphouse._derive.places import Places
from warphouse._sql import catalog
from warphouse._store.engine import engine
from warphouse._store.log import Commit
from warphouse._store.parquet import read_file, write_file

JOINED = "SELECT run, duration_ns, ncu_duration_ns FROM launches ORDER BY ALL"


@pytest.fixture
def built(monkeypatch):
    """The derivation, run and source of each unit that is built from here on."""
    listed, build = [], building.Builder._build_batch

    def recording(self, derivation, batch):
        listed.extend((derivation, unit.run, unit.source_id) for unit in batch)
        return build(self, derivation, batch)

    monkeypatch.setattr(building.Builder, "_build_batch", recording)
    return listed


@pytest.fixture(scope="module")
def joined(tmp_path_factory):
    root = tmp_path_factory.mktemp("joined")
    for run, ns in (("a", 1000), ("b", 2000)):
        nsys(root / run / "t", [K(ns=ns)])
        ncu_raw(root / run / "n", [K(ns=ns + 100)])
    warphouse.open(root / "warehouse").ingest(root / "a", root / "b")
    return root / "warehouse"


@pytest.fixture
def copy(joined, tmp_path):
    wh = warphouse.open(shutil.copytree(joined, tmp_path / "warehouse"))
    wh._connect().close()
    return wh


@pytest.mark.usefixtures("several_workers")
def test_another_rank_leaves_the_other_ranks_and_runs_alone(wh, run, tmp_path, built):
    def add(rank):
        torch(run / f"rank{rank}.json", [K(ns=1000 + rank)], rank=rank)
        ncu_raw(run / f"rank{rank}.csv", [K(ns=1100 + rank)], pid=rank)
        write(run / f"rank{rank}.sass", listing_text("k", ["EXIT"]) + "\n" * rank)

    for rank in range(4):
        add(rank)
    wh.ingest(run, nsys(tmp_path / "other.sqlite", [K()]))
    built.clear()
    add(4)
    wh.ingest(run)
    new = column(wh, "SELECT source_id FROM sources WHERE rank = 4")
    assert {(run, source) for _, run, source in built} == {("run", source) for source in (*new, None)}
    found = rows(wh, "SELECT rank, ncu_duration_ns, function_id > 0 FROM launches WHERE run = 'run' ORDER BY rank")
    assert found == [(rank, 1100 + rank, True) for rank in range(5)]


@pytest.mark.parametrize("lost", ["*", "links-*", "index"])
def test_deleting_derived_files_loses_nothing(copy, lost):
    for path in Path(copy._backend.url("derived")).glob(lost):
        path.unlink()
    assert rows(copy, JOINED) == [("a", 1000, 1100), ("b", 2000, 2100)]


def test_a_corrupt_derived_file_is_named_and_repaired(copy):
    (links,) = Path(copy._backend.url("derived")).glob("links-*")
    links.write_bytes(b"junk")
    assert [(damage.path, damage.sources) for damage in copy.verify(repair=True)] == [(str(links), [])]
    assert (copy.verify(), len(rows(copy, JOINED))) == ([], 2)


@pytest.mark.usefixtures("several_workers")
def test_a_changed_rule_reaches_stored_data_and_rebuilds_only_what_reads_it(copy, tmp_path, monkeypatch, built):
    rules = shutil.copytree(registry.RULES, tmp_path / "rules")
    changed = rules / "kernels" / "identified_names.sql"
    changed.write_text(changed.read_text().replace("coalesce(whole_id, own_id)", "7"))
    for module in (registry, building.stages):
        monkeypatch.setattr(module, "RULES", rules)
    versions = registry.versioned_names.__wrapped__()
    for module in (building, current):
        monkeypatch.setattr(module, "versioned_names", lambda own_rules: versions)
    Path(copy._backend.url(catalog.NAME)).unlink()  # An upgrade makes the catalog stale too.
    assert column(copy, "SELECT DISTINCT kernel_id FROM launches") == [7]
    assert {derivation.name for derivation, _, _ in built} == {"kernels"}


def test_removing_a_run_rebuilds_nothing_of_the_run_that_shares_its_files(copy, built):
    copy.remove("a")
    assert (rows(copy, JOINED), built) == ([("b", 2000, 2100)], [])
    assert column(copy, "SELECT DISTINCT run FROM _links") == ["b"]


def test_an_older_snapshot_gets_its_own_derivations(copy):
    version = copy._log().head_version()
    copy.remove("a")
    with catalog.connect(copy._backend, version) as older:
        assert older.execute(JOINED).fetchall() == [("a", 1000, 1100), ("b", 2000, 2100)]
    assert len(rows(copy, JOINED)) == 1


@pytest.mark.usefixtures("few_derivations")
def test_a_column_that_a_file_lacks_is_null_and_one_that_it_adds_is_kept(wh, tmp_path):
    wh.ingest(nsys(tmp_path / "old.sqlite", [K()]))

    def as_another_release_wrote_it(snapshot):
        (file,) = snapshot.of_table("host_calls")
        calls = read_file(wh._backend, file).drop_columns("thread_id").append_column("later", pa.array([5]))
        return Commit(
            operation="merge", remove_files=[file.path], add_files=[write_file(wh._backend, file.table, calls)]
        )

    wh._log().transact(as_another_release_wrote_it)
    wh.ingest(nsys(tmp_path / "new.sqlite", [K()]))
    threads = "SELECT run, thread_id FROM host_calls ORDER BY run"
    assert rows(wh, threads) == [("new", 1), ("old", None)]
    wh.compact()
    assert rows(wh, threads) == [("new", 1), ("old", None)]
    (merged,) = wh.files("host_calls")
    assert pq.read_table(merged)["later"].to_pylist() == [None, 5]


def test_a_kernel_keeps_its_identity_when_another_of_its_name_appears(wh, tmp_path):
    old = [K("x::f(int)", ns=10_000)] * 4
    wh.ingest(nsys(tmp_path / "base.sqlite", old))
    nsys(tmp_path / "new" / "t", [K("x::f(int)", ns=100_000), K("y::f(int)", ns=5000)] * 4)
    nsys(tmp_path / "short" / "t", [K("a::x::f(int)"), K("a::y::f(int)")])
    ncu_raw(tmp_path / "short" / "n", [K("x::f(int)"), K("f(int)", grid=2)])
    wh.ingest(tmp_path / "new", tmp_path / "short")
    compared = wh.query("compare", base="base", new="new").select("kernel_name", "verdict", "ratio").rows()
    assert compared == [("x::f(int)", "slower", 10), ("y::f(int)", "added", None)]
    spellings = column(wh, "SELECT spellings FROM kernels WHERE run = 'short' ORDER BY ALL")
    assert spellings == [["a::x::f(int)", "x::f(int)"], ["a::y::f(int)"], ["f(int)"]]


def test_a_derivation_sees_only_its_own_rows_of_a_shared_file(copy):
    log, places = copy._log(), Places(copy._backend)
    totals = [file for file in current.in_warehouse(log, places) if file.table == "_group_totals"]
    own = column(copy, "SELECT source_id FROM sources WHERE run = 'b' AND tool = 'nsys'")
    with engine() as connection:
        shown = inputs.Inputs(connection, log.snapshot, places)
        shown.derived["_group_totals"] = totals
        schema = shown.schema_with(["_launch_records", "_group_totals"], inputs.Wanted(frozenset("b"), frozenset(own)))
        assert connection.execute(f"SELECT duration_ns FROM {schema}._launch_records").fetchall() == [(2000,)]
        assert connection.execute(f"SELECT total_ns FROM {schema}._group_totals").fetchall() == [(2000,)]
        every = shown.query_whole("_group_totals", "SELECT total_ns FROM _group_totals ORDER BY ALL")
    assert every == [(1000,), (1100,), (2000,), (2100,)]


def test_a_derivation_needs_only_what_earlier_ones_build():
    for place, derivation in enumerate(registry.DERIVATIONS):
        later = {table for each in registry.DERIVATIONS[place:] for table in each.tables}
        assert not derivation.needs & later, derivation.name


def test_a_trace_with_copies_and_no_kernel_is_a_capture(wh, run):
    events = [
        span("user_annotation", "ProfilerStep#1", 100, 50),
        span("cuda_runtime", "cudaMemcpyAsync", 110, 1, {"correlation": 1}),
        span("gpu_memcpy", "Memcpy HtoD", 120, 10, {"correlation": 1, "device": 0, "stream": 7}),
    ]
    wh.ingest(trace(run / "copies.json", events))
    assert rows(wh, "SELECT shows_work FROM _captures") == [(True,)]


@pytest.mark.usefixtures("several_workers")
def test_a_killed_build_keeps_its_finished_batches_and_says_how_far_it_is(copy, monkeypatch, built, caplog):
    shutil.rmtree(copy._backend.url("derived"))
    monkeypatch.setattr(units, "_BATCH_UNITS", 1)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_SAVES", 0)
    run_batch = building.Builder._run

    def killed_at_the_second_run(builder, derivation, batch):
        if (derivation.name, batch[0].run) == ("captures", "b"):
            raise KeyboardInterrupt
        return run_batch(builder, derivation, batch)

    with monkeypatch.context() as patch, caplog.at_level("INFO", "warphouse"), pytest.raises(KeyboardInterrupt):
        patch.setattr(building.Builder, "_run", killed_at_the_second_run)
        copy.runs()
    assert caplog.messages[-1] == f"Deriving tables: captures (7 of {len(registry.DERIVATIONS)}), 1 of 2 done"
    built.clear()
    assert rows(copy, JOINED) == [("a", 1000, 1100), ("b", 2000, 2100)]
    names = [derivation.name for derivation, _, _ in built]
    assert (names[:2], "totals" in names) == (["captures", "counters"], False)


@pytest.mark.usefixtures("several_workers")
def test_each_derivation_reads_only_what_it_declares(wh, monkeypatch):
    """Derivations run side by side, so one must not rely on what another has put into their shared schema."""
    numbers = itertools.count()
    monkeypatch.setattr(inputs, "make_id", lambda *_: next(numbers))
    wh.ingest(EXAMPLES / "layer-baseline", EXAMPLES / "two-ranks", EXAMPLES / "llama-stacks")
    assert wh.query("fixes", run="two-ranks").height
