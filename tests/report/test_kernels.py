"""The report's tables of kernels and of their changes, in a browser."""

from collections import defaultdict

import pytest
from playwright.sync_api import expect
from programs import span, trace

import warphouse
from helpers import Finished, K
from warphouse._report.kernels import kernel_rows
from warphouse._report.sections import Section
from warphouse._wording.short_names import labels

LONG = "void long_one<" + "Tile<1, 2>, " * 400 + "the_end>(int)"
ALIKE = ["a b", "a  b", "a b\u200b", "a b #2", "k" * 60 + "1" + "k" * 60, "k" * 60 + "2" + "k" * 60]
MUL = "void at::native::vectorized_elementwise_kernel<4, BinaryFunctor<float, MulFunctor<float> > >(int)"
OTHERS = [LONG, MUL, *ALIKE, "flash", *(f"filler_{number}" for number in range(1, 30))]


def write_rank(path, rank, gemm_ns):
    """Four steps of 1 ms. In each, a module's operator launches `gemm`. Then come OTHERS, longest first."""
    kernels, ranges, events = [], [], []
    for step in range(4):
        at = step * 10**6
        ranges.append((f"ProfilerStep#{step}", at, at + 10**6, 1))
        events += [
            span("python_function", "nn.Module: Net_0", at + 100, at + 900),
            span("python_function", "nn.Module: Linear_0", at + 200, at + 800),
            span("cpu_op", "aten::mm", at + 300, at + 700),
        ]
        kernels.append(K("gemm", at + 1000, gemm_ns, call=at + 400))
        kernels += [K(name, at + 400_000 + place * 10_000, 9000 - place * 100) for place, name in enumerate(OTHERS)]
    trace(path, kernels, ranges, events, rank=rank)


@pytest.fixture(scope="module")
def model_pair(tmp_path_factory):
    root = tmp_path_factory.mktemp("model")
    for run, gemm_ns in {"base": 100_000, "new": 300_000}.items():
        (root / run).mkdir()
        for rank in (0, 1):
            write_rank(root / run / f"rank{rank}.json", rank, gemm_ns + rank * 20_000)
    wh = warphouse.open(root / "warehouse")
    wh.ingest(root / "base", root / "new")
    return Finished(wh).report("base", "new", output=root / "r.html")


def test_a_row_names_its_callers_and_has_its_own_label_and_whole_name(model_pair, show):
    page = show(model_pair)
    expect(page.locator("#kernels > p.note")).to_contain_text("sums over 2 ranks")
    expect(page.locator("#kernel-0 small")).to_have_text("aten::mm in Net > Linear")
    page.click("#kernel-0 .open")
    expect(page.locator("#kernel-0 .callers")).to_have_text("100.0%aten::mm in Net > Linear × 8")
    expect(page.locator("#kernel-0 .panel h3")).to_have_text(["Launched by"])
    expect(page.locator("#kernel-0 .missing")).to_contain_text("stall reasons, opcode mix, source, SASS")
    page.click("#kernel-1 .open")
    assert page.locator("#kernel-1 .full").text_content() == LONG
    page.click("#kernels .unfold")
    page.click("#compare .unfold")
    shown = page.locator("#kernels .open:visible").all_inner_texts()
    assert len({label.replace("\u200b", "") for label in shown}) == 1 + len(OTHERS)
    assert sorted(page.locator("#compare .open:visible").all_inner_texts()) == sorted(shown)
    assert set(page.locator("#compare .role-axis-label >> nth=-1").locator("text").all_text_contents()) < set(shown)


@pytest.mark.parametrize("width", [8, 48])
def test_a_numbered_label_is_no_other_kernel_s_name(width):
    names = [*ALIKE, "void f<1>(int*)", "void f<1>(int&)", "f<1> #2", " ", ""]
    for _ in range(3):  # Labels become names.
        names = list({*names, *labels(names, width).values()})
    seen = {" ".join(label.replace("\u200b", "").split()) for label in labels(names, width).values()}
    assert len(seen - {""}) == len(names)


def test_names_that_would_swell_the_page_are_left_out_and_never_cut():
    names = [letter * 800_000 for letter in "abcdefg"] + ["short"]
    sections = defaultdict(lambda: Section([]), top_kernels=Section([{"kernel_name": name} for name in names]))
    assert [row["full_name"] for row in kernel_rows(sections, 40)] == [*names[:2], *[None] * 5, "short"]


def test_search_matches_rows_and_full_names_together_and_says_when_nothing_does(model_pair, show):
    page = show(model_pair)
    for typed, found, said in [
        ("Elementwise MUL fp32", ["elementwise mul fp32"], "1 of 39 kernels"),
        ("aten::mm linear", ["gemm"], "1 of 39 kernels"),
        ("filler_29", ["filler_29"], "1 of 39 kernels"),
        ("MulFunctor", ["elementwise mul fp32"], "1 of 39 kernels, 1 by full name or caller"),
        ("nothing", [], "No kernel matches."),
    ]:
        page.fill("#kernels input", typed)
        expect(page.locator("#kernels .open:visible")).to_have_text(found)
        expect(page.locator("#kernels [role=status]")).to_have_text(said)


def test_a_match_in_a_label_does_not_hide_a_match_in_a_full_name(model_pair, show):
    page = show(model_pair)
    page.fill("#kernels input", "fl")  # MUL has it only in the `float` of its full name.
    expect(page.locator("#kernels .open:visible")).to_have_text(["elementwise mul fp32", "flash"])
    expect(page.locator("#kernels [role=status]")).to_have_text("2 of 39 kernels, 1 by full name or caller")


def test_a_long_table_says_how_many_rows_it_has_and_shows_them(model_pair, show):
    page = show(model_pair)
    expect(page.locator("#kernels .open:visible")).to_have_count(15)
    page.locator("#kernels").get_by_text("Show all 39").click()
    expect(page.locator("#kernels .open:visible")).to_have_count(39)


@pytest.mark.parametrize("width", [320, 390, 760])
def test_no_cell_lies_beyond_the_edge_of_its_table_s_box(layer_pair, show, width):
    page = show(layer_pair)
    page.set_viewport_size({"width": width, "height": 800})
    page.wait_for_function("""() => [...document.querySelectorAll(".scroll td")].every((cell) =>
        cell.getBoundingClientRect().right <= cell.closest(".scroll").getBoundingClientRect().right + 1)""")
    expect(page.locator("#kernel-0 td.registers")).to_be_visible()
    expect(page.locator("#kernel-0 td.registers")).to_have_attribute("data-label", "registers")
    page.set_viewport_size({"width": 420, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 420")


def test_a_fragment_opens_its_row_and_an_opened_row_stays_in_place(model_pair, show):
    page = show(model_pair)
    page.fill("#kernels input", "gemm")
    page.evaluate("location.hash = 'kernel-30'")
    expect(page.locator("#kernel-30 .panel")).to_be_in_viewport()
    expect(page.locator("#kernel-30 .open")).to_have_text("filler_21")
    page.reload()
    expect(page.locator("#kernel-30 .panel")).to_be_in_viewport()
    row = page.locator("#kernel-33 .open")
    row.scroll_into_view_if_needed()
    before = row.bounding_box()["y"]
    row.click()
    expect(page.locator("#kernel-33 .panel")).to_be_visible()
    assert row.bounding_box()["y"] == pytest.approx(before, abs=2)


def test_on_a_phone_changes_are_in_sight_and_per_step_and_a_tap_shows_more(model_pair, browser):
    page = browser.new_page(viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    page.goto(model_pair.as_uri())
    page.locator("#compare .role-mark path").first.tap()
    expect(page.locator("#vg-tooltip-element.visible")).to_contain_text("gemm")
    page.locator("#compare .open").first.tap()
    expect(page.locator("#compare > .note")).to_contain_text("Times are per step, as a mean over the ranks")
    for result in (".badge", "td.delta_ns"):
        expect(page.locator(f"#compare {result}").first).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#compare .panel dd").first).to_have_text("110 µs")
    expect(page.locator("#compare td.delta_ns").first).to_have_text("200 µs")
    page.locator("#compare .panel a").tap()
    expect(page.locator("#kernel-0 .panel")).to_be_in_viewport()
    page.close()


def test_a_closed_panel_s_charts_survive_a_resize(layer_pair, show):
    page = show(layer_pair)
    bar = page.locator("#kernel-0 .chart .role-mark path").first
    page.click("#kernel-0 .open")
    narrow = bar.bounding_box()["width"]
    page.click("#kernel-0 .open")
    page.set_viewport_size({"width": 700, "height": 800})
    page.click("#kernel-0 .open")
    page.wait_for_function(
        f"() => document.querySelector('#kernel-0 .role-mark path')?.getBBox().width > {narrow + 100}"
    )
    page.set_viewport_size({"width": 420, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 420")


def test_a_source_line_shows_its_hottest_instruction_by_mouse_and_by_keyboard(layer_pair, show):
    page = show(layer_pair)
    page.click("#kernel-0 .open")
    source, sass = page.locator("#kernel-0 .listing").all()
    hottest = sass.locator('[style="--heat:1.00"]')
    source.get_by_text("acc = tl.dot").click()
    sass.scroll_into_view_if_needed()
    expect(hottest).to_be_in_viewport()
    page.focus("#kernel-0 .open")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowUp")
    expect(source.locator("[aria-selected=true]:focus")).to_contain_text("right = tl.load")
    expect(hottest).to_have_attribute("aria-selected", "false")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Tab")
    expect(hottest).to_be_focused()


def test_a_kernel_has_one_colour(layer_pair, show):
    page = show(layer_pair)
    # `transpose` comes before it in the table, and is not on the roofline.
    swatch = page.locator("#kernels .open", has_text="row_softmax").locator(".swatch")
    dot = page.locator('#roofline .role-mark path[aria-label*="row_softmax"]').last
    expect(dot).to_have_css("fill", swatch.evaluate("each => getComputedStyle(each).backgroundColor"))


def test_the_main_paths_in_firefox(layer_pair, firefox):
    from selenium.webdriver import Keys

    def find(selector):
        return firefox.find_element("css selector", selector)

    firefox.get(layer_pair.as_uri() + "#kernel-0")
    for drawn in ("#kernel-0", "#compare", "#roofline"):
        find(f"{drawn} .chart .role-mark path")
    find('#kernel-0 .listing [style="--heat:1.00"]').click()
    firefox.switch_to.active_element.send_keys(Keys.ARROW_UP)
    assert "right = tl.load" in find("#kernel-0 [aria-selected=true]").text
    find("#kernels th.registers button").click()
    assert find("#kernels tbody:last-child .open").text == "transpose"
    find("#kernels input").send_keys("nothing")
    assert find("#kernels [role=status]").text == "No kernel matches."
