"""Triton shapes among the features, and choosing runs to export by tag."""

import pytest

from helpers import K, nsys, rows, triton
from warphouse.errors import UsageError


def tensor(dtype, *shape):
    return {"type": "tensor", "dtype": f"torch.{dtype}", "shape": list(shape)}


def test_a_triton_launch_has_the_shapes_and_types_of_its_arguments(wh, run):
    count = {"type": "int", "value": 3}
    gathers = [
        {"index": tensor("int64", 9999), "n": count, "y": tensor("float8_e5m2", 2), "x": tensor("bfloat16", size, 64)}
        for size in (8, 16, 8)
    ]
    kernels = [K("k", build="h", args=arguments) for arguments in (*gathers, {"n": count})]
    triton(run / "log.ndjson", kernels)
    nsys(run / "t.sqlite", kernels)
    wh.ingest(run)

    found = rows(wh, "SELECT shapes, dims, dtype, tensor_shapes, tensor_dtypes FROM launch_features ORDER BY seq")
    types = {"index": "int64", "x": "bf16", "y": "fp8"}
    assert found[:3] == [
        (f"[9999] [2] [{n}, 64]", [[9999], [], [2], [n, 64]], "bf16", {"index": [9999], "x": [n, 64], "y": [2]}, types)
        for n in (8, 16, 8)
    ]
    assert found[3:] == [(None,) * 5]


def test_export_chooses_runs_by_tag(wh, cli, tmp_path):
    for name, size in (("a", 1), ("b", 2), ("c", 1)):
        nsys(tmp_path / "in" / f"{name}-{size}.sqlite", [K("gemm")])
    wh.ingest(tmp_path / "in", pattern="{name}-{size}.sqlite", run="{name}")

    assert cli("export", "--tag", "size=1", "--bins", 4, "--out", "o").stdout.split() == ["o/a", "o/c"]
    with pytest.warns(UserWarning, match="channel"):
        assert wh.export("b", "c", tagged="size=1", bins=4, out=tmp_path / "p") == [tmp_path / "p/c"]
    with pytest.raises(UsageError, match="no run has size=1 and size=2"):
        wh.export(tagged=["size=1", "size=2"], out=tmp_path / "q")
    assert "name the runs to export" in cli("export", "--out", "q").stderr
