"""Stored bytes are read again when their reader or its options differ, and only then."""

import subprocess
import sys

import msgspec
import pytest

import warphouse
from helpers import K, column, details_text, rows, torch, torch_text, write
from warphouse._store.log import Commit
from warphouse.errors import IngestError, ReadError
from warphouse.ingest import Reader, Tool, _ncu, _torch

DURATIONS = "SELECT duration_ns FROM launch_records ORDER BY 1"
UNDECIDED = details_text([("Duration", "us", "1,234")])


class Claiming(Reader):
    """Claims PyTorch traces, and gives one launch that lasts as many ns as its version."""

    format = "claimed"
    tool = Tool("claimer", priority=5)

    def recognises(self, head):
        return b"traceEvents" in head

    def read(self, file, part, out):
        if self.version > 2:
            raise ReadError("too new")
        out.launches(position=0, kernel_name="k", start_ns=0, duration_ns=self.version)


def statuses(summary):
    return [file.status for file in summary.files]


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.usefixtures("no_derivations")
def test_another_decimal_mark_reads_again_and_no_mark_keeps_it(wh, run, replace):
    write(run / "d.csv", UNDECIDED)
    torch(run / "t.json", [K(ns=7)])
    wh.ingest(run, decimal="point")
    assert column(wh, DURATIONS) == [7, 1_234_000]
    ids = column(wh, "SELECT source_id FROM sources ORDER BY path")

    assert statuses(wh.ingest(run, decimal="comma", replace=replace)) == ["loaded", "unchanged"]
    assert statuses(wh.ingest(run, replace=replace)) == ["unchanged", "unchanged"]
    assert column(wh, DURATIONS) == [7, 1234]
    stored = rows(wh, "SELECT source_id, reader_version, reader_options FROM sources ORDER BY path")
    assert stored == [(ids[0], _ncu.VERSION, {"decimal": "comma"}), (ids[1], _torch.VERSION, {})]


@pytest.mark.usefixtures("no_derivations")
def test_a_newer_built_in_reader_keeps_the_mark_the_tags_and_the_rank(wh, run, monkeypatch):
    from warphouse.ingest._ncu.details import NcuDetails

    path = write(run / "rank3" / "d.csv", UNDECIDED)
    wh.ingest(run, decimal="comma", tags={"a": 1})
    monkeypatch.setattr(NcuDetails, "version", 99)
    monkeypatch.setattr("warphouse._pipeline.survey.builtin_versions", lambda: {"ncu": 99})
    assert statuses(wh.ingest(path, run="run", tags={"b": 2})) == ["loaded"]
    assert rows(wh, "SELECT reader_version, rank, tags FROM sources") == [(99, 3, {"a": "1", "b": "2"})]
    assert column(wh, DURATIONS) == [1234]


@pytest.mark.usefixtures("no_derivations")
def test_a_mark_that_overrules_a_file_is_reported(wh, run):
    write(run / "d.csv", details_text([("a__b.avg", "", "2.5"), ("Duration", "us", "1,234")]))
    assert wh.ingest(run, decimal="point").files[0].problems == 0
    wh.ingest(run, decimal="comma")
    [(line, severity, message)] = rows(wh, "SELECT line, severity, message FROM problems")
    assert (severity, "'1,234' was read with --decimal comma" in message) == ("warning", True)
    assert line is not None


@pytest.mark.usefixtures("no_derivations")
def test_a_plug_in_claims_stored_bytes_and_each_version_reads_them_once(wh, run, install, monkeypatch):
    wh.ingest(torch(run / "t.json", [K(ns=7)]).parent)
    install(Claiming)
    assert statuses(wh.ingest(run)) + statuses(wh.ingest(run)) == ["loaded", "unchanged"]
    assert column(wh, DURATIONS) == [1]
    assert column(wh, "SELECT count(*) FROM host_calls") == [0]

    monkeypatch.setattr(Claiming, "version", 2)
    wh.ingest(run)
    assert column(wh, DURATIONS) == [2]

    monkeypatch.setattr(Claiming, "version", 3)
    with pytest.raises(IngestError, match="too new"):
        wh.ingest(run)
    install()
    assert statuses(wh.ingest(run)) == ["unchanged"]
    assert column(wh, DURATIONS) == [2]
    assert rows(wh, "SELECT tool, declaration ->> 'priority' FROM _sources") == [("claimer", "5")]


@pytest.mark.usefixtures("no_derivations")
def test_a_source_from_before_versions_is_read_once(wh, run):
    wh.ingest(torch(run / "t.json", [K(ns=7)]).parent)
    log = wh._log()
    old = [msgspec.structs.replace(source, reading=None) for source in log.refresh().sources.values()]
    log.transact(lambda _: Commit(operation="ingest", add_sources=old))
    assert statuses(wh.ingest(run)) + statuses(wh.ingest(run)) == ["loaded", "unchanged"]
    assert column(wh, DURATIONS) == [7]


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.usefixtures("no_derivations")
def test_strict_refuses_a_stored_damaged_file(wh, run, replace):
    write(run / "t.json", torch_text([K(ns=1), K(ns=2)])[:-40])
    wh.ingest(run)
    with pytest.raises(IngestError, match="Without --strict"):
        wh.ingest(run, strict=True, replace=replace)
    assert column(wh, DURATIONS) == [1]


@pytest.mark.parametrize(
    ("mine", "status", "duration"),
    [("comma", "unchanged", 1234), (None, "unchanged", 1234), ("point", "loaded", 1_234_000)],
)
@pytest.mark.usefixtures("no_derivations")
def test_a_racing_writer_reads_the_same_bytes_with_a_mark(wh, run, mine, status, duration):
    write(run / "d.csv", details_text([("a__b.avg", "", "2.5"), ("Duration", "us", "1,234")]))

    def race(done, total):
        if not done:
            warphouse.open(wh._backend.location).ingest(run, decimal="comma", tags={"by": "other"})

    assert statuses(wh.ingest(run, decimal=mine, progress=race)) == [status]
    assert column(wh, DURATIONS) == [duration]
    assert column(wh, "SELECT tags FROM sources") == [{"by": "other"}]


def test_an_unchanged_file_imports_no_reader(wh, run):
    wh.ingest(torch(run / "t.json", [K()]).parent)
    script = "import sys, warphouse; warphouse.open(sys.argv[1]).ingest(sys.argv[2], strict=True); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, wh._backend.location, run], capture_output=True, check=True)
    assert b"warphouse._pipeline.survey" in done.stdout.split()
    assert b"warphouse.ingest._reader" not in done.stdout.split()


def test_the_command_imports_no_pandas_and_for_an_unchanged_file_no_arrow(program, run):
    def imported():
        listed = program("ingest", run, env={"PYTHONVERBOSE": "1"}).stderr
        return {name for name in ("pandas", "pyarrow") if f"import '{name}'" in listed}

    torch(run / "t.json", [K()])
    assert imported() == {"pyarrow"}
    assert imported() == set()


@pytest.mark.usefixtures("no_derivations")
def test_a_plug_in_with_a_built_in_format_is_used_in_its_place(wh, run, install, monkeypatch):
    monkeypatch.setattr(Claiming, "format", "torch-trace")
    install(Claiming)
    wh.ingest(torch(run / "t.json", [K(ns=7)]).parent)
    assert column(wh, DURATIONS) == [1]
