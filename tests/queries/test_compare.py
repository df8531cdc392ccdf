"""`compare` finds what changed, and does not cry wolf."""

import json

import pytest

import warphouse
from helpers import Finished, K, ncu_raw, nsys, torch, triton
from warphouse._compare.findings import summary
from warphouse.errors import UsageError

MS = 1_000_000


def step(a=50_000, extra=0):
    return [K("a", ns=a), K("b", ns=80_000), K("c", ns=90_000), *[K("d", ns=40_000)] * (1 + extra)]


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    setup = [K("setup", ns=70_000)]
    nsys(root / "two_steps", setup + step() * 2)
    nsys(root / "five_steps_in_nsys", setup + step(100_000, 2) * 5)
    torch(root / "five_steps_in_torch", setup + step(100_000, 2) * 5)

    one_step = [("step 0", 0, 10**9, 1)]
    nsys(root / "twice_in_a_step", step() * 2, one_step)
    nsys(root / "four_times_in_a_step", step() * 4, one_step)

    nsys(root / "noisy", [K(ns=us * 1000) for us in (50, 150, 70, 130)])
    nsys(root / "noisy_again", [K(ns=us * 1000) for us in (60, 180, 80, 140)])

    for path in ("timed", "timed_and_replayed/t"):
        nsys(root / path, [K(ns=50_000)])
    for path in ("replayed", "timed_and_replayed/r"):
        ncu_raw(root / path, [K(ns=100_000)])

    for run, blocks, ns in (("configured", (128, 256), MS), ("reconfigured", (128, 512), 2 * MS)):
        kernels = [K(ns=ns, block=block, build=f"h{block}") for block in blocks]
        nsys(root / run / "t", kernels)
        triton(root / run / "log", kernels)

    opened = warphouse.open(tmp_path_factory.mktemp("warehouse"))
    opened.ingest(*root.iterdir())
    return Finished(opened)


def verdicts(wh, base, new, **parameters):
    found = wh.query("compare", base=base, new=new, **parameters).select("kernel_name", "verdict", "ratio").rows()
    return {name: (verdict, ratio and round(ratio, 2)) for name, verdict, ratio in found}


def test_the_layer_runs(cli, examples):
    assert {name: v for name, (v, _) in verdicts(examples, "layer-baseline", "layer-candidate").items()} == {
        "tiled_gemm": "slower",
        "row_softmax": "slower",
        "attention_fwd": "faster",
        "vector_add": "same",
        "rms_norm": "same",
        "transpose": "unclear",
    }
    done = cli("compare", "layer-baseline", "layer-candidate", "--format", "markdown", "--fail-above", 100, on=examples)
    assert "- tiled_gemm is 4.3× slower (+682 µs per step) because it now spills" in done.stdout
    assert (done.returncode, done.stderr) == (1, "gate failed: over 100% slower: tiled_gemm\n")
    done = cli("compare", "layer-baseline", "layer-candidate", "--format", "json", "--fail-above", 400, on=examples)
    assert (done.returncode, len(json.loads(done.stdout))) == (0, 6)


@pytest.mark.parametrize("tool", ["nsys", "torch"])
def test_other_step_counts_and_tools(house, tool):
    runs, same = ("two_steps", f"five_steps_in_{tool}"), ("same", 1)
    assert verdicts(house, *runs) == {"a": ("slower", 2), "d": ("slower", 3), "b": same, "c": same, "setup": same}
    assert verdicts(house, *runs, step_ratio=5)["a"] == same


def test_numbered_steps_show_that_every_kernel_runs_twice_as_often(house):
    assert set(verdicts(house, "twice_in_a_step", "four_times_in_a_step").values()) == {("slower", 2)}


def test_noise_is_not_a_regression(house):
    assert verdicts(house, "noisy", "noisy_again") == {"k": ("unclear", 1.15)}


def test_replayed_times_compare_only_with_replayed_times(house):
    assert verdicts(house, "timed_and_replayed", "replayed") == {"k": ("same", 1)}
    assert verdicts(house, "timed", "replayed") == {"k": ("unclear", None)}
    (failure,) = house.compare("timed", "replayed", fail_above=10).failures
    assert failure.rule == "incomparable"
    assert failure.message.endswith("one run has only Nsight Compute times, and the other none")


def test_the_library_gives_the_rows_the_story_and_the_gate(examples):
    found = examples.compare("layer-baseline", "layer-candidate", fail_above=10)
    assert summary(found.kernels.to_dicts())[1:] == (
        "attention_fwd is 3.2× faster (-226 µs per step): BM 16→128.",
        "row_softmax is 47% slower (+7.78 µs per step): warps 8→1.",
    )
    assert [(each.rule, each.names) for each in found.failures] == [("slower_kernels", ("tiled_gemm", "row_softmax"))]
    assert not found.passed
    causes = [(c["what"], c["name"], c["base"], c["new"]) for c in found.kernels["causes"][0]]
    assert causes[:4] == [
        ("spills", None, "0", "366"),
        ("config", "BM", "128", "256"),
        ("config", "warps", "8", "4"),
        ("registers", None, "110", "255"),
    ]


@pytest.mark.parametrize("options", [{"fail_above": -1}, {"fail_above": float("nan")}, {"step_ratio": 0}])
def test_a_limit_that_would_switch_the_gate_off_is_refused(wh, options):
    with pytest.raises(UsageError, match="not"):
        wh.compare("base", "new", **options)


def test_a_kernel_with_several_configurations_is_named_with_all_of_them(house):
    assert summary(house.query("compare", base="configured", new="reconfigured").to_dicts()) == (
        "k is 2.0× slower (+2 ms): config warps=4 stages=3; warps=8 stages=3 → warps=16 stages=3; warps=4 stages=3.",
    )
