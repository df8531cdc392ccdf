"""The report's first screen, its picture of a step, and its ranks, operators, collectives and memory."""

import programs
import pytest
import small_runs
from playwright.sync_api import expect
from traces import ALL_REDUCE, collective, launch, span, trace

import warphouse
from helpers import HOSTILE


def two_ranks(folder):
    """In each step of 100 µs, rank 1 computes for 60 µs and rank 0 for 20, and then they reduce until 90 µs."""
    for rank, compute in enumerate((20, 60)):
        events = []
        for step, at in enumerate((1000, 1100)):
            events.append(span("user_annotation", f"ProfilerStep#{step}", at, 100))
            events += launch("gemm", at + 1, at + 5, compute)
            events += launch(ALL_REDUCE, at + 3, at + 5 + compute, 85 - compute, collective())
        trace(folder / f"{rank}.json", events, rank)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    root = tmp_path_factory.mktemp("programs")
    runs = root / "runs"
    programs.model(runs / "model")
    two_ranks(runs / "ranks")
    small_runs.shaped(runs / "shaped")
    small_runs.allocating(runs / "allocating")
    for name, ns, gpu in (("before", 200, "H100"), ("after", 600, "H200")):
        events = []
        for step, at in enumerate((0, ns + 100)):
            events += [span("user_annotation", f"ProfilerStep#{step}", at, ns + 100)]
            events += [span("user_annotation", HOSTILE, at + 1, 5), *launch("gemm", at + 2, at + 10, ns)]
        trace(runs / name / "t.json", events, deviceProperties=[{"id": 0, "name": gpu}])
    opened = warphouse.open(root / "warehouse")
    opened.ingest(*runs.iterdir())
    return lambda *names: opened.report(*names, output=root / f"{names[-1]}.html")


def cells(rows):
    return [row.locator("td").all_text_contents() for row in rows.all()]


def test_the_first_screen_and_the_picture_of_a_step(pages, show):
    page = show(pages("model"))
    first = page.locator("#findings li").first
    expect(first).to_contain_text("A steady training step takes 1 µs (the mean of 2) and is bound by the host")
    expect(first).to_be_in_viewport()
    targets = page.eval_on_selector_all("#findings li", "all => all.map(li => li.querySelector('a')?.hash)")
    assert all(page.locator(target).count() == 1 for target in targets)

    forward = page.locator('.block[title="forward: 500 ns"]')
    assert forward.bounding_box()["width"] == pytest.approx(
        0.5 * page.locator(".row").first.bounding_box()["width"], abs=1
    )
    forward.click()
    for name in ("Linear in Net", "aten::mm"):
        page.locator(".inside button", has_text=name).click()
    expect(page.locator(".crumbs button")).to_have_text(["step", "forward", "Linear in Net", "aten::mm: 350 ns"])
    assert cells(page.locator(".inside tr"))[1] == ["gemm", "300 ns", "", "1"]
    page.locator(".crumbs button").first.press("Enter")
    expect(forward).to_be_visible()

    expect(page.locator("#absent summary")).to_contain_text("Collectives, Memory")
    assert page.locator("#memory, #roofline, #ranks").count() == 0
    assert "warphouse query" not in page.inner_text("body")


def test_a_comparison_names_both_gpus_and_colours_the_change(pages, show):
    page = show(pages("before", "after"))
    expect(page.locator(".about")).to_contain_text(["before: H100", "after: H200"])
    expect(page.locator("#findings li")).to_contain_text(["The GPUs differ", "The step"])
    expect(page.locator(".row").last.locator(".block.slower")).to_have_attribute("title", "gemm: 600 µs (+400 µs)")
    expect(page.locator(".inside")).to_contain_text(HOSTILE)
    assert (page.evaluate("window.hit"), page.locator("img").count()) == (None, 0)


def test_every_rank_has_a_row_and_the_straggler_is_named(pages, show):
    page = show(pages("ranks"))
    assert [row[:6] for row in cells(page.locator("#ranks tbody tr"))] == [
        ["0", "0", "100 µs", "20 µs", "65 µs", "15 µs"],
        ["1", "0", "100 µs", "60 µs", "25 µs", "15 µs"],
    ]
    expect(page.locator("#ranks p").first).to_contain_text("Rank 1 is the straggler")
    expect(page.locator(".crumbs")).to_have_text("step: 100 µs")
    assert cells(page.locator("#collectives tbody tr"))[0][:5] == ["all_reduce", "4 kB", "45 µs", "65 µs", "40 µs"]


def test_operators_have_their_shapes_and_rates(pages, show):
    row = show(pages("shaped")).locator("#operators tbody", has_text="aten::mm")
    expect(row.locator(".shapes")).to_have_text("[1000, 1000] [1000, 1000]")
    expect(row.locator(".flops_per_s")).to_have_text("500 T/s")  # 2e9 operations in 4 µs.


def test_memory_is_drawn_over_time(pages, show):
    page = show(pages("allocating"))
    expect(page.locator("#memory p b")).to_have_text("2 kB")
    assert page.locator("#memory path.compute").evaluate("path => path.getBBox().height") == pytest.approx(
        100 * 2000 / 4096, abs=0.1
    )
