"""The report's timeline: what it carries, and how it behaves in a browser."""

import json

import pytest
from playwright.sync_api import expect

import warphouse
from helpers import HOSTILE, Finished, K, torch_text, write
from warphouse._report import timeline
from warphouse._report.sections import run_query

MS = 1_000_000
GUTTER = 64
AXIS, TITLE, LANE, STREAM_HEIGHT = 22, 24, 19, 26


def batched(rank):
    """Six steps of 1 ms, each of two micro-batches. Rank 4 starts one kernel of step 4 late."""
    kernels, ranges = [], []
    for step in range(6):
        ranges += [(f"ProfilerStep#{step}", step * MS, (step + 1) * MS, 1)]
        for batch in (0, 1):
            at = step * MS + batch * 500_000
            ranges += [("microbatch", at + 1000, at + 499_000, 1)]
            kernels += [K("k", at + (300_000 if (rank, step, batch) == (4, 4, 1) else 100_000), 100_000)]
    return torch_text(kernels, ranges, rank=rank)


def generation():
    """Two requests without ranges, each a wide prefill and four tokens."""
    layer = ["layer_norm_kernel", "sm90_xmma_gemm", "flash_fwd_kernel", "sm90_xmma_gemm", "gelu_kernel"]
    forward = ["indexSelectSmallIndex", *layer * 3, "layer_norm_kernel", "sm90_xmma_gemm"]
    kernels = []
    for token in [*range(5)] * 2:
        kernels += [K(name) for name in ("arange", "fill", "cumsum", "compare") if token == 0]
        kernels += [K(name, grid=1 if token else 512) for name in forward]
        kernels += [K("at::native::reduce_kernel<at::native::ArgMaxOps<float>>")]
    return torch_text(kernels)


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    """A warm-up of 10 ms, then three steps of 1 ms: 400 µs idle, 200 µs in one kernel, and 400 µs at 10% busy."""
    folder = tmp_path_factory.mktemp("timeline")
    kernels, ranges = [K("warm", 9 * MS, 1000)], [("ProfilerStep#0", 0, 10 * MS, 1)]
    for step in (1, 2, 3):
        at = (9 + step) * MS
        ranges += [(f"ProfilerStep#{step}", at, at + MS, 1), (HOSTILE, at, at + 300_000, 1)]
        kernels += [K(HOSTILE, at + 400_000, 200_000)]
        kernels += [K("tiny", at + 600_900 + 1000 * i, 100) for i in range(400)]
    write(folder / "one" / "t.json", torch_text(kernels, ranges))
    for rank in range(5):
        write(folder / "ranks" / f"{rank}.json", torch_text([K(ns=9000 if rank == 3 else 1000)], rank=rank))
        write(folder / "batched" / f"{rank}.json", batched(rank))
    write(folder / "generation" / "t.json", generation())
    opened = warphouse.open(folder / "warehouse")
    opened.ingest(folder / "one", folder / "ranks", folder / "batched", folder / "generation")
    return Finished(opened)


@pytest.fixture(scope="module")
def report(house, tmp_path_factory):
    return house.report("one", output=tmp_path_factory.mktemp("page") / "r.html")


@pytest.fixture(scope="module")
def batched_report(house, tmp_path_factory):
    return house.report("batched", output=tmp_path_factory.mktemp("page") / "r.html")


def top_of(page, kind):
    """Where a lane of the first GPU begins."""
    lanes = json.loads(page.locator("#timeline > script").text_content())["lanes"]
    return AXIS + TITLE + LANE * [lane["kind"] for lane in lanes].index(kind)


def follow(page, **data):
    """Clicks a link into the timeline, such as the opening has."""
    click = """(data) => {
        const link = Object.assign(document.createElement("a"), { href: "#timeline" });
        Object.assign(link.dataset, data);
        document.body.appendChild(link).click();
    }"""
    page.evaluate(click, data)


def place(canvas, share, y):
    return {"x": GUTTER + share * (canvas.bounding_box()["width"] - GUTTER), "y": y}


def test_it_opens_on_a_steady_step_and_zooms_and_pans(report, show):
    page = show(report)
    canvas, view = page.locator("#timeline canvas"), page.locator("#timeline output")
    expect(view).to_have_text("1 ms of 13 ms, from 12.00 ms")
    page.click("[data-move=in]")
    expect(view).to_have_text("500 µs of 13 ms, from 12.250 ms")
    canvas.press("ArrowLeft")
    expect(view).to_have_text("500 µs of 13 ms, from 12.125 ms")
    canvas.drag_to(canvas, source_position=place(canvas, 0.25, 30), target_position=place(canvas, 0.75, 30))
    expect(view).to_contain_text("from 11.87")
    for zooms in (False, True):
        wheel = "(c, ctrlKey) => c.dispatchEvent(new WheelEvent('wheel', {deltaY: -30, ctrlKey, cancelable: true}))"
        page_may_scroll = canvas.evaluate(wheel, zooms)
        assert page_may_scroll != zooms
        expect(view).to_contain_text("354 µs of" if zooms else "500 µs of")


def test_a_gap_is_accounted_for_whole_and_names_stay_text(report, show):
    page = show(report)
    canvas, tip = page.locator("#timeline canvas"), page.locator("#timeline .tip")
    canvas.click(position=place(canvas, 0.2, top_of(page, "idle") + 8))
    expect(tip).to_contain_text(f"GPU idle for 400 µs host code: 400 µs, 100% 300 µs in {HOSTILE}")
    canvas.hover(position=place(canvas, 0.5, top_of(page, "stream") + 10))
    expect(tip).to_contain_text("200 µs, from 12.400 ms")
    assert (page.evaluate("window.hit"), page.locator("img").count()) == (None, 0)


def test_height_is_in_proportion_to_busy_time(report, show):
    page = show(report)
    canvas = page.locator("#timeline canvas")
    ink = """(c, [x, top, height]) => c.getContext('2d').getImageData(x, top, 20, height).data
        .reduce((sum, value, i) => sum + (i % 4 == 3) * value / 255, 0) / 20 / height"""
    filled = [
        canvas.evaluate(ink, [place(canvas, at, 0)["x"], top_of(page, "stream"), STREAM_HEIGHT]) for at in (0.42, 0.8)
    ]
    assert filled == pytest.approx([1, 0.1], abs=0.02)


@pytest.mark.parametrize("most_bars", [0, 1300])
def test_bins_keep_all_the_time(house, monkeypatch, most_bars):
    monkeypatch.setattr(timeline, "_MOST_BARS", most_bars)
    with house._connect() as connection:
        lanes = {lane["kind"]: lane for lane in timeline.fetch_timeline(connection, "one", []).drawn["lanes"]}
    busy_ns = 1000 + 3 * (200_000 + 400 * 100)
    for kind, ns in (("stream", busy_ns), ("idle", 13 * MS - busy_ns)):
        assert lanes[kind]["bins"]
        assert sum(lanes[kind]["bars"][1::3]) + sum(lanes[kind]["bins"][1::3]) == ns


def test_a_choice_of_ranks_has_the_straggler(house, monkeypatch):
    monkeypatch.setattr(timeline, "_MOST_GPUS", 2)
    with house._connect() as connection:
        found = timeline.fetch_timeline(connection, "ranks", run_query(connection, "stragglers", run="ranks").rows)
    assert [gpu["title"] for gpu in found.drawn["gpus"]] == ["rank 0 · GPU 0", "rank 3 · GPU 0"]
    assert found.gpu_count == 5


def test_the_parts_of_each_gap_add_up_to_it(house):
    with house._connect() as connection:
        lanes = timeline.fetch_timeline(connection, "one", []).drawn["lanes"]
    [idle] = [lane for lane in lanes if lane["kind"] == "idle"]
    assert len(idle["parts"]) > 1200
    assert [sum(parts[1::2]) for parts in idle["parts"]] == idle["bars"][1::3]


def test_the_gpu_with_the_longest_gap_is_carried_with_that_gap(house, monkeypatch):
    for name, most in (("_MOST_GPUS", 2), ("_MOST_BARS", 0), ("_LONGEST_BARS", 1)):
        monkeypatch.setattr(timeline, name, most)
    with house._connect() as connection:
        drawn = timeline.fetch_timeline(connection, "batched", []).drawn
    assert [gpu["rank"] for gpu in drawn["gpus"]] == [0, 4]
    assert [lane["bars"] for lane in drawn["lanes"] if lane["kind"] == "idle"][1][:2] == [4_200_000, 600_000]


def test_the_path_and_what_is_left_out_are_marked(report, show):
    page = show(report)
    canvas, tip = page.locator("#timeline canvas"), page.locator("#timeline .tip")
    canvas.hover(position=place(canvas, 0.2, top_of(page, "path") + 8))
    expect(tip).to_contain_text("The critical path is on the host")
    expect(tip).not_to_contain_text("left out")
    page.click("[data-move=whole]")
    canvas.hover(position=place(canvas, 0.3, top_of(page, "steps") + 8))
    expect(tip).to_contain_text("This is left out of the steady figures.")
    # The lane of ranges is empty in the warm-up, so hatching is what inks most columns there.
    inked = """(c, [x, y]) => c.getContext('2d').getImageData(x, y, 90, 1).data
        .filter((value, i) => i % 4 == 3 && value).length"""
    assert canvas.evaluate(inked, [GUTTER + 10, top_of(page, "ranges") + 8]) >= 10
    [gpu] = json.loads(page.locator("#timeline > script").text_content())["gpus"]
    assert gpu["left_out"] == [[0, 10 * MS]]


def test_zooming_keeps_its_target_in_view(report, show):
    page = show(report)
    canvas, view = page.locator("#timeline canvas"), page.locator("#timeline output")
    page.click("[data-move=whole]")
    for _ in range(4):
        page.click("[data-move=in]")
    expect(view).to_have_text("813 µs of 13 ms, from 12.094 ms")  # Around the step's middle, at 12.5 ms.
    canvas.press("Home")
    canvas.dblclick(position=place(canvas, 0.9, 30))
    expect(view).to_contain_text("500 µs of 13 ms, from 12.4")  # 12.9 ms stays under the pointer.
    canvas.dblclick(position=place(canvas, 0, 30), modifiers=["Shift"])
    expect(view).to_contain_text("1 ms of 13 ms")


def test_it_shows_steps_and_micro_batches(batched_report, show):
    page = show(batched_report)
    canvas, tip = page.locator("#timeline canvas"), page.locator("#timeline .tip")
    page.click("[data-move=whole]")
    for kind, text in (("steps", "step 4"), ("micro-batches", "microbatch 2 of 2")):
        canvas.hover(position=place(canvas, 4.75 / 6, top_of(page, kind) + 8))
        expect(tip).to_contain_text(text)


def test_requests_lie_over_their_steps(house):
    with house._connect() as connection:
        found = timeline.fetch_timeline(connection, "generation", [])
    requests, steps = found.drawn["lanes"][:2]
    assert [found.names[number][1] for number in requests["bars"][2::3]] == ["request 0", "request 1"]
    lengths = steps["bars"][1::3]
    assert requests["bars"][1::3] == [sum(lengths[:5]), sum(lengths[5:])]


def test_links_and_the_button_lead_to_a_step_or_the_longest_gap(batched_report, show):
    page = show(batched_report)
    view, tip = page.locator("#timeline output"), page.locator("#timeline .tip")
    last_rank = page.locator("#timeline input").last
    for jump in (lambda: follow(page, span="longest-gap"), lambda: page.click("[data-move=gap]")):
        last_rank.uncheck()
        page.click("[data-move=whole]")
        jump()
        expect(view).to_have_text("900 µs of 6 ms, from 4.050 ms")
        expect(tip).to_contain_text("GPU idle for 600 µs")
        expect(tip).to_be_in_viewport()
        expect(last_rank).to_be_checked()
    last_rank.uncheck()
    follow(page, span="step", step="2", rank="4")
    expect(view).to_have_text("1 ms of 6 ms, from 2.00 ms")
    expect(last_rank).to_be_checked()
    follow(page, span="step", step="9", rank="4")
    expect(tip).to_have_text("Step 9 of rank 4 is not among the bars that this timeline carries.")


def test_fingers_tap_and_pinch(report, show):
    page = show(report)
    canvas, device = page.locator("#timeline canvas"), page.context.browser.browser_type.name
    if device != "chromium":
        pytest.skip("only Chromium can be sent touches")
    canvas.scroll_into_view_if_needed()
    box, session = canvas.bounding_box(), page.context.new_cdp_session(page)

    def touch(kind, *xs):
        points = [{"x": box["x"] + x, "y": box["y"] + top_of(page, "idle") + 8, "id": i} for i, x in enumerate(xs)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    touch("touchStart", 120)
    touch("touchEnd")
    expect(page.locator("#timeline .tip:visible")).to_contain_text("GPU idle for 400 µs")
    touch("touchStart", 150, 250)
    touch("touchMove", 100, 300)
    touch("touchEnd")
    expect(page.locator("#timeline output")).to_contain_text("500 µs of")
