"""Finding a launch by number or line, and launches that the log does not describe plainly."""

import gzip
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

import warphouse
from helpers import K, column, triton_text, write
from warphouse._reproduce import wrappers
from warphouse.errors import MissingDataError, QueryError, UsageError
from warphouse.ingest import _limits

TTGIR = 'module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32} {}'
GATHER = "def gather(ids, table):\n    tl.load(table + tl.load(ids))\n"
FP4 = {"bitwidth_exponent": 2, "bitwidth_mantissa": 1, "is_signed": True}
LAYOUTS = [
    ({"type": "StridedLayout", "initial_shape": [4, 8], "name": None}, {"shape": [4, 8]}),
    ({"major_dim": -2}, {"major_dim": -2}),
    ({"order": [1, 0]}, {"order": [1, 0]}),
]


def integers(pointer):
    return {"type": "tensor", "dtype": "torch.uint8", "shape": [4, 8], "stride": [8, 1], "data_ptr": hex(pointer)}


def wrapped(layout, dtype=FP4):
    storage = {"type": "triton_kernels.tensor.Storage", "data": integers(64), "layout": layout}
    tensor = {"type": "triton_kernels.tensor.Tensor", "shape": [4, 16], "shape_max": [4, 32], "dtype": dtype}
    return K("wraps", build="wraps", args={"x": tensor | {"storage": storage}})


def build(name, code=None, files=None, **metadata):
    source = {"code": code or f"def {name}():\n    pass\n"}
    return {"metadata": {"hash": name, "name": name} | metadata, "python_source": source, "file_content": files or {}}


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """Five builds, an empty line, and then launches from line 7 on. It is read in several parts."""
    builds = [
        build("gather", GATHER),
        build("special", files={"special.ttgir": TTGIR}, num_warps=12),
        build("bare", "def bare():\n    tl.range(4, warp_specialize=True)\n"),
        build("wraps", "def wraps(x):\n    tl.load(x)\n"),
        build("unused"),
    ]
    launches = [
        K("gather", build="gather", grid=7, args={"ids": integers(64), "table": integers(4096)}),
        K("gather", build="gather", grid=8, args={"ids": integers(64), "table": integers(64)}),
        K("special", build="special", block=12 * 32),
        K("bare", build="bare", block=12 * 32),
        K("bare", build="bare", block=8 * 32),
        *(wrapped(layout) for layout, _ in LAYOUTS),
        wrapped({"major_dim": -1}, "torch.bfloat16"),
        K("wraps", build="wraps", args={"x": {"type": "StridedLayout", "repr": "StridedLayout(major_dim=-1)"}}),
        wrapped({"type": "HopperMXValueLayout", "initial_shape": [4, 8]}),
        wrapped({"order": ["boom()"]}),
        wrapped({"major_dim": -1}, {"boom()": 1}),
    ]
    folder = tmp_path_factory.mktemp("logged")
    log = write(folder / "log.ndjson", triton_text([], builds) + "\n" + triton_text(launches))
    wh = warphouse.open(folder / "warehouse")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_limits, "PART_BYTES", 2000)
        wh.ingest(log, run="r")
    return SimpleNamespace(wh=wh, log=log)


class Array(np.ndarray):
    def to(self, dtype):
        return self


@pytest.fixture
def launch(monkeypatch):
    """Runs a script on mocks, and gives the launch's keywords. A tensor is the values that were drawn for it."""
    mock = MagicMock()
    mock.uint8.is_floating_point = mock.uint8.is_complex = False
    mock.zeros = lambda size, **_: np.zeros(size).view(Array)
    mock.randint = lambda high, size, **_: np.random.default_rng(0).integers(high, size=size).view(Array)
    mock.tensor = SimpleNamespace(Tensor=dict, Storage=dict, FloatType=dict)
    mock.tensor_details.layout.StridedLayout = dict
    for name in ("torch", "triton", "triton.language", "triton_kernels"):
        monkeypatch.setitem(sys.modules, name, mock)
    for name in ("tensor", "tensor_details", "tensor_details.layout"):
        monkeypatch.setitem(sys.modules, f"triton_kernels.{name}", mock)

    def run(script):
        exec(script, scope := {"__name__": "imported"})
        scope["repro_tensor"] = lambda _, dtype, *layout, is_data=False: set(
            scope["repro_draw"](32, dtype, "cuda", None, is_data)
        )
        scope["repro_launch"](scope["repro_arguments"]())
        return mock.jit.return_value.__getitem__.return_value.call_args.kwargs

    return run


def test_lists_give_the_line_and_the_hash(logged):
    assert column(logged.wh, "SELECT log_line FROM triton_launches ORDER BY log_line") == list(range(7, 20))
    assert logged.wh.query("kernel_launches", kernel="bare").select("log_path", "log_line").rows() == [
        (str(logged.log), 10),
        (str(logged.log), 11),
    ]
    kernels = logged.wh.query("triton_kernels")
    assert sorted(kernels["compilation_hash"]) == ["bare", "gather", "special", "unused", "wraps"]


@pytest.mark.parametrize("number", [-1, 2])
def test_a_number_out_of_range_gives_the_range(logged, number):
    message = f"gather has no launch {number}. Its launches are 0 to 1"
    with pytest.raises(UsageError, match=message):
        logged.wh.reproduce("r", "gather", number)
    with pytest.raises(QueryError, match=message):
        logged.wh.query("launch_detail", kernel="gather", launch=number)


def test_a_log_and_a_line_need_no_warehouse(logged, cli, tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(logged.log.read_bytes()))
    assert "repro_grid=(8,)" in cli("reproduce", "log.gz", 8).stdout
    assert (
        "between lines 7 and 19, counting from 1, and the nearest is on line 7" in cli("reproduce", "log.gz", 2).stderr
    )
    assert "gone.ndjson is not a file" in cli("reproduce", "gone.ndjson", 2).stderr
    assert not (tmp_path / "warehouse").exists()


def test_integers_are_random_unless_they_or_their_storage_are_indices(logged, launch):
    with pytest.warns(UserWarning, match="no values of ids were"):
        given = launch(logged.wh.reproduce("r", "gather", 0))
    assert given["ids"] == {0}
    assert len(given["table"]) > 16
    with pytest.warns(UserWarning, match="no values of ids, table were"):
        assert launch(logged.wh.reproduce("r", "gather", 1))["table"] == {0}


def test_a_warp_specialised_kernel_asks_for_its_own_warps(logged, launch):
    assert launch(logged.wh.reproduce("r", "special"))["num_warps"] == 4
    builds = logged.wh.sql("SELECT num_warps, config FROM compilations WHERE kernel_name = 'special'")
    assert builds.rows() == [(12, "warps=4")]
    with pytest.raises(MissingDataError, match="12 is the total"):
        logged.wh.reproduce("r", "bare", 0)
    with pytest.warns(UserWarning, match="8 may include"):
        logged.wh.reproduce("r", "bare", 1)


@pytest.mark.parametrize("number", range(len(LAYOUTS)))
def test_triton_kernels_tensors_of_each_version(logged, launch, number):
    given = launch(logged.wh.reproduce("r", "wraps", number))["x"]
    storage = given.pop("storage")
    assert given == {"dtype": FP4, "shape": [4, 16], "shape_max": [4, 32]}
    assert storage["layout"] == LAYOUTS[number][1]
    assert len(storage["data"]) > 16


def test_a_torch_type_and_a_layout_on_its_own(logged, launch):
    assert launch(logged.wh.reproduce("r", "wraps", 3))["x"]["dtype"] is sys.modules["torch"].bfloat16
    assert launch(logged.wh.reproduce("r", "wraps", 4))["x"] == {"major_dim": -1}


@pytest.mark.parametrize(("number", "named"), [(5, "HopperMXValueLayout"), (6, "boom"), (7, "boom")])
def test_other_layouts_and_types_are_named(logged, number, named):
    with pytest.raises(MissingDataError, match=named):
        logged.wh.reproduce("r", "wraps", number)


def test_the_layout_of_triton_3_6_is_strided_only_without_a_name():
    assert wrappers.strided_layout({"initial_shape": [8], "name": None}).endswith(".StridedLayout(shape=[8])")
    with pytest.raises(ValueError, match="HOPPER_VALUE"):
        wrappers.strided_layout({"initial_shape": [8], "name": "HOPPER_VALUE"})
