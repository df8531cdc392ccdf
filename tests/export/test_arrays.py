"""Any query as arrays."""

import json

import numpy as np
import pytest

from warphouse.errors import UsageError

ROWS = "FROM (VALUES ('b', 1, 2.5, 'x'), ('a', 0, NULL, 'y'), ('b', 0, 4.0, NULL)) AS t(g, i, v, w)"


def read(paths):
    shards = []
    for path in paths:
        with np.load(path) as archive:
            shards.append({key: archive[key].tolist() for key in archive})
    return shards


def test_a_matrix_keeps_its_keys_exact_and_its_sql(cli, tmp_path):
    sql = f"SELECT (1::BIGINT << 60) + i AS id, v, w {ROWS} WHERE i < $n"
    printed = cli(
        "arrays", sql, "--param", "n=9", "--key", "id", "--fill", 0, "--shard-size", 2, "--out", tmp_path / "o"
    ).stdout
    first, second = read(printed.split())
    assert (first["values"], first["mask"], first["key_id"]) == (
        [[2.5, 0], [0, 1]],
        [[1, 1], [0, 1]],
        [2**60 + 1, 2**60],
    )
    assert (second["values"], second["columns"]) == ([[4, -1]], ["v", "w"])
    manifest = json.loads((tmp_path / "o/manifest.json").read_text())
    assert (manifest["sql"], manifest["warehouse_version"], manifest["vocabularies"]) == (sql, 0, {"w": ["x", "y"]})


def test_a_pivot_keeps_an_earlier_vocabulary(wh, tmp_path):
    wh.export_arrays(f"SELECT g, i, v {ROWS} WHERE g = 'b'", out=tmp_path / "a", axes=["g", "i"])
    options = {"axes": ["g", "i"], "fill": -9, "vocabularies": tmp_path / "a", "shard_size": 1}
    b, a = read(wh.export_arrays(f"SELECT g, i, v {ROWS};", out=tmp_path / "b", **options))
    assert (b["axis_g"], b["axis_i"], b["values"]) == (["b"], [0, 1], [[[4], [2.5]]])
    assert (a["axis_g"], a["values"], a["mask"]) == (["a"], [[[-9], [-9]]], [[[0], [0]]])


def test_groups_keep_the_order_of_the_query(wh, tmp_path):
    wh.export_arrays(ROWS, out=tmp_path, shard_size=1)
    (shard,) = read(wh.export_arrays(f"SELECT g, v {ROWS} ORDER BY i", out=tmp_path, groups="g", fill=0))
    assert (shard["key_g"], shard["lengths"], shard["row_mask"]) == (["a", "b"], [1, 2], [[1, 0], [1, 1]])
    assert shard["values"] == [[[0], [0]], [[4], [2.5]]]
    assert len(list(tmp_path.glob("*.npz"))) == 1


@pytest.mark.parametrize("layout", [{}, {"axes": "g"}, {"groups": "g"}])
def test_no_rows_give_empty_arrays(wh, tmp_path, layout):
    assert read(wh.export_arrays(f"{ROWS} LIMIT 0", out=tmp_path, **layout))[0]["values"] == []


def test_the_same_warehouse_gives_the_same_bytes(examples, tmp_path):
    sql = "SELECT name, run, avg(value) FROM launch_metrics GROUP BY ALL"
    first, second = (examples.export_arrays(sql, out=tmp_path / name, dtype="float64") for name in "ab")
    assert first[0].read_bytes() == second[0].read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fill": None}, "v has NULL"),
        ({"axes": ["g"]}, "GROUP BY"),
        ({"axes": ["w"]}, "w is NULL"),
        ({"groups": ["w"]}, "w is NULL"),
        ({"keys": ["gg"]}, "Did you mean 'g'"),
        ({"dtype": "int64", "fill": 0}, "v does not fit"),
    ],
)
def test_what_would_be_a_guess_is_refused(wh, tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        wh.export_arrays(ROWS, out=tmp_path, **options)


def test_text_that_is_all_numbers_is_refused(wh, tmp_path):
    sql = "FROM (VALUES ('16', '1', NULL::VARCHAR), ('128', 'x', NULL), (NULL, '2', NULL)) AS t(bm, mixed, absent)"
    with pytest.raises(UsageError, match=r"the column bm is text that holds only numbers.*::DOUBLE"):
        wh.export_arrays(sql, out=tmp_path / "refused")

    (shard,) = read(wh.export_arrays(f"SELECT bm::DOUBLE, mixed, absent {sql}", out=tmp_path / "cast", fill=-9))
    assert shard["values"] == [[16, 0, -1], [128, 2, -1], [-9, 1, -1]]


def test_numbers_stay_text_where_an_earlier_export_has_their_vocabulary(wh, tmp_path):
    wh.export_arrays("FROM (VALUES ('16'), ('auto')) AS t(bm)", out=tmp_path / "train")
    (shard,) = read(wh.export_arrays("SELECT '16' AS bm", out=tmp_path / "test", vocabularies=tmp_path / "train"))
    assert shard["values"] == [[0]]


def test_a_list_has_a_column_for_each_place(wh, tmp_path):
    sql = """FROM (VALUES ([4, 2, 1]::INTEGER[3], [[8, 16], [32]], ['f16']), (NULL, [[], [5, NULL]], []))
        AS t(grid, shapes, types)"""
    (shard,) = read(wh.export_arrays(sql, out=tmp_path, fill=-9))
    shapes = ["shapes[1][1]", "shapes[1][2]", "shapes[2][1]", "shapes[2][2]"]
    assert shard["columns"] == ["grid[1]", "grid[2]", "grid[3]", *shapes, "types[1]"]
    assert shard["values"] == [[4, 2, 1, 8, 16, 32, -9, 0], [-9, -9, -9, -9, -9, 5, -9, -1]]
    assert shard["mask"] == [[1, 1, 1, 1, 1, 1, 0, 1], [0, 0, 0, 0, 0, 1, 0, 0]]


def test_a_list_keeps_the_length_of_an_earlier_export(wh, tmp_path):
    wh.export_arrays("SELECT [1, 2] AS shape", out=tmp_path / "a")
    options = {"out": tmp_path / "b", "vocabularies": tmp_path / "a", "fill": 0}
    assert read(wh.export_arrays("SELECT [3] AS shape", **options))[0]["values"] == [[3, 0]]
    with pytest.raises(UsageError, match="up to 3 items, and the earlier export has 2"):
        wh.export_arrays("SELECT [1, 2, 3] AS shape", **options)


def test_a_map_has_a_column_for_each_key(wh, tmp_path):
    sql = """FROM (VALUES
        (MAP {'BN': 64, 'BM': 16}, MAP {'size': '128', 'it''s': 'b', 'lr': '0.5'}, MAP {'x': [8, 4]}),
        (MAP {'BM': 32}, MAP {'size': '16', 'it''s': 'a'}, NULL)) AS t(c, tags, shapes)"""
    (shard,) = read(wh.export_arrays(sql, out=tmp_path, fill=-9))
    tags = ["tags['it''s']", "tags['lr']", "tags['size']"]
    assert shard["columns"] == ["c['BM']", "c['BN']", *tags, "shapes['x'][1]", "shapes['x'][2]"]
    assert shard["values"] == [[16, 64, 1, 0.5, 128, 8, 4], [32, -9, 0, -9, 16, -9, -9]]


def test_keys_of_a_map_may_differ_only_in_case_or_be_numbers_or_absent(wh, tmp_path):
    sql = "SELECT MAP {'N': 1, 'n': 2} AS a, MAP {10: 4, 9: 3} AS b, MAP {}::MAP(VARCHAR, DOUBLE) AS c"
    assert read(wh.export_arrays(sql, out=tmp_path))[0]["values"] == [[1, 2, 3, 4]]


def test_a_map_keeps_the_columns_of_an_earlier_export(wh, tmp_path):
    wh.export_arrays("SELECT MAP {'a': '7', 'b': 'auto', 'c': '1'} AS m", out=tmp_path / "a")
    options = {"out": tmp_path / "b", "vocabularies": tmp_path / "a", "fill": -9}
    assert read(wh.export_arrays("SELECT MAP {'b': '5', 'c': '3'} AS m", **options))[0]["values"] == [[-9, 1, 3]]
    with pytest.raises(UsageError, match="the key 'd', which the earlier export lacks"):
        wh.export_arrays("SELECT MAP {'d': '1'} AS m", **options)
    with pytest.raises(UsageError, match="the text 'big', and the earlier export has numbers"):
        wh.export_arrays("SELECT MAP {'a': 'big'} AS m", **options)


@pytest.mark.parametrize(
    ("selected", "dtype"),
    [
        ("(1::BIGINT << 61) + range AS record_id", "float32"),
        ("(1::BIGINT << 61) + range AS renamed", "float64"),
        ("-(1::BIGINT << 40) - range AS start_ns", "float32"),
        ("(1 << 24) + 1 AS native_id", "float32"),
        ("[(1::BIGINT << 50) + range] AS listed", "float32"),
        ("MAP {'seed': ((1::BIGINT << 50) + range)::VARCHAR} AS tags", "float32"),
    ],
)
def test_ids_and_clocks_do_not_collapse(wh, tmp_path, selected, dtype):
    with pytest.raises(UsageError, match="Keep it exact with --key"):
        wh.export_arrays(f"SELECT {selected} FROM range(80)", out=tmp_path / "o", dtype=dtype)
    assert not (tmp_path / "o").exists()


def test_amounts_may_be_rounded_but_do_not_collapse_in_silence(wh, tmp_path, recwarn):
    (shard,) = read(wh.export_arrays(f"SELECT unnest([{2**40 + 1}, {2**41}]) AS total_ns, 7 AS id", out=tmp_path))
    assert (shard["values"], recwarn.list) == ([[2**40, 7], [2**41, 7]], [])
    with pytest.warns(UserWarning, match="16777216 and 16777217, which are one number in float32"):
        wh.export_arrays("SELECT (1 << 24) + range AS duration_ns FROM range(2)", out=tmp_path)
    with pytest.raises(UsageError, match="more words than float16 can number"):
        wh.export_arrays("SELECT 'k' || range AS name FROM range(2050)", out=tmp_path, dtype="float16")
