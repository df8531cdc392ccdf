"""Figures per step are of one kind, odd steps drive no finding, and doubtful steps are called so."""

import warnings
from functools import cache

import pytest
from served import US, generation, iteration, ranged, server

import warphouse
from helpers import Finished, K, rows
from warphouse.errors import MissingDataError

MS = 1000 * US
USUAL = (100 * US, [90 * US])


def numbered(path, steps, **options):
    return ranged(path, [(f"step {number}", *step) for number, step in enumerate(steps)], **options)


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    server(root / "server")
    generation(root / "generation")
    generation(root / "marked", is_marked=True)
    generation(root / "cut", tokens=(6, 4), skipped=2)
    ranged(root / "speculative/t.json", [(iteration(0, 2, tried=8), *USUAL)] * 3)
    numbered(root / "odd/t.json", [USUAL] * 3 + [(5 * MS, [90 * US])] + [USUAL] * 3)
    numbered(root / "starved/t.json", [USUAL, USUAL, (250 * US, [90 * US])] * 3)
    numbered(root / "stalled/t.json", [(1000 * MS, [90 * US])] + [USUAL] * 4)
    numbered(root / "shapes/t.json", [(size * 100 * US, [size * 90 * US]) for size in (1, 5, 2, 6, 1, 5)])
    numbered(root / "uneven/t.json", [USUAL, (100 * US, [10 * US] * 9)] * 2)
    numbered(root / "partial/t.json", [USUAL] * 4, before=[K("other", 100 * US, 120 * US)])
    prefill, decode = (iteration(1, 0), 100 * US, [10 * US] * 9), (iteration(0, 1), 100 * US, [10 * US] * 2)
    for name, prefills in (("a", 1), ("b", 3)):
        ranged(root / f"repeats/{name}.json", [prefill] * prefills + [decode] * 6, start_ns=prefills * 10 * MS)
    opened = warphouse.open(tmp_path_factory.mktemp("kinds"))
    opened.ingest(*root.iterdir())
    return Finished(opened)


@cache
def findings(house, run, **parameters):
    return {row["kind"]: row for row in reversed(house.query("findings", run=run, **parameters).to_dicts())}


@pytest.mark.parametrize(
    ("kind", "named", "wall_us", "compute_us"), [(None, "decode", 76, 28), ("prefill", "prefill", 80, 60)]
)
def test_figures_are_of_one_kind(house, kind, named, wall_us, compute_us):
    def answer(name, column):
        found = house.query(name, run="server", kind=kind)
        assert set(found["kind"]) == {named}
        return found[column].sum()

    assert answer("step_breakdown", "total_ns") == wall_us * US
    assert answer("category_times", "gpu_ns") == compute_us * US
    assert answer("idle_causes", "idle_ns") == (wall_us - compute_us) * US
    step = findings(house, "server", kind=kind)["step"]
    assert step["finding"].startswith(f"A steady {named} step takes {wall_us} µs")
    assert step["step_kind"] == named


def test_runs_and_recordings_are_of_the_main_kind(house):
    assert rows(house, "SELECT step_kind, steps, step_ns FROM runs WHERE run = 'server'") == [("decode", 5, 76 * US)]
    assert rows(house, "SELECT step_kind, step_ns FROM recordings WHERE run = 'server'") == [("decode", 76 * US)]


def test_one_step_has_its_own_kind(house):
    assert set(house.query("step_breakdown", run="server", step=0)["kind"]) == {"prefill"}
    with pytest.raises(MissingDataError, match=r"a step 0 of the kind 'decode'.*: prefill$"):
        house.query("step_breakdown", run="server", step=0, kind="decode")


def test_a_kind_that_the_run_lacks(house):
    with pytest.raises(MissingDataError, match=r"'train'.*: decode, prefill$"):
        house.query("findings", run="server", kind="train")


def test_recordings_with_another_mix_of_kinds_are_repeats(house):
    assert rows(house, "SELECT conflict FROM recordings WHERE run = 'repeats'") == [(None,), (None,)]


def test_an_odd_step_drives_no_finding(house):
    found = findings(house, "odd")
    assert found["step"]["finding"].startswith("A steady step takes 100 µs (the mean of 6) and is bound by compute")
    assert found["idle"]["share_pct"] < 11
    assert found["stall"]["finding"].startswith("Step 3 takes 5 ms, against a usual 100 µs.")
    assert found["stall"]["at_stake_ns"] == 4900 * US


def test_slow_steps_that_recur_count(house):
    found = findings(house, "starved")
    assert found["step"]["finding"].startswith("A steady step takes 150 µs (the mean of 9)")
    assert "stall" not in found


def test_a_stall_in_warm_up_is_reported(house):
    found = findings(house, "stalled")
    assert found["step"]["finding"].startswith("A steady step takes 100 µs (the mean of 4)")
    assert (found["stall"]["causes"], found["stall"]["at_stake_ns"]) == (["warm-up"], 1000 * MS - 90 * US)


@pytest.mark.parametrize(
    ("run", "sign"),
    [("partial", "hold only 75% of"), ("uneven", "launch from 1 to 9 kernels"), ("odd", "take from 100 µs to 5 ms")],
)
def test_doubtful_steps_are_called_so(house, run, sign):
    doubt = f"{sign}.*warphouse tag {run} step_pattern=REGEX"
    for name in ("step_breakdown", "step_bounds"):
        with pytest.warns(UserWarning, match=doubt):
            house.query(name, run=run)
    assert sign in findings(house, run)["doubt"]["finding"]


def test_the_command_and_the_report_carry_the_doubt(house, cli, tmp_path):
    assert "hold only 75%" in cli("query", "step_times", "--param", "run=partial", on=house).stderr
    cli("report", "partial", "--output", tmp_path / "r.html", on=house)
    assert "hold only 75%" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("run", ["shapes", "server", "generation", "stalled"])
def test_what_shapes_or_warm_up_explain_raises_no_doubt(house, run):
    with warnings.catch_warnings(action="error"):
        house.query("step_times", run=run)


@pytest.mark.parametrize("run", ["generation", "marked"])
def test_a_request_s_times_leave_out_the_wait_for_it(house, run):
    found = house.query("serving_latency", run=run).select("tokens", "first_token_ns", "token_ns")
    assert found.rows() == [(4, 240 * US, 80 * US), (6, 240 * US, 80 * US)]


def test_a_request_without_its_prefill_has_no_first_token(house):
    found = house.query("serving_latency", run="cut").select("first_token_ns", "token_ns")
    assert found.rows() == [(None, 80 * US), (240 * US, 80 * US)]


def test_unknown_batches_and_speculation_have_no_rate(house):
    plain = house.query("serving_throughput", run="generation").filter(kind="decode")
    assert plain.select("batch_size", "token_ns", "tokens_per_s").rows() == [(None, 80 * US, None)]
    speculative = house.query("serving_throughput", run="speculative")
    assert speculative.select("pass_ns", "token_ns", "tokens_per_s").rows() == [(100 * US, None, None)]


def test_a_server_has_no_requests(house):
    with pytest.raises(MissingDataError, match="serving_throughput"):
        house.query("serving_latency", run="server")


def test_the_report_shows_serving(house, cli, tmp_path):
    cli("report", "generation", "--output", tmp_path / "r.html", on=house)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "A steady decode step" in page
    assert "240 µs" in page.partition('<section id="serving">')[2].partition("</section>")[0]
