"""Each query against its expected CSV, whose first line is `# parameters | optional row filter`.

A column whose values are hashes is checked through a description of what each one stands for; see STAND_INS.
"""

import csv
import json
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import small_runs

import warphouse
from helpers import ROOT, Finished, K, code_blocks, published_once, torch, write
from warphouse._sql.results import dicts
from warphouse.errors import MissingDataError, UsageError
from warphouse.queries._library import call, definitions, prepare

EXPECTED = sorted((ROOT / "tests" / "expected").glob("*.csv"))
STAND_INS = {
    "function_id": "SELECT function_id, format('{} in {} instructions', kernel_name, instruction_count) FROM functions",
    "record_id": "SELECT record_id, format('{} launch {}', tool, seq) FROM launch_records",
    "log_path": "SELECT path, parse_filename(path) FROM sources",
}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    opened = warphouse.open(tmp_path_factory.mktemp("small"))
    with published_once(opened):
        small_runs.load(opened, tmp_path_factory.mktemp("runs"))
    return Finished(opened)


def read_expected(path):
    first, *lines = path.read_text(encoding="utf-8").splitlines()
    arguments, _, where = first.removeprefix("# ").partition(" | ")
    return arguments, where, list(csv.DictReader(lines))


def as_expected(value, cell):
    if isinstance(value, float) and cell and value == pytest.approx(float(cell), rel=1e-4):
        return cell
    return "" if value is None else str(value)


@pytest.mark.parametrize("path", EXPECTED, ids=lambda path: path.stem)
def test_query_gives_its_expected_rows(small, path):
    arguments, where, expected = read_expected(path)
    with small._connect() as connection:
        statement = prepare(connection, path.name.partition(".")[0], dict(a.split("=") for a in arguments.split()))
        got = dicts(connection, f"{statement} WHERE {where or 'true'}")
        for column in STAND_INS.keys() & expected[0].keys():
            described = dict(connection.execute(STAND_INS[column]).fetchall())
            got = [row | {column: described[row[column]]} for row in got]
    assert len(got) == len(expected), got
    assert [{k: as_expected(g[k], e[k]) for k in e} for g, e in zip(got, expected, strict=True)] == expected


def test_a_kernel_s_quantiles_are_exact_over_ranks_and_shapes(wh, run):
    ranks = [[700, 100, 100, 350, 9000], [100, 420, 420, 421, 5000, 64, 800]]
    for rank, times in enumerate(ranks):
        kernels = [K("a", ns=ns, grid=1 + place % 2) for place, ns in enumerate(times)]
        torch(run / f"{rank}.json", [*kernels, K("b", ns=10 + rank), *[K("c", ns=5)] * rank], rank=rank)
    wh.ingest(run)
    found = wh.query("top_kernels").select("median_ns", "p95_ns").to_numpy()
    expected = [np.quantile(times, [0.5, 0.95]) for times in (ranks[0] + ranks[1], [10, 11], [5])]
    assert found == pytest.approx(np.array(expected))


def test_every_query_has_an_expected_csv():
    assert {path.name.partition(".")[0] for path in EXPECTED} == set(definitions())


def test_every_column_of_every_query_has_an_expected_value():
    checked = {
        (path.name.partition(".")[0], column)
        for path in EXPECTED
        for row in read_expected(path)[2]
        for column, cell in row.items()
        if cell
    }
    columns = {(name, column.name) for name, query in definitions().items() for column in query.columns}
    assert sorted(columns - checked) == []


def test_every_query_finds_nothing_in_an_empty_warehouse(wh):
    with wh._connect() as connection:
        for name, query in definitions().items():
            required = {p.name: "x" for p in query.parameters if p.default is None}
            assert dicts(connection, call(name, required)) == [], name


def test_missing_data_differs_from_finding_nothing(small, examples):
    with pytest.raises(MissingDataError, match="cuobjdump"):
        small.query("spills", run="timeline")
    assert examples.query("spills", run="layer-baseline").is_empty()


@pytest.mark.parametrize(
    ("name", "parameters", "meant"),
    [
        ("top_kernel", {}, "top_kernels"),
        ("top_kernels", {"run": "timelin"}, "timeline"),
        ("top_kernels", {"rnu": "timeline"}, "run"),
        ("tool_times", {"run": "timeline", "kernel": "gem"}, "gemm"),
    ],
)
def test_did_you_mean(small, name, parameters, meant):
    with pytest.raises(UsageError, match=f"Did you mean '{meant}'"):
        small.query(name, **parameters)


def test_a_mistyped_column(cli, small):
    assert "Did you mean" in cli("sql", "SELECT duraton_ns FROM launches", on=small).stderr


def test_a_query_is_a_macro_in_the_stock_shell(small):
    command = [Path(sys.executable).with_name("duckdb"), "-readonly", "-csv", small._backend.url("warehouse.duckdb")]
    done = subprocess.run([*command, "SELECT total_ns FROM top_kernels('timeline')"], capture_output=True, text=True)
    assert done.stdout.split() == ["total_ns", "1000", "400", "100"]


def test_sql_from_a_file_standard_input_and_another_dialect(cli, small, tmp_path):
    text, options = "SELECT count(*) AS n FROM launches WHERE run = $run AND duration_ns > $ns", ["--format", "json"]
    parameters = ["--param", "run=timeline", "--param", "ns=100", *options]
    assert json.loads(cli("sql", write(tmp_path / "q.sql", text), *parameters, on=small).stdout) == [{"n": 3}]
    assert json.loads(cli("sql", *parameters, on=small, stdin=text).stdout) == [{"n": 3}]
    top = "SELECT TOP 1 duration_ns FROM launches WHERE run = 'timeline' ORDER BY duration_ns DESC"
    assert json.loads(cli("sql", top, "--dialect", "tsql", *options, on=small).stdout) == [{"duration_ns": 600}]


@pytest.mark.parametrize(
    "page", ["steps", "operators", "compare", "compare-kernels", "join", "distributed", "fixes", "memory"]
)
def test_a_page_prints_what_it_shows(all_examples, cli, page):
    blocks = [
        block
        for block in code_blocks(f"docs/{page}.md", "console")
        if re.search("llama-|layer-|out-of-memory|two-ranks|vit-eager", block)
    ]
    assert blocks
    for block in blocks:
        command, *shown = block.removeprefix("$ warphouse ").splitlines()
        columns = "160" if command.startswith("sass-diff") else "120"  # Two listings stand side by side.
        done = cli(*shlex.split(command), on=all_examples, env={"COLUMNS": columns})
        printed = [line.split() for line in (done.stdout + done.stderr).splitlines()]
        assert [line for line in shown if line != "..." and line.split() not in printed] == [], command


def test_the_cookbook_prints_what_it_shows(all_examples, cli):
    statements, outputs = (code_blocks("docs/cookbook.md", language) for language in ("sql", "text"))
    assert len(statements) >= 12
    for statement, shown in zip(statements, outputs, strict=True):
        done = cli("sql", statement, on=all_examples, env={"COLUMNS": "120"})
        assert (done.stdout.split(), done.stderr) == (shown.split(), ""), statement


def test_the_documented_joins_do_what_the_page_says(all_examples):
    page = (ROOT / "docs/cookbook.md").read_text(encoding="utf-8").partition("## Keys and joins")[2]
    joins = re.findall(r"`(\w+ USING .+?)` \| (one|many|no rows|repeated rows) \|", page)
    assert len(joins) == page.count(" USING (")
    launches = "(FROM launches WHERE run IN ('layer-baseline', 'llama-stacks')) AS l"
    with all_examples.connect() as connection:
        for join, outcome in joins:
            counting = f"SELECT count(*), count(DISTINCT l.record_id) FROM {launches} JOIN {join}"
            count, matched = connection.execute(counting).fetchone()
            assert (matched == 0) == (outcome == "no rows"), join
            assert (count > matched) == (outcome in ("many", "repeated rows")), join


def test_the_cost_model_scores_what_the_cookbook_shows(all_examples, capsys):
    runpy.run_path(ROOT / "docs/scripts/cost_model.py")["main"]("llama-baseline", all_examples._backend.location)
    (block,) = code_blocks("docs/cookbook.md", "console")
    assert capsys.readouterr().out.splitlines() == [line for line in block.splitlines() if not line.startswith("$ ")]


def test_the_cost_model_never_sees_the_kernel_that_it_predicts():
    predict_unseen = runpy.run_path(ROOT / "docs/scripts/cost_model.py")["predict_unseen"]
    work, kernels = np.array([[1, 10], [1, 20], [1, 60], [1, 30], [1, 50]]), np.array([0, 1, 2, 3, 3])
    times = np.array([120, 140, 220, 9000, 9000])  # 100 ns and 2 ns a byte, but for the last kernel.
    predicted = predict_unseen(work, times, kernels)
    assert predicted["model"][3:] == pytest.approx([160, 200])
    assert list(predicted["baseline"][3:]) == [140, 140]


def test_the_roofline_of_a_real_gemm(examples):
    gemm = examples.query("roofline", run="layer-baseline").filter(kernel_name="tiled_gemm").row(0, named=True)
    seconds = (
        examples.query("tool_times", run="layer-baseline", kernel="tiled_gemm").filter(tool="ncu")["mean_ns"].item()
        / 1e9
    )
    assert gemm["flops_per_s"] == pytest.approx(2 * 4096**3 / seconds, rel=0.01)
    assert gemm["peak_flops_per_s"] == pytest.approx(989e12, rel=0.15)  # An H200's dense bf16, not its sparse.
