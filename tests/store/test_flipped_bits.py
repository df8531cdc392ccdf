"""A flipped bit reaches neither the derived tables nor the answer of a command that names its run."""

import shutil
from pathlib import Path

import pytest

import warphouse
from helpers import K, column, proton_text, published_once, write
from warphouse.errors import StoreError


def trace(path, ns):
    return write(path, proton_text([K(ns=ns), K(ns=ns + 500)]))


def flip_a_bit(path):
    """In the writer's name, which no engine minds. Returns the sound bytes."""
    sound = Path(path).read_bytes()
    Path(path).write_bytes(sound.replace(b"parquet-cpp", b"parquet-cpq"))
    assert Path(path).read_bytes() != sound
    return sound


@pytest.fixture(scope="module")
def two_runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("two_runs")
    wh = warphouse.open(root / "warehouse")
    with published_once(wh):
        for run, ns in (("a", 1000), ("b", 3000)):
            wh.ingest(trace(root / run, ns), tags={"side": run})
    return root / "warehouse"


@pytest.fixture
def copy(two_runs, tmp_path):
    opened = warphouse.open(shutil.copytree(two_runs, tmp_path / "warehouse"))
    opened._connect().close()
    return opened


def test_a_file_that_is_scanned_is_checked_before_anything_is_derived_from_it(copy, tmp_path):
    path = Path(copy.files("launch_records")[0])
    sound = flip_a_bit(path)
    shutil.rmtree(tmp_path / "warehouse/derived")
    with pytest.raises(StoreError, match=f"{path.name} is missing or corrupt"):
        copy.runs()
    path.write_bytes(sound)
    assert column(copy, "SELECT sum(total_ns) FROM _group_totals GROUP BY run ORDER BY run") == [2500, 6500]
    assert copy.verify() == []


def test_a_damaged_derived_file_is_not_derived_from(copy, tmp_path):
    derived = tmp_path / "warehouse/derived"
    for path in derived.glob("group_totals-*"):
        flip_a_bit(path)
    for path in derived.glob("spellings-*"):
        path.unlink()
    with pytest.raises(StoreError, match=r"group_totals-.* is missing or corrupt"):
        copy.runs()
    copy.verify(repair=True)
    assert copy.runs().height == 2


def test_each_command_that_names_a_damaged_run_fails(cli, copy, tmp_path):
    path = copy.files("launch_records")[0]
    flip_a_bit(path)
    for command in (
        ("query", "top_kernels", "--param", "run=a"),
        ("query", "top_kernels", "--each-run"),
        ("compare", "b", "a"),
        ("compare", "side=a", "side=b"),
        ("report", "a", "--output", "page.html"),
        ("report", "a", "b", "--output", "page.html"),
        ("export", "a", "--out", "tensors"),
        ("trace", "a", "--output", "trace.json"),
        ("sass-diff", "a", "b", "k"),
        ("sql", "SELECT sum(duration_ns) FROM launches WHERE run = 'a'"),
    ):
        done = cli(*command)
        assert f"cannot read the run 'a': {path} is missing or corrupt" in done.stderr, command
        assert (done.returncode, done.stdout) == (1, "")
    for call in (
        lambda: copy.scan("launches", run="a"),
        lambda: copy.sql("FROM top_kernels($run)", run="a"),
        lambda: copy.to_dask("launches").compute(scheduler="synchronous"),
    ):
        with pytest.raises(StoreError, match="warphouse verify"):
            call()
    assert copy.query("top_kernels", run="b")["total_ns"].to_list() == [6500]


def test_a_run_s_derived_files_are_checked_too(copy, tmp_path):
    for path in (tmp_path / "warehouse/derived").glob("group_totals-*"):
        flip_a_bit(path)
    with pytest.raises(StoreError, match=r"group_totals-.* is missing or corrupt"):
        copy.query("top_kernels", run="b")
    copy.verify(repair=True)
    assert copy.query("top_kernels", run="b")["total_ns"].to_list() == [6500]
