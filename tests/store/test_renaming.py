"""Renaming and untagging runs, and removing them by condition."""

import os
import shutil
import time
from datetime import timedelta

import polars as pl
import pytest
from disk_search import holders

from helpers import K, column, nsys, proton_text, rows, write
from warphouse.errors import IngestError, UsageError

COUNTS = "SELECT run, count(*) FROM launch_records GROUP BY run ORDER BY run"


def trace(path, launches):
    return write(path, proton_text([K()] * launches))


def test_everything_follows_a_rename_without_the_files(wh, cli, tmp_path):
    for name, ns in (("zebra", 1000), ("other", 2000)):
        nsys(tmp_path / "in" / name / "p.sqlite", [K(ns=ns)] * 3)
    wh.ingest(tmp_path / "in/zebra", tmp_path / "in/other", tags={"commit": "c", "junk": "x"})
    shutil.rmtree(tmp_path / "in")
    launches = "SELECT * EXCLUDE (run) FROM launches WHERE run = $run ORDER BY start_ns"
    before, compared = rows(wh, launches, run="zebra"), wh.compare("zebra", "other").kernels
    repeats = wh.trend(kernel="k").rows["repeats"].to_list()
    assert "zebra" in pl.read_parquet(wh.files("launches"))["run"]
    for _ in range(2):
        assert cli("rename", "zebra", "it's").returncode == 0
    assert len(before) == 3
    assert set(pl.read_parquet(wh.files("launches"))["run"]) == {"it's", "other"}
    assert rows(wh, launches, run="it's") == before
    assert wh.compare("it's", "other").kernels.equals(compared)
    assert wh.trend(kernel="k").rows["repeats"].to_list() == repeats
    assert set(wh.query("history", kernel="k")["run"]) == {"it's", "other"}
    wh.tag("it's", remove="junk")
    assert rows(wh, "SELECT run, tags['junk'] FROM runs ORDER BY run") == [("it's", None), ("other", "x")]
    wh.compact(grace_seconds=0)
    everywhere = f"read_parquet('{tmp_path}/warehouse/**/*.parquet', union_by_name = true)"
    assert set(column(wh, f"SELECT run FROM {everywhere}")) == {"it's", "other"}
    assert wh.verify() == []
    with pytest.raises(UsageError, match="already a run"):
        wh.rename("other", "it's")


@pytest.mark.usefixtures("few_derivations")
def test_the_same_files_are_not_stored_again_under_any_of_the_names(wh, run, tmp_path):
    trace(run / "a", 2)
    wh.ingest(run)
    wh.rename("run", "second-name")
    wh.rename("second-name", "last")
    moved = shutil.copytree(run, tmp_path / "moved")
    for path, name in [(run, None), (run, "run"), (run, "second-name"), (run, "last"), (moved, "last")]:
        assert [file.run for file in wh.ingest(path, run=name).with_status("unchanged")] == ["last"]
    assert rows(wh, COUNTS) == [("last", 2)]
    wh.compact(grace_seconds=0)
    assert not holders("second-name", tmp_path / "warehouse")


@pytest.mark.usefixtures("few_derivations")
def test_the_old_name_is_free_for_a_new_recording(wh, run):
    trace(run / "a", 1)
    trace(run / "b", 2)
    wh.ingest(run)
    wh.rename("run", "kept")
    trace(run / "b", 4)
    with pytest.raises(IngestError, match="renamed to 'kept'"):
        wh.ingest(run)
    wh.ingest(run, run="run")
    wh.ingest(run)
    assert rows(wh, COUNTS) == [("kept", 3), ("run", 5)]
    assert column(wh, "SELECT count(DISTINCT record_id) FROM launch_records") == [8]
    wh.remove("run")
    trace(run / "a", 6)
    wh.ingest(run)
    assert rows(wh, COUNTS) == [("kept", 3), ("run", 10)]


@pytest.mark.usefixtures("few_derivations")
def test_runs_are_removed_by_pattern_tag_and_age(wh, cli, tmp_path):
    files = {"n-old/ci": 40, "n-new/ci": 1, "mixed/ci": 40, "mixed/hand": 1, "own/hand": 40}
    for launches, (name, days) in enumerate(files.items(), 1):
        os.utime(trace(tmp_path / "in" / name, launches), (time.time() - days * 86400,) * 2)
    wh.ingest(tmp_path / "in", pattern="{run}/{by}")
    assert wh.remove_matching("n-*", dry_run=True) == ["n-new", "n-old"]
    assert wh.remove_matching(older_than=timedelta(days=30), dry_run=True) == ["n-old", "own"]
    by_tag = cli("remove", "--tag", "by=ci", "--dry-run")
    assert (by_tag.stdout, "'mixed' stays" in by_tag.stderr) == ("n-new\nn-old\n", True)
    assert cli("remove", "own", "--dry-run").stdout == "own\n"
    for wrong in [(), ("own", "--match", "n*"), ("--older-than", "30"), ("--older-than", "6m")]:
        assert cli("remove", *wrong).returncode == 2
    assert cli("remove", "--match", "n-*", "--older-than", "30d").stdout == "n-old\n"
    assert rows(wh, COUNTS) == [("mixed", 7), ("n-new", 2), ("own", 5)]
