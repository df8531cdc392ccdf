"""The report's first screen, its picture of a step, and its ranks, operators, collectives and memory."""

import programs
import pytest
import small_runs
from playwright.sync_api import expect
from traces import ALL_REDUCE, collective, launch, span, trace

import warphouse
from helpers import HOSTILE, Finished
from warphouse._report.ranks import communication_by_rank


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
    small_runs.exhausted(runs / "exhausted")
    for name, ns, gpu in (("before", 200, "H100"), ("after", 600, "H200")):
        events = []
        for step, at in enumerate((0, ns + 100)):
            events += [span("user_annotation", f"ProfilerStep#{step}", at, ns + 100)]
            events += [span("user_annotation", HOSTILE, at + 1, 5), *launch("gemm", at + 2, at + 10, ns)]
        trace(runs / name / "t.json", events, deviceProperties=[{"id": 0, "name": gpu}])
    opened = warphouse.open(root / "warehouse")
    opened.ingest(*runs.iterdir())
    house = Finished(opened)
    return lambda *names: house.report(*names, output=root / f"{names[-1]}.html")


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
    assert [row[:6] for row in cells(page.locator("#rank-0, #rank-1"))] == [
        ["0", "0", "100 µs", "20 µs", "65 µs", "15 µs"],
        ["1", "0", "100 µs", "60 µs", "25 µs", "15 µs"],
    ]
    # Rank 0 starts to reduce 40 µs before rank 1, and then both take 25 µs. No compute runs meanwhile.
    assert [row[:7] for row in cells(page.locator("#communication tbody tr"))] == [
        ["0", "0", "65 µs", "40 µs", "25 µs", "0 ns", "0.0%"],
        ["1", "0", "25 µs", "0 ns", "25 µs", "0 ns", "0.0%"],
    ]
    legends = ["compute", "exposed communication", "idle", "waiting", "transfer"]
    expect(page.locator("#ranks .legend span")).to_have_text(legends)
    waiting, transfer = (bar.bounding_box()["width"] for bar in page.locator("#communication .stack i").all()[:2])
    assert waiting / transfer == pytest.approx(40 / 25, rel=0.02)
    expect(page.locator("#ranks p").first).to_contain_text("Rank 1 is the straggler")
    expect(page.locator(".crumbs")).to_have_text("step: 100 µs")
    assert cells(page.locator("#collectives tbody tr"))[0][:5] == ["all_reduce", "4 kB", "45 µs", "65 µs", "40 µs"]


def test_a_rank_s_groups_add_up_and_an_unknown_wait_is_not_called_transfer():
    names = ("rank", "total_ns", "hidden_ns", "wait_ns", "matched_pct")
    groups = [(0, 100, 30, 60, 100), (0, 50, 20, None, 0), (0, 50, 0, 70, 50), (1, 80, 80, None, 0)]
    rows = communication_by_rank([dict(zip(names, group, strict=True), device=0) for group in groups])
    shown = ("total_ns", "waiting_ns", "transfer_ns", "unmatched_ns", "hidden_share_pct", "is_estimate")
    assert [[row[name] for name in shown] for row in rows] == [
        [200, 110, 40, 50, 25, True],
        [80, None, None, 80, 100, False],
    ]


def test_memory_shows_a_failure_a_leak_and_the_parts_of_the_peak(pages, show):
    page = show(pages("exhausted"))
    expect(page.locator("#memory-failure")).to_contain_text("GPU 0 of rank 2 refused 16.8 MB for aten::mm")
    expect(page.locator("#memory-failure")).to_contain_text("First stop the leak of 33.6 MB")
    expect(page.locator("#memory-leak")).to_contain_text("holds 33.6 MB on GPU 0 of rank 2, and keeps 8.39 MB more")
    # The peak is the last step's 4 MiB of scratch and the four leaked blocks of 8 MiB.
    expect(page.locator("#memory-parts .legend span")).to_have_text(
        ["unknown 33.6 MB (88.9%)", "temporaries 4.19 MB (11.1%)"]
    )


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
