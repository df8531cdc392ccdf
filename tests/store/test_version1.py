"""A version 1 warehouse gives the answers that the release which wrote it gave, without its original files.

Never regenerate tests/version1: it stands for users' warehouses. In its answers.txt, each paragraph is a statement,
its columns, and its sorted rows as `lines` prints them. `kernel_id` is left out, because its values mean nothing.
"""

import builtins
import errno
import hashlib
import io
import json
import os
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import warphouse
from helpers import ROOT, K, nsys

FOLDER = ROOT / "tests" / "version1"
# Queries and relations whose answers were corrected on purpose since, each with the reason. They must still run.
CORRECTED: dict[str, str] = {
    "coverage": "It no longer offers to profile communication, which can hang a job.",
    "findings": "It leads with the step, and says `spills` only of a kernel that is out of registers.",
    "functions": "A body whose listing gives no registers has those of its launches.",
    "phase_breakdown": "Its defaults split the fused sampler, whose matmul they called other work.",
}
MOST_ROWS_SHOWN = 60
WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT


def lines(connection, statement, columns):
    """The columns with their types, then a line for each row. A long answer is three rows and a digest of all."""
    listed = ", ".join(f'"{name}"' for name in columns)
    answer = connection.execute(f"SELECT {listed} {statement}")
    header = {name: str(kind) for name, kind, *_ in answer.description}
    rows = sorted(json.dumps(rounded(row), default=str, ensure_ascii=False) for row in answer.fetchall())
    if len(rows) > MOST_ROWS_SHOWN:
        digest = hashlib.sha256("\n".join(rows).encode()).hexdigest()
        rows = [*rows[:3], f"{len(rows)} rows in all, with SHA-256 {digest}"]
    return [json.dumps(header), *rows]


def rounded(value):
    """Sums of floats depend on the order of their terms."""
    if isinstance(value, list | tuple):
        return [rounded(each) for each in value]
    if isinstance(value, dict):
        return {key: rounded(each) for key, each in sorted(value.items())}
    return float(f"{value:.9g}") if isinstance(value, float) else value


def assert_released_answers(wh, *, with_calls=True):
    got, expected = {}, {}
    with wh._connect() as connection:
        for paragraph in (FOLDER / "answers.txt").read_text(encoding="utf-8").split("\n\n"):
            statement, *released = paragraph.splitlines()
            if statement.endswith(")") and not with_calls:
                continue
            today = lines(connection, statement, list(json.loads(released[0])))
            name = statement.removeprefix("FROM ").partition("(")[0]
            if name not in CORRECTED and today != released:
                got[statement], expected[statement] = today, released
    assert got == expected
    overview = wh.query("overview", run="profiled")
    assert overview.select("total_ns", "occupancy_pct", "spill_instructions").row(0) == (4000, 40, 3)
    functions = wh.sql("SELECT function_id, registers, instruction_count, spill_instructions FROM functions")
    assert sorted(functions.rows()) == [
        (516192867257470103, None, 4, 0),
        (3704856386018882902, None, 2, 0),
        (3989835372646189701, 32, 5, 3),
    ]
    assert wh.verify() == []


def make_read_only(root, monkeypatch):
    """Fail writes below `root` as a read-only mount does. Permissions would not stop the superuser."""

    def guard(module, name, written):
        original = getattr(module, name)

        def guarded(*arguments, **options):
            for path in written(*arguments, **options):
                if not isinstance(path, int) and Path(os.fsdecode(path)).absolute().is_relative_to(root):
                    raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))
            return original(*arguments, **options)

        monkeypatch.setattr(module, name, guarded)

    for module in (builtins, io):
        guard(module, "open", lambda file, mode="r", *_, **__: [file] if set(mode) & set("wax+") else [])
    guard(os, "open", lambda path, flags, *_, **__: [path] if flags & WRITE_FLAGS else [])
    for name in ("mkdir", "remove", "rmdir", "unlink", "utime"):
        guard(os, name, lambda path, *_, **__: [path])
    for name in ("link", "rename", "replace"):
        guard(os, name, lambda source, target, **_: [target])


def contents(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(FOLDER / "warehouse", tmp_path / "old")


def test_it_answers_as_released_after_upkeep(old, run):
    wh = warphouse.open(old)
    wh.ingest(nsys(run / "new.sqlite", [K("gemm")]), run="new")
    assert wh.remove("new") == 1
    wh.compact(grace_seconds=0)
    assert_released_answers(wh)


def test_it_answers_as_released_when_it_is_read_only(old, monkeypatch):
    before = contents(old)
    make_read_only(old, monkeypatch)
    assert_released_answers(
        warphouse.open(old), with_calls=False
    )  # Planning the named queries is slow, and they run above.
    assert contents(old) == before


def test_compact_keeps_every_stored_row_and_column(old):
    wh = warphouse.open(old)
    wh.compact(grace_seconds=0)
    snapshot = wh._log().refresh()
    for table, (count, columns) in json.loads((FOLDER / "rows.json").read_text()).items():
        stored = [pq.read_table(old / file.path, columns=columns.split()) for file in snapshot.of_table(table)]
        assert sum(map(len, stored)) == count, table
