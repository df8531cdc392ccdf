import json
from dataclasses import replace

import pytest
from shaped_traces import Call, shaped_trace
from small_runs import beyond_peak, miscounted

import warphouse
from helpers import CAPTURES, Finished, column, rows, unpacked, write

HALF, FP8, FP4 = "c10::Half", "c10::Float8_e4m3fn", "c10::Float4_e2m1fn_x2"
AS_FP32, AS_BF16, AS_FP8 = 6, 15, 24  # How a trace gives the type of a result.
# Batch 2, 8 query heads and 2 key heads of width 16, with 3 queries and 5 keys.
HEADS_FIRST = [[2, 8, 3, 16], [2, 2, 5, 16], [2, 2, 5, 16]]
SEQUENCE_FIRST = [[2, 3, 8, 16], [2, 5, 2, 16], [2, 5, 2, 16]]
PRODUCT = 2 * 2 * 8 * 16  # One of attention's products, for one pair of a query and a key.
ATTENTION_BYTES = 2 * (768 + 320 + 320 + 768)
IMAGE = [[1, 4, 9, 9], [6, 2, 3, 3]]  # In two groups. With stride 2 and padding 1, the output is 5 by 5.

# Each call, its operations and its bytes.
CASES = [
    (Call("aten::mm", "float", [[2, 3], [3, 5], [2, 5]]), 60, 4 * (6 + 15 + 10)),
    (Call("aten::baddbmm", HALF, [[5], [7, 2, 3], [7, 3, 5]]), 420, 2 * (5 + 42 + 105 + 70)),
    (Call("aten::addmv", "double", [[2], [2, 3], [3]]), 12, 8 * (2 + 6 + 3 + 2)),
    (Call("aten::mm", HALF, [[2, 3], [3, 5]], {3: AS_FP32}), 60, 2 * (6 + 15) + 4 * 10),
    (Call("aten::_scaled_mm", FP8, [[2, 3], [3, 5]], {7: AS_FP8}), 60, 6 + 15 + 10),
    (Call("aten::_scaled_mm", FP4, [[2, 3], [3, 5]], {7: AS_BF16}), 120, 6 + 15 + 2 * 10),
    (
        Call("aten::_scaled_mm_v2", [FP8, FP8, "TensorList"], [[2, 3], [3, 5], [[]]], {10: AS_FP32}),
        60,
        6 + 15 + 4 * 10,
    ),
    # Four groups, which share out the rows, the columns, the depth or the batch.
    (Call("aten::_grouped_mm", [HALF, HALF, "int"], [[8, 3], [4, 3, 5], [4]]), 240, 2 * (24 + 60 + 40)),
    (Call("aten::_grouped_mm", [HALF, HALF, "int"], [[4, 2, 3], [3, 8], [4]]), 96, 2 * (24 + 24 + 16)),
    (Call("aten::_grouped_mm", [HALF, HALF, "int"], [[2, 8], [8, 5], [4]]), 160, 2 * (16 + 40 + 4 * 10)),
    (Call("aten::_grouped_mm", HALF, [[4, 2, 3], [4, 3, 5]]), 240, 2 * (24 + 60 + 40)),
    (Call("aten::_grouped_mm", [HALF, HALF, "int"], [[1, 3], [4, 3, 5], [4]]), 30, 2 * (3 + 15 + 5)),
    (Call("aten::_scaled_grouped_mm", FP8, [[4, 2, 3], [3, 8], [], [], [4]]), 96, 24 + 24 + 2 * 16),
    (Call("aten::_scaled_grouped_mm_v2", FP4, [[2, 8], [8, 5], *[[]] * 6, [4]]), 320, 16 + 40 + 2 * 40),
    (Call("aten::mm", "float", [[0, 3], [3, 5]]), 0, 60),
    (Call("aten::cudnn_convolution", HALF, IMAGE, {3: [1, 1], 4: [2, 2], 5: [1, 1], 6: 2}), 150 * 18 * 2, 2 * 582),
    (Call("aten::miopen_convolution", HALF, IMAGE, {4: [1], 5: [2], 6: [1], 7: 2}), 150 * 18 * 2, 2 * 582),
    (Call("aten::cudnn_convolution", HALF, IMAGE), None, None),
    (
        Call("aten::convolution_backward", HALF, [[1, 6, 5, 5], *IMAGE], {8: False, 11: [False, True, False]}),
        150 * 18 * 2,
        2 * 582,
    ),
    (Call("aten::_cudnn_attention_forward", HALF, HEADS_FIRST, {11: False}), 15 * 2 * PRODUCT, ATTENTION_BYTES),
    (Call("aten::_cudnn_attention_forward", HALF, HEADS_FIRST, {11: True}), (1 + 2 + 3) * 2 * PRODUCT, ATTENTION_BYTES),
    (
        Call("aten::_flash_attention_forward", HALF, SEQUENCE_FIRST, {9: True}),
        (3 + 4 + 5) * 2 * PRODUCT,
        ATTENTION_BYTES,
    ),
    (Call("aten::_flash_attention_forward", HALF, SEQUENCE_FIRST, {9: True, 12: 2}), None, None),
    (Call("aten::_efficient_attention_forward", HALF, [*SEQUENCE_FIRST, [], [3]], {10: 0}), None, None),
    (
        Call("aten::_efficient_attention_backward", HALF, SEQUENCE_FIRST[:1] + SEQUENCE_FIRST, {15: 1}),
        (1 + 2 + 3) * 5 * PRODUCT,
        2 * ATTENTION_BYTES,
    ),
    (Call("aten::mul", [HALF, "float"], [[4, 1, 3], [5, 1]]), 60, 24 + 20 + 240),
    (Call("aten::mul", [HALF, "double"], [[6], []]), 6, 12 + 12),
    (Call("aten::add_", [HALF, "float"], [[4, 3], [4, 3]], strides=[[3, 1], [0, 1]]), 12, 24 + 12 + 24),
    (Call("aten::lt", "long int", [[6], [6]]), 6, 48 + 48 + 6),
    (Call("aten::copy_", [HALF, "float"], [[6], [6]]), 0, 12 + 24),
    (Call("aten::add", "c10::complex<float>", [[6], [6]]), 6, None),
    (Call("aten::mm", "float", [[-1, 3], [3, 5]]), None, None),
    (Call("aten::mm", "float", [[2**40, 2**40], [2**40, 2**40]]), None, None),
    (Call("aten::cat", "TensorList", [[[2, 3], [2, 3]]]), None, None),
]
SQUARES = [[1000, 1000], [1000, 1000]]

# The calls below each do 2e9 operations.
POINTWISE = {"dims": [[1, 1000, 10, 100], [1000, 1000, 1, 1]], "values": {3: [0], 4: [1], 5: [1], 6: 1}}
ATTENTION = {"dims": [[1, 1000, 5, 100]] * 3, "values": {10: 0}}
TF32_KERNEL = "cutlass_80_tensorop_s1688gemm_256x64_16x4_nn_align4"
# Each call on an A100, and the peak of its kernel in TFLOP/s.
MIXED = [
    (Call("aten::mm", "float", SQUARES, kernel="ampere_sgemm_128x64_nn"), 19.5),
    (Call("aten::mm", "float", SQUARES, kernel=TF32_KERNEL), 156),
    (Call("aten::cudnn_convolution", "float", **POINTWISE, kernel=TF32_KERNEL), 156),
    (Call("aten::cudnn_convolution", "float", **POINTWISE, kernel="implicit_convolve_sgemm"), 19.5),
    (Call("aten::_efficient_attention_forward", "float", **ATTENTION, kernel="fmha_cutlassF_f32_aligned_sm80"), 52),
    (Call("aten::_efficient_attention_forward", "float", **ATTENTION, kernel="attn_fwd"), 19.5),
    (Call("aten::_int_mm", "signed char", SQUARES), 624),
]
# Each GPU's name and compute units, a type, and its peak in TFLOP/s.
GPUS = [
    ("AMD Instinct MI300X VF", 304, HALF, 1307.4),
    ("AMD Instinct MI300X VF", 38, HALF, None),
    ("AMD Instinct MI250X / MI250", 110, HALF, 383 / 2),
    ("AMD Instinct MI250X/MI250", 104, HALF, 362 / 2),
    ("AMD Instinct MI250X/MI250", None, HALF, None),
    ("AMD Instinct MI350X", 256, FP8, 4614),
    ("NVIDIA GH200 480GB", 132, HALF, 989),
    ("NVIDIA GB200", 152, FP4, 720_000 / 72),
    ("NVIDIA H20", 78, HALF, 148),
    ("NVIDIA A10G", 80, HALF, 70),
    ("NVIDIA GeForce RTX 4090", 128, HALF, 165.2),
    ("NVIDIA GeForce RTX 4090 Laptop GPU", 76, HALF, None),
    ("NVIDIA GeForce RTX 5090", 170, FP4, 1676),
]
# Each call on an H100, and a word of its note. The last is within the peaks.
TOO_FAST = [
    (Call("aten::mul", "float", SQUARES, ns=1000), "cache"),
    (Call("aten::cudnn_convolution", "float", **POINTWISE, ns=20_000), "Winograd"),
    (Call("aten::mm", "float", SQUARES, ns=20_000), "tensor cores"),
    (Call("aten::mm", HALF, SQUARES, ns=2000), "clock"),
    (Call("aten::_grouped_mm", [HALF, HALF, "int"], [[1000, 1000], [8, 1000, 1000], [8]], ns=3000), "offsets"),
    (Call("aten::add", "float", SQUARES, ns=4000), None),
]


@pytest.fixture(scope="module")
def rates(tmp_path_factory):
    root = tmp_path_factory.mktemp("rates")
    write(root / "model" / "trace.json", unpacked(CAPTURES / "flops" / "trace.json.zst"))
    shaped_trace(root / "cases" / "trace.json", [call for call, _, _ in CASES])
    autocast = Call("aten::mm", "float", SQUARES, start=0, host_ns=5000, kernel=None)
    between = Call("PythonSubclass", "float", [], start=500, host_ns=4000, kernel=None)
    shaped_trace(root / "nested" / "trace.json", [autocast, between, Call("aten::mm", HALF, SQUARES, start=1000)])
    for run, gpu, kernel in [
        ("fp32", "NVIDIA H100 80GB HBM3", "sm80_xmma_gemm_f32f32_f32f32_f32_nn_n"),
        ("tf32", "NVIDIA H100 80GB HBM3", "sm90_xmma_gemm_f32f32_tf32f32_f32_nn_n"),
        ("pcie", "NVIDIA H100 PCIe", "sgemm"),
        ("slice", "NVIDIA H100 80GB HBM3 MIG 1g.10gb", "sgemm"),
    ]:
        shaped_trace(
            root / run / "trace.json", [Call("aten::mm", "float", SQUARES, ns=100_000, kernel=kernel)], gpu=gpu
        )
    mixed = [replace(call, ns=200_000) for call, _ in MIXED]
    shaped_trace(root / "mixed" / "trace.json", mixed, gpu="NVIDIA A100-SXM4-80GB")
    shaped_trace(root / "fast" / "trace.json", [call for call, _ in TOO_FAST])
    for number, (gpu, sm_count, dtype, _) in enumerate(GPUS):
        call = Call("aten::_scaled_mm", dtype, SQUARES)
        shaped_trace(root / f"gpu{number:02}" / "trace.json", [call], gpu=gpu, sm_count=sm_count)
    beyond_peak(root / "beyond_peak")
    miscounted(root / "miscounted")
    opened = warphouse.open(tmp_path_factory.mktemp("warehouse"))
    opened.ingest(*root.iterdir())
    return Finished(opened)


def test_flops_agree_with_pytorch_own_counter(rates):
    counted = json.loads((CAPTURES / "flops" / "counted.json").read_text())
    ours = rows(
        rates,
        """
        SELECT name.replace('::_convolution', '::convolution').replace('::', '.'), sum(flops)
        FROM operators
        WHERE run = 'model' AND flops IS NOT NULL AND regexp_matches(name, 'mm$|linear|matmul|conv|attention')
        GROUP BY ALL""",
    )
    assert dict(ours) == counted


def test_each_formula(rates):
    found = rows(rates, "SELECT name, flops, size_bytes FROM operators WHERE run = 'cases' ORDER BY start_ns")
    assert found == [(call.name, flops, size) for call, flops, size in CASES]


def test_a_product_inside_a_product_counts_once(rates):
    found = rows(rates, "SELECT dtype, flops FROM operators WHERE run = 'nested' AND flops IS NOT NULL")
    assert found == [("fp16", 2_000_000_000)]


def test_the_peak_is_that_of_the_model_and_the_arithmetic(rates):
    found = rows(rates, "SELECT run, peak_pct FROM operators WHERE flops_per_s = 20e12 AND bytes_per_s = 120e9")
    assert dict(found) == pytest.approx({"fp32": 2000 / 67, "tf32": 2000 / 495, "pcie": 2000 / 51, "slice": None})


def test_each_call_is_held_to_the_peak_of_its_own_kernel(rates):
    found = column(rates, "SELECT compute_pct FROM operators WHERE run = 'mixed' ORDER BY start_ns")
    assert found == pytest.approx([100 * 10 / peak for _, peak in MIXED])  # Each reaches 10 TFLOP/s.


def test_a_total_adds_up_calls_with_different_peaks(rates):
    found = rows(rates, "SELECT calls, peak_pct FROM operator_times('mixed') WHERE name = 'aten::mm'")
    assert found == [(2, pytest.approx(100 * (10 / 19.5 + 10 / 156) / 2))]


def test_a_gpu_is_known_by_its_name_and_compute_units(rates):
    peaks = "SELECT flops_per_s / compute_pct * 100 / 1e12 FROM operators WHERE run LIKE 'gpu%' ORDER BY run"
    assert column(rates, peaks) == pytest.approx([peak for *_, peak in GPUS])


@pytest.mark.parametrize(
    "relation", ["(FROM operators WHERE run = 'fast')", "operator_times('fast')", "operator_roofline('fast')"]
)
def test_a_share_over_the_peak_is_explained(rates, relation):
    found = rows(rates, f"SELECT peak_pct > 100, peak_note FROM {relation} ORDER BY name, dtype")
    expected = sorted(TOO_FAST, key=lambda case: (case[0].name, case[0].types != HALF))
    for (is_over, note), (_, word) in zip(found, expected, strict=True):
        assert is_over == (word is not None)
        assert word in note if word else note is None


@pytest.mark.parametrize(
    ("run", "notes"),
    [
        ("beyond_peak", ["over the peak: a cache may hold its tensors"]),
        ("miscounted", ["is over the peak: other units", "A share is over the peak."]),
    ],
)
def test_the_report_explains_a_share_over_the_peak(rates, tmp_path, run, notes):
    page = rates.report(run, output=tmp_path / "report.html").read_text(encoding="utf-8")
    assert [note for note in notes if note not in page] == []
