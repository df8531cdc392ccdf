"""A report's first screen: each sentence links to a row that gives the same figure."""

from functools import cache

import pytest
from playwright.sync_api import expect
from traces import launch, span, trace

import warphouse
from helpers import Finished
from warphouse._report import opening
from warphouse._report.costs import cost_tree
from warphouse._report.sections import Section

pytestmark = pytest.mark.filterwarnings("ignore:the steps of .* are in doubt")  # One step stalls on purpose.


def host_bound(folder, gemm_us):
    """Steps of 1 ms, of which step 3 stalls for 9 ms more. `beside` runs under `gemm`, and `setup` before all steps."""
    events, at = launch("setup", 1, 10, 100), 1000
    for step in range(7):
        length = 10_000 if step == 3 else 1000
        events += [span("user_annotation", f"ProfilerStep#{step}", at, length)]
        events += [span("user_annotation", "forward", at + 1, 4), *launch("gemm", at + 2, at + 10, gemm_us)]
        events += [span("user_annotation", "side", at + 6, 3), *launch("beside", at + 7, at + 20, 25, {"stream": 8})]
        events += launch("last", at + length - 40, at + length - 30, 25)
        at += length
    trace(folder / "t.json", events)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    root = tmp_path_factory.mktemp("opening")
    host_bound(root / "runs/before", 50)
    host_bound(root / "runs/after", 150)
    opened = warphouse.open(root / "warehouse")
    opened.ingest(*(root / "runs").iterdir(), tags={"gpu": "Tagged GPU"})
    house = Finished(opened)
    return cache(lambda *names: house.report(*names, output=root / f"{len(names)}.html"))


def follow(page, words):
    page.locator("#findings li", has_text=words).first.locator("a").click()
    row = page.locator(":target")
    expect(row).to_be_in_viewport()
    return row


def test_a_finding_and_its_row_give_one_value(pages, show):
    page = show(pages("after"))
    expect(page.locator(".about")).to_contain_text("Tagged GPU ·")
    assert "GPU not named" not in page.inner_text(".about")
    # With the stalled step, the mean would be over 2 ms.
    expect(page.locator(".bars b")).to_have_text("1 ms")
    expect(page.locator(".crumbs")).to_have_text("step: 1 ms")
    expect(follow(page, "step takes 1 ms").locator(".per_step_ns")).to_have_text("1 ms")
    # 150 of a step's 200 µs. With the set-up, the whole capture has 1,050 of 1,500.
    expect(follow(page, "gemm takes 75%").locator(".steady_share_pct")).to_have_text("75.0%")
    idle = page.locator("#findings li", has_text="The GPU is idle for").first.inner_text()
    assert f"idle for {follow(page, 'The GPU is idle for').locator('.per_step_ns').inner_text()} of a step" in idle
    stall = page.locator("#findings li", has_text="Step 3 takes 10 ms").locator("a")
    assert stall.evaluate("link => [link.hash, {...link.dataset}]") == ["#timeline", {"span": "step", "step": "3"}]


def test_a_fix_links_to_its_gain_and_the_critical_path_follows(pages, show):
    page = show(pages("after"))
    row = follow(page, "Fix:")
    gain = f"save {row.locator('.low_ns').inner_text()} to {row.locator('.high_ns').inner_text()} of a step"
    expect(page.locator("#findings li", has_text="Fix:").first).to_contain_text(gain)
    expect(page.locator("#fixes td.side").first).to_have_text("host")


def test_the_picture_skips_nameless_levels_and_says_what_overlaps(pages, show):
    page = show(pages("after"))
    rows = [row.locator("td").all_text_contents() for row in page.locator(".inside tr").all()]
    assert rows[0][1:3] == ["time", "hidden"]
    assert rows[1][0].startswith("idle: ")
    assert "no phase" not in page.inner_text("#costs")
    page.locator(".inside button", has_text="side").click()
    beside = page.locator(".inside tr", has_text="beside").locator("td")
    expect(beside).to_have_text(["beside", "overlapped", "25 µs", "", "1"])


def test_a_kernel_that_clearly_changed_leads_a_step_that_did_not(pages, show):
    page = show(pages("before", "after"))
    first = page.locator("#findings li:not(.caveat)").first
    expect(first).to_contain_text("gemm is 3.0× slower")
    expect(first).to_have_css("font-weight", "600")
    expect(follow(page, "gemm is 3.0× slower").locator("td.delta_ns")).to_contain_text("100 µs")
    expect(follow(page, "The step")).to_contain_text("the whole step")


@pytest.mark.parametrize(("host_module", "levels"), [(None, ["phase"]), ("Net", ["phase", "module"])])
def test_a_module_has_idle_time_only_if_the_host_was_seen_in_one(host_module, levels):
    common = {"side": "new", "is_step": True, "phase": "forward", "operator": None, "time_ns": 5, "launches": 0}
    work = common | {"part": "compute", "module": "Linear", "kernel_name": "k", "kernel_key": "k", "idle_cause": None}
    idle = work | {"part": "idle", "module": host_module, "kernel_key": None, "idle_cause": "python"}
    assert cost_tree([work | {"kernel_ns": 5}, idle | {"kernel_ns": 0}], {}, {})["idleLevels"] == levels


def test_a_block_that_is_only_the_rest_of_a_cause_says_so():
    idle = {"side": "new", "is_step": True, "part": "idle", "idle_cause": "python", "launches": 0}
    idle |= dict.fromkeys(("module", "operator", "kernel_name", "kernel_key", "kernel_ns"))
    tree = cost_tree([idle | {"phase": "forward", "time_ns": 9}, idle | {"phase": None, "time_ns": 1}], {}, {})
    assert [child["name"] for child in tree["root"]["children"]] == ["forward", "idle: python (the rest)"]


def test_token_times_leave_out_warm_up_and_weigh_passes():
    requests = [
        {"is_warmup": is_warmup, "first_token_ns": first_ns, "token_ns": None}
        for is_warmup, first_ns in ((True, 900), (False, 30), (False, 50))
    ]
    passes = [{"passes": count, "first_token_ns": None, "token_ns": ns} for count, ns in ((3, 10), (1, 30))]
    sections = {"serving_latency": Section(requests), "serving_throughput": Section(passes)}
    assert opening.token_times(sections) == {"first_token_ns": 40, "token_ns": 15}
