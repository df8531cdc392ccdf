"""What ingest stores, replaces and refuses."""

import gzip
from functools import partial

import pytest
import zstandard

from helpers import EXAMPLES, Finished, K, column, derive_nothing, ncu_raw, nsys, rows, torch, torch_text, triton, write
from warphouse._intervals import spill as _spill
from warphouse._pipeline import tasks
from warphouse.errors import IngestError, UsageError
from warphouse.ingest import _limits
from warphouse.ingest._launches import ordering as _ordering
from warphouse.schema._definitions import tables

DURATIONS = "SELECT duration_ns FROM launch_records ORDER BY 1"


def statuses(summary):
    return [file.status for file in summary.files]


@pytest.mark.usefixtures("no_derivations")
def test_the_same_bytes_change_nothing_but_tags(wh, run):
    torch(run / "t.json", [K()])
    torch(run / "copy.json", [K()])
    assert sorted(statuses(wh.ingest(run, tags={"a": 1}))) == ["loaded", "unchanged"]
    version = wh._log().refresh().version
    assert statuses(wh.ingest(run)) == ["unchanged"] * 2
    assert wh._log().refresh().version == version
    wh.ingest(run, tags={"b": "it's"})
    assert rows(wh, "SELECT tags FROM sources") == [({"a": "1", "b": "it's"},)]
    wh.ingest(run, run="other")
    assert column(wh, "SELECT count(DISTINCT source_id) FROM launch_records") == [2]


@pytest.mark.usefixtures("no_derivations")
def test_new_bytes_replace_the_old_once_they_parse(wh, run):
    nsys(run / "t", [K(ns=1)])
    ncu_raw(run / "n", [K(ns=5)])
    wh.ingest(run)
    nsys(run / "t", [K(ns=2)])
    (run / "n").unlink()
    wh.ingest(run)
    assert column(wh, DURATIONS) == [2, 5]
    write(run / "t", (run / "t").read_bytes()[:5000])
    with pytest.raises(IngestError, match="damaged or cut short"):
        wh.ingest(run)
    assert column(wh, DURATIONS) == [2, 5]


def test_a_rotated_log_is_kept(wh, run):
    with derive_nothing():
        wh.ingest(torch(run / "log", [K(ns=1)]).parent)
    (run / "log").rename(run / "log.1")
    wh.ingest(torch(run / "log", [K(ns=2)]).parent)
    found = rows(wh, "SELECT parse_filename(path), duration_ns FROM launches JOIN sources USING (source_id) ORDER BY 2")
    assert found == [("log.1", 1), ("log", 2)]


@pytest.mark.usefixtures("no_derivations")
def test_a_clash_is_refused_until_replace(wh, tmp_path):
    first, second = (
        torch(tmp_path / side / "baseline" / f"{side}.json", [K(ns=ns)]).parent for side, ns in (("a", 1), ("b", 2))
    )
    wh.ingest(first)
    with pytest.raises(IngestError, match=r"--run.*--replace"):
        wh.ingest(second)
    broken = write(second / "broken", b"SQLite format 3\0StringIds")
    with pytest.raises(IngestError, match="left the run as it was"):
        wh.ingest(second, replace=True)
    assert column(wh, DURATIONS) == [1]
    broken.unlink()
    wh.ingest(second, replace=True)
    assert column(wh, DURATIONS) == [2]


@pytest.mark.usefixtures("no_derivations")
def test_folders_skip_what_they_do_not_know_and_named_files_do_not(cli, run):
    torch(run / "t.json", [K()])
    torch(run / ".git" / "t.json", [K(ns=2)])
    write(run / "notes.txt", "Kernel Name and Address are words.\n")
    write(run / "empty", "")
    for _ in range(2):
        done = cli("ingest", run, "--warehouse", run / "inside")
        assert (done.returncode, done.stdout) == (0, "")
        assert "2 skipped" in done.stderr
    done = cli("ingest", run / "notes.txt", run / "missing", run / "t.json")
    assert done.returncode == 1
    assert "notes.txt: no reader" in done.stderr
    assert "Loaded 1 file, 2 refused" in done.stderr


@pytest.mark.usefixtures("no_derivations")
def test_patterns(wh, run):
    for ns, name in enumerate(["x/bsz1/fast.json.gz", "x/bsz8/slow.json", "other.json"]):
        torch(run / name, [K(ns=ns)])
    wh.ingest(run, pattern="*/bsz{bsz}/{run}.*", tags={"gpu": "h100"})
    assert rows(wh, "SELECT run, tags['bsz'], tags['gpu'] FROM sources ORDER BY 1") == [
        ("fast", "1", "h100"),
        ("run", None, "h100"),
        ("slow", "8", "h100"),
    ]
    for wrong in ("nothing{a}", "{", "{1 2}"):
        with pytest.raises(UsageError, match="--pattern"):
            wh.ingest(run, pattern=wrong)


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
@pytest.mark.usefixtures("no_derivations")
def test_any_format_may_be_compressed_in_any_number_of_members(wh, run, compress):
    write(run / "a", compress(nsys(run / "a", [K(ns=3)]).read_bytes()))
    write(run / "b", b"".join(compress(line.encode()) for line in torch_text([K(ns=4)]).splitlines(keepends=True)))
    wh.ingest(run)
    assert column(wh, DURATIONS) == [3, 4]


@pytest.mark.usefixtures("no_derivations")
def test_a_growing_log_is_read_to_its_size_at_open(wh, run):
    log = triton(run / "log", [K()])
    wh.ingest(run, progress=lambda *_: triton(log, [K()] * 5))
    assert column(wh, "SELECT count(*) FROM launch_records") == [1]


@pytest.mark.usefixtures("several_workers")
def test_small_parts_and_windows_on_several_processes_give_the_same_rows(examples, wh, monkeypatch):
    from warphouse._pipeline import ingesting

    monkeypatch.setattr(_limits, "PART_BYTES", 200_000)
    monkeypatch.setattr(ingesting, "_WORTH_A_POOL_BYTES", 0)
    wh.ingest(EXAMPLES / "layer-baseline")
    wh = Finished(wh)
    stored = [
        "launches",
        "metrics",
        "ranges",
        "host_calls",
        "counter_samples",
        "rules",
        "launch_arguments",
        "compilations",
    ]
    for relation in [*stored, "sass_matrix", "instruction_metrics", "problems", "devices"]:
        digest = f"SELECT count(*), bit_xor(hash(r)) FROM {relation} r WHERE run = 'layer-baseline'"
        assert rows(wh, digest) == rows(examples, digest), relation


@pytest.mark.parametrize(("tool", "threads"), [(nsys, 1), (nsys, 4), (torch, 2)])
@pytest.mark.usefixtures("no_derivations")
def test_a_shuffled_trace_is_ordered_a_window_at_a_time(wh, run, monkeypatch, tool, threads):
    monkeypatch.setattr(tasks, "finish", partial(tasks.finish, threads=threads))
    monkeypatch.setenv("WARPHOUSE_WORKERS", "1")
    monkeypatch.setattr(_limits, "PART_BYTES", 20_000)
    monkeypatch.setattr(_ordering, "WINDOW_ROWS", _ordering.SAMPLE_STRIDE)
    monkeypatch.setattr(_spill, "_BLOCK_ROWS", 16)
    places = [n * 7919 % 1500 for n in range(1500)]
    ranges = [(f"r{n}", 1000 * n + 900, 1000 * n + 990, 1) for n in places]
    tool(run / "t", [K(f"k{n % 2}", start=1000 * n + 1000, ns=600) for n in places], [("all", 0, 10**7, 1), *ranges])
    wh.ingest(run)
    found = rows(wh, "SELECT seq, range_path, gap_ns FROM _launch_records ORDER BY start_ns")
    assert found == [(n, f"all\x1fr{n}", 400 if n else None) for n in range(1500)]


@pytest.mark.usefixtures("no_derivations")
def test_small_sources_share_files(wh, run):
    for ns in range(20):
        torch(run / f"{ns}.json", [K(ns=ns)])
    wh.ingest(run)
    assert all(len(wh._log().refresh().of_table(table)) <= 1 for table in tables())
