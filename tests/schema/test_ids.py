"""Ids stay apart in doubles, which is how pandas holds a nullable integer and JavaScript every number."""

import json
import re
import shutil

import duckdb
import pytest

import warphouse
from helpers import EXAMPLES, ROOT, Finished, column, rows
from warphouse._mcp import answers
from warphouse._pipeline.source_ids import Identity, SourceIds
from warphouse._store.log import Source
from warphouse._system.hashing import make_id
from warphouse.ingest._output import Output

CONTENT_HASHES = {"kernel_id", "function_id", "function_ids", "artifact_id"}
ID_COLUMNS = """SELECT table_name, list(column_name) FROM information_schema.columns
    WHERE regexp_matches(column_name, '_ids?$') AND NOT starts_with(table_name, '_') GROUP BY ALL"""
TRACE = EXAMPLES / "two-ranks/rank0.json.gz"


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    opened = warphouse.open(tmp_path_factory.mktemp("ids") / "warehouse")
    opened.ingest(EXAMPLES / "layer-baseline", EXAMPLES / "two-ranks")
    return Finished(opened)


def as_javascript(text):
    return json.loads(text, parse_int=float)


def large_numbers(text):
    found = []
    without_clock = re.sub(r'"baseTimeNanoseconds": \d+', '"baseTimeNanoseconds": 0', text)  # A time, and no id.
    json.loads(without_clock, parse_int=lambda digits: found.append(int(digits)))
    return [number for number in found if abs(number) >= 2**53]


def stored(source_id, run="other", content_hash="other"):
    return Source(source_id, run, "path", "origin", content_hash, {})


def test_every_public_id_survives_a_double(house):
    seen = set()
    with house.connect() as connection:
        for relation, names in connection.execute(ID_COLUMNS).fetchall():
            lists = ", ".join(f"list(DISTINCT {name}) FILTER ({name} IS NOT NULL)" for name in names)
            found = connection.execute(f"SELECT {lists} FROM {relation}").fetchone()
            for name, values in zip(names, found, strict=True):
                ids = {one for value in values or [] for one in (value if isinstance(value, list) else [value])}
                assert len(set(map(float, ids))) == len(ids), (relation, name)
                assert name in CONTENT_HASHES or all(abs(one) < 2**53 for one in ids), (relation, name)
                seen |= {name} if ids else set()
    assert seen >= CONTENT_HASHES | {"record_id", "operator_id", "timeline_id", "period_id", "collective_id"}


@pytest.mark.filterwarnings("ignore:You are merging on int and float")
@pytest.mark.parametrize(
    ("key", "relation", "its_key"),
    [
        ("ncu_record_id", "launch_records", "record_id"),
        ("operator_id", "operators", "operator_id"),
        ("function_id", "functions", "function_id"),
    ],
)
def test_pandas_merges_a_nullable_id_as_sql_does(house, key, relation, its_key):
    pytest.importorskip("pandas")
    left = house.sql(f"SELECT record_id AS launch, {key} AS key FROM launches UNION ALL SELECT 0, NULL").to_pandas()
    right = house.sql(f"SELECT {its_key} AS key, {its_key} AS other FROM {relation}").to_pandas()
    assert (left["key"].dtype, right["key"].dtype) == ("float64", "int64")
    joined = f"SELECT l.record_id, r.{its_key} FROM launches AS l JOIN {relation} AS r ON l.{key} = r.{its_key}"
    expected = rows(house, joined)
    merged = left.merge(right, on="key")
    assert len({other for _, other in expected}) > 1
    assert sorted(zip(merged["launch"], merged["other"], strict=True)) == sorted(expected)


def test_json_keeps_the_ids_of_an_older_warehouse(tmp_path, cli):
    old = warphouse.open(shutil.copytree(ROOT / "tests/version2/warehouse", tmp_path / "old"))
    ids = column(old, "SELECT record_id FROM launch_records ORDER BY 1")
    assert len(set(map(float, ids))) < len(ids)
    sql = "SELECT record_id AS renamed, [{id: record_id}] AS nested FROM launch_records ORDER BY 1"
    printed = [row.values() for row in as_javascript(cli("sql", sql, "--format", "json", on=old).stdout)]
    with old.connect() as connection:
        answered = as_javascript(answers.render(answers.fetch(connection, sql), []))["rows"]
    for read in (printed, answered):
        assert [(int(alone), int(nested[0]["id"])) for alone, nested in read] == [(one, one) for one in ids]
    assert column(old, f"SELECT record_id FROM launch_records WHERE record_id = '{ids[1]}'") == [ids[1]]


def test_json_keeps_times_and_small_integers_as_numbers():
    sql = f"SELECT {2**53 - 1} AS a, {2**53} AS b, {-(2**53)} AS c, {2**60} AS start_ns, true AS d"
    assert answers.fetch(duckdb.connect(), sql).rows == [[2**53 - 1, str(2**53), str(-(2**53)), 2**60, True]]


def test_files_of_json_hold_no_id_that_a_double_would_round(house, tmp_path, cli):
    for command in (
        ("trace", "layer-baseline", "--output", "trace.json"),
        ("export", "layer-baseline", "--out", "tensors"),
        ("arrays", "SELECT kernel_id, duration_ns FROM launches", "--key", "kernel_id", "--out", "arrays"),
        ("report", "layer-baseline", "--output", "report.html"),
    ):
        done = cli(*command, on=house)
        assert done.returncode == 0, done.stderr
    texts = [path.read_text() for path in tmp_path.rglob("*.json")]
    embedded = re.findall(r'<script type="application/json">(.*?)</script>', (tmp_path / "report.html").read_text())
    assert len(texts) >= 3
    assert embedded
    assert [number for text in texts + embedded for number in large_numbers(text)] == []


def test_a_source_with_a_wide_id_is_not_stored_twice(wh, tmp_path, monkeypatch, few_derivations):
    with monkeypatch.context() as patch:
        patch.setattr(SourceIds, "of", lambda _, file: make_id(file.run, file.content_hash))
        wh.ingest(TRACE, run="old")
    before = rows(wh, "SELECT source_id, record_id FROM launch_records ORDER BY ALL")
    assert before[0][0] > 2**53
    for path in (TRACE, shutil.copy(TRACE, tmp_path / "moved.json.gz")):
        wh.ingest(path, run="old")
        assert rows(wh, "SELECT source_id, record_id FROM launch_records ORDER BY ALL") == before


def test_folders_tell_equal_files_apart_under_either_kind_of_id():
    wide = make_id("run", "bytes", "a")
    ids = SourceIds([stored(wide, "run", "bytes")])
    assert ids.of(Identity("run", "bytes", ("a",))) == wide
    other = ids.of(Identity("run", "bytes", ("b",)))
    assert other < 2**52
    assert ids.of(Identity("run", "bytes", ("b",))) == other


@pytest.mark.parametrize("distance", [0, 1000, -1000, 2**32 - 1])
def test_a_new_source_keeps_clear_of_the_records_of_others(distance):
    file = Identity("run", "bytes", ())
    neighbour = stored(SourceIds([]).of(file) + distance)
    chosen = SourceIds([neighbour]).of(file)
    assert abs(chosen - neighbour.id) >= 2**32
    assert SourceIds([stored(chosen, "run", "bytes")]).of(file) == chosen  # It stays when the neighbour goes.


def test_positions_as_large_as_times_give_exact_ids():
    out = Output("run", 2**52 - 1)
    first, second = (out.record_id(1_800_000_000_000_000_000 + step) for step in (0, 1))
    assert first < second < 2**53
