"""`compare` on steps: the story, the rows at each level, the noise and the gate."""

import re
import runpy
import shlex
import statistics
from math import hypot, sqrt

import pytest
from programs import model
from traces import launch, span, trace

import warphouse
from helpers import ROOT, Finished, K, code_blocks, ncu_raw, nsys, published_once
from warphouse._compare.story import setup_sentence
from warphouse.errors import MissingDataError, UsageError

US = 1000
T_4, T_6 = 2.776445, 2.446912  # From a table of Student's t.


def training(path, load=(100,) * 4, gemm=500, updates=1, gpu="NVIDIA H200", batch=8, rank=None):
    """A step for each time in `load`. The GPU then runs a GEMM, and for each update idles 10 µs and works 10 µs."""
    events, at = [], 0
    for number, load_us in enumerate(load):
        start, at = at, at + load_us
        events += [span("user_annotation", "load", start, load_us), span("user_annotation", "forward", at, gemm + 2)]
        shapes = {"Input Dims": [[batch, 64], [64, 64]], "Input type": ["float", "float"]}
        events += [span("cpu_op", "aten::mm", at, 2, shapes), *launch("gemm", at + 1, at + 2, gemm)]
        at += gemm + 2
        events.append(span("user_annotation", "optimizer", at, 20 * updates))
        for _ in range(updates):
            events += [span("cpu_op", "aten::add_", at, 10), *launch("add", at + 8, at + 10, 10)]
            at += 20
        events.append(span("user_annotation", f"ProfilerStep#{number}", start, at - start))
    return trace(path, events, rank, deviceProperties=[{"id": 0, "name": gpu}])


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    named = root / "named"
    training(named / "base.json")
    training(named / "loader.json", load=[300] * 4)
    training(named / "updates.json", updates=11)
    training(named / "gemm.json", gemm=700)
    training(named / "noisy.json", load=[40, 400, 60, 300])
    training(named / "warming.json", load=[5000, 100, 100, 100])
    training(named / "other_gpu.json", gpu="NVIDIA H100")
    training(named / "other_batch.json", batch=16)
    training(named / "once.json", load=[100])
    training(named / "once_slower.json", load=[150])
    training(named / "ranks/0.json", rank=0)
    training(named / "ranks/1.json", load=[300] * 4, rank=1)
    model(named / "modules")
    ncu_raw(named / "replayed.csv", [K("a", ns=100 * US)])
    ncu_raw(named / "replayed_more.csv", [K("a", ns=100 * US), K("b", ns=50 * US)])
    nsys(named / "timed.sqlite", [K("a", ns=100 * US)])
    for build, loads in (("old", (143, 204, 266)), ("new", (164, 225, 286)), ("bad", (443, 504, 566))):
        for repeat, load in enumerate(loads):
            training(root / "builds" / build / f"{repeat}.json", load=[load] * 4)
    opened = warphouse.open(root / "warehouse")
    with published_once(opened):
        opened.ingest(*named.iterdir())
        opened.ingest(root / "builds", pattern="{build}/{repeat}.json", run="{build}-{repeat}")
    return Finished(opened)


def by_name(house, base, new, level="step"):
    rows = house.query("compare_steps", base=base, new=new, level=level)
    return {row["name"]: row for row in rows.iter_rows(named=True)}


def times(rows):
    return {name: (row["base_ns"] / US, row["new_ns"] / US, row["verdict"]) for name, row in rows.items()}


def test_each_level_adds_up_and_a_missing_name_counts_as_zero(house):
    assert times(by_name(house, "base", "updates")) == {
        "wall": (622, 822, "slower"),
        "compute": (510, 610, "slower"),
        "idle": (112, 212, "slower"),
        "communication": (0, 0, "same"),
        "copy": (0, 0, "same"),
    }
    costs = house.query("compare_steps", base="base", new="updates", level="all")
    assert costs.filter(name="wall")["delta_ns"].to_list() == [200 * US]
    for level in ("phase", "module", "operator", "category"):
        assert costs.filter(level=level)["delta_ns"].sum() == 200 * US
    assert times({row["name"]: row for row in costs.filter(level="operator").to_dicts()})[None] == (100, 100, "same")


def test_a_table_without_modules_says_how_to_record_them(cli, house):
    assert "with_stack=True" in cli("compare", "base", "gemm", "--by", "module", on=house).stdout
    assert "with_stack=True" not in cli("compare", "modules", "modules", "--by", "module", on=house).stdout


def test_a_slow_loader_is_the_host_s(cli, house):
    done = cli("compare", "base", "loader", "--max-slowdown", 30, "--fail-above", 5, on=house)
    assert done.stdout.splitlines()[:3] == [
        "The step is 32% slower (622→822 µs). The 95% interval is +29% to +35%, from the spread between steps, "
        "which is all that one run a side can show.",
        "`load` accounts for 200 µs: the GPU waits 200 µs longer for the data loader.",
        "Most of the change is the host's: the GPU idles 200 µs longer (112→312 µs), and computes as long as before "
        "(510 µs).",
    ]
    assert done.stdout.splitlines()[3].startswith("The change depends on the host's speed")
    assert done.stdout.splitlines()[4] == ""
    assert (done.returncode, done.stderr) == (
        1,
        "gate failed: The step is 32% slower (622→822 µs). The limit is 30%.\n",
    )
    assert house.compare("base", "loader", max_slowdown=33).passed


def test_more_launches_and_slower_kernels_are_told_apart(house):
    found = house.compare("base", "updates", by="phase")
    assert found.summary[1].startswith("`optimizer` accounts for 200 µs: 1 launch became 11, and ")
    assert found.rows.select("name", "base_ns", "new_ns", "delta_ns", "verdict").row(0) == (
        ("optimizer", 20 * US, 220 * US, 200 * US, "slower")
    )
    story = house.compare("base", "gemm").summary
    assert story[1] == "`forward` accounts for 200 µs: its kernels take 500→700 µs."
    assert story[2].startswith("Most of the change is the GPU's: it computes 200 µs longer")
    assert story[3] == "By operator, the largest changes are in `aten::mm` (+200 µs)."
    assert story[4] == "gemm under aten::mm is 40% slower (+200 µs per step)."


def test_the_spread_between_repeats_sets_the_interval(house):
    wall = by_name(house, "build=old", "build=new")["wall"]
    pooled = (statistics.variance((143, 204, 266)) + statistics.variance((164, 225, 286))) / 2
    assert wall["delta_high_ns"] - wall["delta_ns"] == pytest.approx(
        hypot(T_4 * sqrt(pooled * 2 / 3), 0.01 * 726.3) * US, rel=5e-4
    )
    assert (wall["basis"], wall["base_runs"]) == ("runs", 3)
    assert house.compare("build=old", "build=new", max_slowdown=0).exit_status == 3
    assert [each.rule for each in house.compare("build=old", "build=bad", max_slowdown=10).failures] == ["slowdown"]


def test_without_repeats_the_spread_between_steps_sets_it(house):
    wall = by_name(house, "base", "noisy")["wall"]
    pooled = statistics.variance((40, 400, 60, 300)) / 2
    assert wall["delta_high_ns"] - wall["delta_ns"] == pytest.approx(
        hypot(T_6 * sqrt(pooled * 2 / 4), 0.03 * 622) * US, rel=5e-4
    )
    found = house.compare("base", "noisy", max_slowdown=10)
    assert (found.passed, found.exit_status) == (False, 3)
    assert found.summary[0].startswith("The step measures 16% slower (622→722 µs), which is within the noise.")


def test_a_gate_that_passes_says_if_the_noise_could_hide_more_than_its_limit(cli, house):
    noise_us = hypot(T_6 * sqrt(statistics.variance((40, 400, 60, 300)) / 4), 0.03 * 622)
    reach_pct = 100 * (100 + noise_us) / 622
    done = cli("compare", "base", "noisy", "--max-slowdown", 20, "--format", "csv", on=house)
    assert (done.returncode, f"a slowdown of up to {reach_pct:.1f}%" in done.stderr) == (0, True)
    assert "could hide" not in house.compare("base", "noisy", max_slowdown=reach_pct + 1).summary[-1]


def test_with_one_step_a_side_the_noise_is_assumed(house):
    wall = by_name(house, "once", "once_slower")["wall"]
    assert (wall["basis"], wall["verdict"], wall["delta_low_ns"]) == ("assumed", "slower", 50_000 - 31_100)


def test_warm_up_is_left_out_and_ranks_are_averaged(house):
    assert times(by_name(house, "base", "warming"))["wall"] == (622, 622, "same")
    assert times(by_name(house, "base", "ranks"))["wall"] == (622, 722, "slower")


def test_a_run_is_not_a_repeat_of_its_own_base(house):
    assert by_name(house, "build=old", "old-2")["wall"]["base_ns"] == (522 + (143 + 204) / 2) * US


@pytest.mark.parametrize(
    ("new", "difference"),
    [
        ("other_gpu", ("gpu", None, "NVIDIA H200", "NVIDIA H100")),
        ("other_batch", ("shapes", "aten::mm", "[8, 64] [64, 64]", "[16, 64] [64, 64]")),
        ("ranks", ("ranks", None, "1", "2")),
        ("timed", ("tool", None, "PyTorch profiler", "Nsight Systems")),
    ],
)
def test_a_difference_in_the_set_up_is_named(house, new, difference):
    setups = house.query("compare_setups", base="base", new=new)
    assert difference in setups.rows()
    assert f"{difference[2]}, then {difference[3]}" in " ".join(map(setup_sentence, setups.to_dicts()))


def test_runs_without_steps_are_gated_on_their_kernel_time(house):
    found = house.compare("replayed", "replayed_more", max_slowdown=40)
    assert found.summary[0].startswith("The total kernel time is 50% slower (100→150 µs). A side has no steps")
    assert ([each.rule for each in found.failures], len(found.costs)) == (["slowdown"], 0)
    assert [each.rule for each in house.compare("timed", "replayed", max_slowdown=10).failures] == ["incomparable"]
    with pytest.raises(MissingDataError, match="needs steps"):
        house.compare("replayed", "replayed_more", by="phase")


def test_a_mistyped_side_or_level_gets_a_suggestion(house):
    with pytest.raises(UsageError, match="Did you mean 'build=old'"):
        house.compare("build=olt", "base")
    with pytest.raises(UsageError, match="Did you mean 'phase'"):
        house.compare("base", "base", by="phases")


def test_names_stay_text_in_markdown():
    from warphouse._cli.comparing import _markdown_sentence

    assert _markdown_sentence("`a_*b` is <b>@x` ok") == "`a_*b` is &lt;b&gt;\\@x\\` ok"


def test_the_simulation_of_noise_runs_on_the_real_query():
    simulation = runpy.run_path(str(ROOT / "benchmarks" / "compare_noise.py"))
    # Without noise, only the 1% that repeats cannot show is left.
    assert simulation["simulate"](simulation["Setting"](3, 4, 0, 0), 2) == (0, pytest.approx(0.01))


def test_the_ci_job_of_the_manual_fails_on_a_regression(cli, tmp_path):
    for repeat in (1, 2, 3):
        training(tmp_path / f"profiles/base/{repeat}.json", load=[100 + repeat] * 4)
        training(tmp_path / f"profiles/new/{repeat}.json", load=[300 + repeat] * 4)
    (job,) = code_blocks("docs/compare.md", "yaml")
    commands = re.findall(r"^ +(?:run: )?warphouse (.*)", job, re.MULTILINE)
    assert [cli(*shlex.split(command)).returncode for command in commands] == [0, 1]
    assert "(3 base runs, 3 new)" in (tmp_path / "comparison.md").read_text()


def test_steps_that_hold_little_of_the_kernel_time_are_pointed_out(wh, tmp_path):
    """Two steps hold 10 µs each. One kernel follows them. Whole graphs hide how much kernel time steps hold."""
    ranges = [("step 0", 0, 100 * US, 1), ("step 1", 100 * US, 200 * US, 1)]
    in_steps = [K("a", start * US, 10 * US) for start in (10, 110)]
    after = {"most": 19, "little": 140}
    paths = [nsys(tmp_path / run, [*in_steps, K("b", 300 * US, us * US)], ranges) for run, us in after.items()]
    graph = """CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end, deviceId, streamId, globalPid, graphId);
        INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE SELECT end, end + 70000, 0, 7, globalPid, 1
        FROM CUPTI_ACTIVITY_KIND_KERNEL LIMIT 2"""
    wh.ingest(*paths, nsys(tmp_path / "graphs", [*in_steps, K("b", 300 * US, 140 * US)], ranges, script=graph))
    assert wh.query("compare_setups", base="graphs", new="graphs").rows() == []
    found = wh.compare("most", "little")
    assert found.setups.rows() == [("stepped", None, "51.3%", "12.5%")]  # 20 of 39, and 20 of 160.
    assert found.summary[0].startswith("Steps hold only a part of the kernel time: 51.3%, then 12.5%.")
    assert wh.query("compare_setups", base="most", new="most").rows() == []
    assert "Whole steps hold only 12% of the kernel time." in " ".join(wh.query("findings", run="little")["finding"])
