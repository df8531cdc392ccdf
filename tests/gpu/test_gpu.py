"""record, reproduce and retune on a real GPU: pytest -m gpu -s"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import column, rows, write

pytestmark = pytest.mark.gpu
HERE = Path(__file__).parent
BOUND = {"bound": "reqntid", "block": [256, 1, 1]}
FORMS = {
    "cap": {"registers": 64},
    "bound": BOUND,
    "shared": BOUND | {"registers": 64, "sharedSpilling": True},
    "fold": {"fold": [{"parameter": 2, "value": 64}, {"parameter": 3, "value": 0.5}]},
    "sink": {"sinkLoads": True},
    "sink-cap": {"sinkLoads": True, "registers": 64},
    "sink-pairs-cap": {"sinkLoads": {"group": 2}, "registers": 64},
}


@pytest.mark.filterwarnings("ignore:empty channels")  # Only Nsight Systems samples them, and it may be absent.
def test_record_joins_and_its_launches_reproduce(wh, tmp_path):
    command = [
        "record",
        "--out",
        tmp_path / "run",
        "--warehouse",
        tmp_path / "warehouse",
        "--",
        sys.executable,
        HERE / "program.py",
    ]
    subprocess.run([sys.executable, "-m", "warphouse", *command], check=True)
    joined = rows(
        wh,
        "SELECT kernel_name[:40], tool, ncu_match, triton_match, count(*), median(duration_ns) FROM launches GROUP BY ALL",
    )
    print(*joined, sep="\n")
    assert ("gather_rows", "exact", "exact", 3) in [(row[0], *row[2:5]) for row in joined]
    assert {"command", "gpu"} <= column(wh, "SELECT tags FROM sources")[0].keys()
    (folder,) = wh.export("run", out=tmp_path / "tensors")
    from warphouse import tensors

    print("channels measured:", tensors.load(folder)["data_mask"].any(axis=1).astype(int))
    for kernel in column(wh, "SELECT DISTINCT kernel_name FROM triton_launches"):
        script = write(tmp_path / f"again_{kernel}.py", wh.reproduce("run", kernel))
        printed = subprocess.run([sys.executable, script], check=True, stdout=subprocess.PIPE, text=True).stdout
        print(printed)
        assert printed.startswith(f"{kernel}: ")


def test_each_form_gives_identical_output(wh, tmp_path):
    import cupy

    architecture = f"-arch=sm_{cupy.cuda.Device().compute_capability}"
    subprocess.run(["nvcc", architecture, "-ptx", HERE / "tiles.cu", "-o", tmp_path / "tiles.ptx"], check=True)
    recipes = [{"filename": f"{name}.cubin", "entry": "tiles"} | fields for name, fields in FORMS.items()]
    receipt = wh.retune(
        tmp_path / "tiles.ptx",
        recipe=write(tmp_path / "r.json", json.dumps({"kernels": recipes})),
        out=tmp_path / "out",
    )
    given = cupy.random.default_rng(0).standard_normal(24 * 32 * 8, cupy.float32).astype(cupy.float16)

    def launcher(build):
        kernel, out = (
            cupy.RawModule(path=str(tmp_path / "out" / build["filename"])).get_function("tiles"),
            cupy.zeros(32 * 1024 * 256, cupy.float32),
        )

        def launch():
            start, end = cupy.cuda.Event(), cupy.cuda.Event()
            start.record()
            kernel((1024,), (256,), (given, out, cupy.int32(64), cupy.float32(0.5)))
            end.record()
            end.synchronize()
            return cupy.cuda.get_elapsed_time(start, end) * 1000

        return launch, out

    original, expected = launcher(receipt["kernels"][0]["original"])
    print("original", receipt["kernels"][0]["original"]["registers"], "registers")
    for build in receipt["kernels"]:
        variant, out = launcher(build)
        pairs = [(original(), variant()) for _ in range(60)][10:]
        assert cupy.isfinite(expected).all() and expected.any()
        assert (out.view(cupy.uint32) == expected.view(cupy.uint32)).all(), build["filename"]
        times = [round(statistics.median(each), 1) for each in zip(*pairs, strict=True)]
        print(
            *(build[key] for key in ("filename", "effect", "registers", "stack_bytes", "shared_bytes")), "us:", *times
        )


def test_every_kind_of_tensor_is_drawn():
    import torch

    from warphouse._reproduce.tensors import repro_tensor

    for name in [
        "bool",
        "uint8",
        "uint16",
        "uint32",
        "uint64",
        "int64",
        "float8_e4m3fn",
        "float8_e5m2",
        "bfloat16",
        "complex64",
    ]:
        storage, drawn = (
            torch.zeros(1 << 16, dtype=torch.uint8, device="cuda"),
            (0.25, 0.4, 0, 1) if name == "bool" else (8, 2, 2, 14),
        )
        tensor = repro_tensor(storage, getattr(torch, name), [50, 40], [1, 64], 3, drawn)
        values = (tensor.real if tensor.is_complex() else tensor).cpu().double()
        assert (tensor.stride(), tensor.storage_offset()) == ((1, 64), 3)
        assert (values.mean(), values.std()) == pytest.approx(drawn[:2], rel=0.15), name
        assert drawn[2] <= values.min() <= values.max() <= drawn[3]
