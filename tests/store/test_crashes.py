"""Nothing stored is lost to a crash, a full disk, a race or Ctrl-C."""

import errno
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import faults
import pytest

import warphouse
from helpers import K, proton_text, rows, write
from warphouse._derive.index import Shelf
from warphouse.errors import StoreError

WHOLE = """SELECT run, launch_count, n, size FROM _sources
    FULL JOIN (SELECT source_id, count(*) AS n FROM _launch_records GROUP BY ALL) USING (source_id)
    FULL JOIN (SELECT source_id, sum(size) AS size FROM _group_totals GROUP BY ALL) USING (source_id) ORDER BY ALL"""


def trace(path, launches):
    return write(path, proton_text([K()] * launches))


def stored(wh):
    found = rows(wh, WHOLE)
    assert all(listed == n == size for _, listed, n, size in found), found
    return [(run, n) for run, n, _, _ in found]


def contents(folder):
    """Each file's place and size, without the random part of its name. Nothing reads what is still in staging."""
    files = [path for path in folder.rglob("*") if path.is_file() and path.parent.name != "staging"]
    return sorted((re.sub("[0-9a-f]{16,}", "", str(path.relative_to(folder))), path.stat().st_size) for path in files)


def stage(copy, before, after):
    """How far an operation got. Of the Parquet files in each top folder, it has dealt with none, some or all."""

    def parquet(files, top):
        return [(name, size) for name, size in files if name.startswith(top) and name.endswith(".parquet")]

    files = contents(copy)
    progress = [parquet(files, top) == parquet(end, top) for top in ("data", "derived") for end in (before, after)]
    return (*progress, *((name, size) for name, size in files if not name.endswith(".parquet")))


@pytest.mark.parametrize(
    ("operation", "hows", "changed"),
    [
        # A replacement makes the writes of both an ingest and a removal.
        ("replace", ("kill", "full"), {"a": 5}),
        ("compact", ("kill", "full"), {}),
        ("remove", ("kill",), {"a": None}),
    ],
)
@pytest.mark.usefixtures("few_derivations")
def test_a_fault_at_every_step(tmp_path, operation, hows, changed):
    for name, launches in {"a": 1, "b": 2, "d": 4, "elsewhere/a": 5}.items():
        trace(tmp_path / name, launches)
    base = warphouse.open(tmp_path / "base")
    base.ingest(tmp_path / "a", tmp_path / "b")
    base.ingest(tmp_path / "d")
    before = {"a": 1, "b": 2, "d": 4}
    before, after = (sorted((run, n) for run, n in state.items() if n) for state in (before, before | changed))
    subprocess.run([sys.executable, faults.__file__, operation, tmp_path, *hows], check=True)
    left_by = {how: sorted(tmp_path.glob(f"{how}*")) for how in hows}
    finished = max(left_by["kill"], key=lambda copy: int(copy.name.removeprefix("kill")))
    ends = contents(tmp_path / "base"), contents(finished)
    # Neighbouring steps, and both faults, often reach the same stage. The copy with most in staging stands for them.
    copies = sorted(chain(*left_by.values()), key=lambda copy: len(list(copy.glob("staging/*"))))
    stages, found = {copy: stage(copy, *ends) for copy in copies}, {}
    for reached, copy in {reached: copy for copy, reached in stages.items()}.items():
        wh = warphouse.open(copy)
        found[reached] = tuple(stored(wh))
        faults.OPERATIONS[operation](wh, tmp_path)
        assert (stored(wh), wh.verify()) == (after, [])
        if operation == "compact":
            assert (
                wh._backend.ages("derived").keys() == {"derived/index"} | Shelf(wh._backend, "derived").load().paths()
            )
            assert len(wh._backend.ages("data") | wh._backend.ages("staging")) == 2
    for how, left in left_by.items():
        assert len(left) > 5, how
        assert {found[stages[copy]] for copy in left} == {tuple(before), tuple(after)}, how


@pytest.mark.usefixtures("several_workers")
def test_racing_writers_store_each_source_once(program, wh, tmp_path):
    paths = [trace(tmp_path / f"t{n}", n) for n in range(1, 7)]
    wh.ingest(paths[0], run="shared")
    commands = [("ingest", *paths[i : i + 3], "--run", "shared") for i in range(4)] + [("compact",)]
    with wh._connect() as reader, ThreadPoolExecutor(5) as pool:
        assert [done.returncode for done in pool.map(lambda command: program(*command), commands)] == [0] * 5
        assert reader.sql("SELECT count(*) FROM launches").fetchall() == [(1,)]
    assert stored(wh) == [("shared", n) for n in range(1, 7)]


@pytest.mark.usefixtures("several_workers")
def test_an_open_shell_keeps_its_snapshot(wh, tmp_path):
    wh.ingest(trace(tmp_path / "a", 2))
    command = [f"{sys.prefix}/bin/duckdb", "-readonly", "-csv", "-noheader", wh._backend.url("warehouse.duckdb")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as shell:
        print("SELECT 1;", file=shell.stdin, flush=True)
        assert shell.stdout.readline() == "1\n"
        wh.ingest(trace(tmp_path / "b", 3))
        wh.remove("a")
        wh.compact()
        assert shell.communicate("SELECT run, count(*) FROM launches GROUP BY run;")[0] == "a,2\n"


@pytest.mark.usefixtures("few_derivations")
def test_a_writer_whose_files_were_compacted_away_commits_nothing(wh, tmp_path, monkeypatch):
    wh.ingest(trace(tmp_path / "a", 1))
    create = wh._backend.create

    def late(*arguments):
        monkeypatch.undo()
        warphouse.open(tmp_path / "warehouse").compact(grace_seconds=0)
        return create(*arguments)

    monkeypatch.setattr(wh._backend, "create", late)
    with pytest.raises(StoreError, match="Run the command again"):
        wh.ingest(trace(tmp_path / "b", 2))
    assert stored(wh) == [("a", 1)]


@pytest.mark.usefixtures("few_derivations")
def test_a_writer_that_began_on_an_empty_warehouse_sees_deletions_behind_a_checkpoint(wh, tmp_path, monkeypatch):
    create = wh._backend.create

    def late(*arguments):
        monkeypatch.undo()
        other = warphouse.open(tmp_path / "warehouse")
        other.ingest(trace(tmp_path / "a", 1))
        other.compact(grace_seconds=0)
        return create(*arguments)

    monkeypatch.setattr(wh._backend, "create", late)
    with pytest.raises(StoreError, match="Run the command again"):
        wh.ingest(trace(tmp_path / "b", 2))
    assert (stored(wh), wh.verify()) == ([("a", 1)], [])


def test_ctrl_c_stops_promptly_and_leaves_nothing(wh, tmp_path):
    script = """import pathlib, time, warphouse._cli, warphouse.ingest._proton.trace as p
p.ProtonKernels.read = lambda *_: (pathlib.Path('reading').touch(), time.sleep(300))
warphouse._cli.main()"""
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-c", script, "ingest", trace(tmp_path / "t", 50_000)]
    environment = os.environ | {"TMPDIR": str(scratch), "WARPHOUSE_WORKERS": "2"}
    options = {"cwd": tmp_path, "env": environment, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(
        command, **options, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while not (tmp_path / "reading").exists() and process.poll() is None:
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
        message = process.communicate(timeout=30)[1].decode()
    assert (process.returncode, message.strip()) == (130, "Interrupted. Run the command again to finish.")
    assert (list(scratch.iterdir()), stored(wh)) == ([], [])


def test_ctrl_c_waits_for_an_import_to_end(tmp_path):
    engine = """import signal, time
signal.raise_signal(signal.SIGINT)
time.sleep(0.2)
print("loaded", flush=True)"""
    script = """import signal, time, warphouse._cli
signal.signal(signal.SIGINT, signal.default_int_handler)
warphouse._cli._dispatch = lambda _: (__import__("engine"), time.sleep(300))
warphouse._cli.main()"""
    write(tmp_path / "engine.py", engine)
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=30)
    assert (done.returncode, done.stdout) == (130, "loaded\n"), done.stderr


def test_ctrl_c_ends_an_engine_call_that_never_returns(tmp_path):
    """SQLite, like a stuck DuckDB, never lets Python's handler run. The query itself sends the signal."""
    script = """import ctypes, pathlib, signal, sqlite3, warphouse._cli, warphouse._system.files, warphouse._system.scratch
def stuck(_):
    (warphouse._system.scratch.scratch_folder() / "spilled").touch()
    engine = sqlite3.connect(":memory:")
    engine.create_function("send", 1, ctypes.CDLL(None)["raise"])
    with warphouse._system.files.replacing(pathlib.Path("out.csv")):
        engine.execute(
            "WITH RECURSIVE n(i) AS (SELECT send(2) UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
        )
signal.signal(signal.SIGINT, signal.default_int_handler)
warphouse._cli.interrupts._CLEANING_SECONDS = 60
warphouse._cli._dispatch = stuck
warphouse._cli.main()"""
    (folder := tmp_path / "folder").mkdir()
    write(folder / "out.csv", "earlier")
    options = {"cwd": folder, "env": os.environ | {"TMPDIR": str(folder)}, "timeout": 60}
    done = subprocess.run([sys.executable, "-c", script], **options, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "Interrupted. Run the command again to finish.\n")
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"out.csv": "earlier"}


def test_a_file_system_without_hard_links_is_refused(wh, tmp_path, monkeypatch):
    def link(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", link)
    with pytest.raises(StoreError, match="no hard links"):
        wh.ingest(trace(tmp_path / "a", 1))
