"""Nsight Compute's output as people save it."""

import csv
import sys

import pytest

from helpers import (
    CAPTURES,
    METRIC_HEADER,
    NCU_HEADER,
    Finished,
    K,
    column,
    details_text,
    ncu_raw,
    quoted,
    read_alone,
    rows,
    unpacked,
    write,
)
from warphouse.errors import IngestError
from warphouse.ingest import _limits
from warphouse.ingest._ncu import report as ncu_report

DURATION = "gpu__time_duration.sum"
ID = '"0","7","k","7","(128, 1, 1)","(1, 1, 1)","0","9.0"'
HEADER = quoted([NCU_HEADER + METRIC_HEADER])


def metrics_alone(run, text):
    return {row["name"]: row["value"] for row in read_alone(write(run / "any name", text))["metrics"]}


def metrics(wh, run, text, **options):
    wh.ingest(write(run / "any name", text), **options)
    return dict(rows(wh, "SELECT name, value FROM metrics WHERE text IS NULL"))


@pytest.mark.usefixtures("no_derivations")
def test_a_long_raw_page_with_constant_grouped_and_text_columns(wh, tmp_path):
    metrics = [
        {"a__x": f"{i}.25", "a__same": 7, "a__big": f"{i * 1000:,}.5", "a__odd": "n/a" if i == 30 else 2, "a__t": "on"}
        for i in range(40)
    ]
    wh.ingest(ncu_raw(tmp_path / "r.csv", [K(metrics=each) for each in metrics]))
    found = rows(
        wh, "SELECT name, sum(value), count(text) FROM metrics WHERE name LIKE 'a%' GROUP BY name ORDER BY name"
    )
    assert found == [
        ("a__big", 780_020, 0),
        ("a__odd", 78, 0),
        ("a__same", 280, 0),
        ("a__t", None, 40),
        ("a__x", 790, 0),
    ]


def test_every_export_of_a_real_capture_is_one_capture_with_the_same_numbers(wh):
    wh.ingest(CAPTURES / "spellings", CAPTURES / "stencil", run="all")
    wh = Finished(wh)
    assert column(wh, "SELECT count(*) FROM problems") == [0]
    assert rows(wh, "SELECT tool, count(DISTINCT capture_id) FROM _captures GROUP BY 1 ORDER BY 1") == [
        ("ncu", 1),
        ("nsys", 1),
    ]
    spread = rows(
        wh,
        """SELECT name, min(value), max(value), count(DISTINCT source_id) FROM metrics
        JOIN launch_records USING (run, source_id, record_id) WHERE value IS NOT NULL GROUP BY name, native_id""",
    )
    assert max(row[3] for row in spread) == 11
    assert [name for name, low, high, _ in spread if high - low > 0.0101 + abs(high) * 0.005] == []
    page = csv.DictReader(unpacked(CAPTURES / "stencil/ncu_details.csv.zst").decode().splitlines())
    advice = sum(bool(row["Rule Name"]) for row in page)
    assert set(column(wh, "SELECT count(*) FROM rules GROUP BY source_id")) == {advice}
    assert rows(wh, "SELECT sum(launches), sum(duration_ns) FROM kernel_totals GROUP BY source_id ORDER BY 1") == [
        (8, 498_050),
        (16, 1_069_631),
    ]


def test_a_report_gives_names_ranges_code_lines_and_counters(wh):
    wh.ingest(CAPTURES / "stencil/report.ncu-rep.zst")
    wh = Finished(wh)
    assert column(wh, "SELECT range_name FROM launches ORDER BY seq") == ["smooth"] * 4 + [None] * 4
    assert "_Z5scalePdd" in column(wh, "SELECT mangled_name FROM functions")
    assert column(
        wh,
        "SELECT DISTINCT line FROM instruction_lines JOIN functions USING (function_id) WHERE mangled_name = '_Z5scalePdd'",
    ) == [33]
    page = csv.reader(unpacked(CAPTURES / "stencil/ncu_source.csv.zst").decode().splitlines())
    executed = {row[0]: int(row[5]) for row in page if row[0].startswith("0x")}
    assert column(wh, "SELECT sum(value) FROM instruction_metrics WHERE name = 'inst_executed'") == [
        sum(executed.values())
    ]


@pytest.mark.usefixtures("no_derivations")
def test_a_crash_of_nvidia_s_reader_costs_one_file(wh, run, monkeypatch):
    monkeypatch.setattr(ncu_report, "_SCRIPT", write(run / ".crash.py", "import os; os.abort()"))
    write(run / "old.ncu-rep", b"NVR\0" + bytes(100))
    write(run / "good.csv", details_text([("Duration", "ns", "5")]))
    with pytest.raises(IngestError, match=r"reader stopped.*--csv"):
        wh.ingest(run)
    assert column(wh, "SELECT duration_ns FROM launch_records") == [5]


@pytest.mark.usefixtures("no_derivations")
def test_a_missing_extra_is_a_warning_in_a_folder(wh, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "ncu_report", None)
    report = write(run / "r.ncu-rep", b"NVR\0" + bytes(100))
    [result] = wh.ingest(run).files
    assert (result.status, "pip install 'warphouse[ncu-report]'" in result.message) == ("skipped", True)
    with pytest.raises(IngestError, match="pip install"):
        wh.ingest(report)


@pytest.mark.parametrize(
    ("cycles", "duration"),
    [
        ("108,203", "54.78"),
        ("108.203", "54,78"),
        ("108 203", "54,78"),
        ("108\u202f203", "54,78"),
        ("1,08,203", "54.78"),
    ],
)
def test_locales(run, cycles, duration):
    found = metrics_alone(run, details_text([("Elapsed Cycles", "cycle", cycles), ("Duration", "usecond", duration)]))
    assert found == {"gpc__cycles_elapsed.max": 108_203, DURATION: 54_780}


@pytest.mark.parametrize("cell", ["1,234", "1.234"])
def test_a_lone_number_follows_what_its_metric_can_be(run, cell):
    assert metrics_alone(run, details_text([("Duration", "ns", cell)])) == {DURATION: 1234}


@pytest.mark.usefixtures("no_derivations")
def test_an_undecided_number_is_refused_until_told(wh, run):
    text = details_text([("a__b.sum", "", "7"), ("Duration", "us", "1,234")])
    with pytest.raises(IngestError, match=r"line 2.*1,234.*--decimal"):
        metrics(wh, run, text)
    assert metrics(wh, run, text, decimal="comma")[DURATION] == 1234


@pytest.mark.usefixtures("no_derivations")
def test_a_part_takes_the_decimal_mark_from_the_rest_of_the_file(wh, run, monkeypatch):
    monkeypatch.setattr(_limits, "PART_BYTES", 300)
    text = details_text([("Duration", "us", "1,234")], [K()] * 20).replace("1,234", "1,5", 1)
    wh.ingest(write(run / "d", text))
    assert column(wh, "SELECT duration_ns FROM launch_records ORDER BY seq") == [1500] + [1234] * 19


@pytest.mark.usefixtures("no_derivations")
def test_values_that_are_not_plain_numbers(wh, run):
    cells = ["n/a", "nan", "(!) nan", "-", "No-CC", "6,665 (33; 33; 12)", "5104106624 {929}", "(!) 101.5"]
    wh.ingest(write(run / "d", details_text([(f"m__{i}", "", cell) for i, cell in enumerate(cells)])))
    expected = [*[(None, None)] * 4, (None, "No-CC"), (6665, None), (5104106624, None), (101.5, None)]
    assert rows(wh, "SELECT value, text FROM metrics ORDER BY name") == expected


@pytest.mark.usefixtures("no_derivations")
def test_units_change_between_launches_and_labels_between_sections(wh, run):
    first = details_text(
        [("Duration", "ms", "1.50"), ("Memory Throughput", "%", "40"), ("Memory Throughput", "Kbyte/second", "2")]
    )
    second = details_text([("Duration", "nsecond", "7"), (DURATION, "ns", "7")], [K(), K()]).splitlines(keepends=True)[
        3:
    ]
    wh.ingest(write(run / "d", first + "".join(second)))
    assert rows(wh, "SELECT name[:9], value, unit FROM metrics ORDER BY record_id, name") == [
        ("dram__byt", 2000, "byte/s"),
        ("gpu__comp", 40, "%"),
        ("gpu__time", 1_500_000, "ns"),
        ("gpu__time", 7, "ns"),
    ]


@pytest.mark.usefixtures("no_derivations")
def test_output_around_and_between_rows_and_appended_tables(wh, run):
    chatter = '==PROF== Connected\n"an open quote\n1,2,3\nTraceback (most recent call last):\n'
    table = f'{HEADER}{ID},"S","Duration","ns","5"\n{chatter}{ID},"S","Registers Per Thread","","9"\n'
    wh.ingest(write(run / "d", chatter + "log\n" * 400_000 + table + "==ERROR== LaunchFailed\n" + table))
    assert rows(wh, "SELECT duration_ns, registers FROM launch_records") == [(5, 9)] * 2
    assert rows(wh, "SELECT severity, line FROM problems") == [("warning", 400_012)]


def test_the_oldest_details_page(wh, run):
    header = [
        "ID",
        "Process ID",
        "Process Name",
        "Host Name",
        "Kernel Name",
        "Kernel Time",
        "Context",
        "Stream",
        *METRIC_HEADER,
    ]
    row = [0, 1, "a.out", "h", "k", "2019-Nov-05 10:00:00", 1, 7, "GPU Speed Of Light", "SOL FB", "%", "12.50"]
    wh.ingest(write(run / "d", quoted([header, row])))
    assert rows(wh, "SELECT duration_ns, dram_pct FROM launch_counters") == [(None, 12.5)]


GUI = [
    [
        "ID",
        "Function Name",
        "Process",
        "Grid Size",
        "Block Size [block]",
        f"{DURATION} [usecond]",
        "a__b.pct [%]",
        "c__d.pct [%]",
    ],
    ["0", "k", "[9] python", "   16,    2,    1", "  256,    1,    1", "50,46", "0.00", "1,250"],
]


@pytest.mark.parametrize("table", [GUI, list(zip(*GUI, strict=True))], ids=["wide", "transposed"])
@pytest.mark.usefixtures("no_derivations")
def test_gui_exports(wh, run, table):
    assert metrics(wh, run, "\ufeff" + quoted(table)) == {DURATION: 50_460, "a__b.pct": 0, "c__d.pct": 1.25}
    assert rows(wh, "SELECT kernel_name, grid, block, process_id FROM launch_records") == [
        ("k", [16, 2, 1], [256, 1, 1], 9)
    ]


def test_an_old_text_page_and_a_text_summary(wh, run):
    rule = f"    {'-' * 20} {'-' * 8} {'-' * 10}"
    write(
        run / "old",
        f"[5] a.out@h\n  f(int), 2019-Nov-05 10:00:00, Context 1, Stream 7\n    Section: S\n{rule}\n    {'Duration':20} {'usecond':>8} {'1.50':>10}\n{rule}\n",
    )
    wide = rule + f" {'-' * 10}" * 2
    row = f"    {'Duration':20} {'us':>8} {'1.00':>10} {'3.00':>10} {'2.50':>10}"
    write(
        run / "summary",
        f"[5] a.out@h\n  g (4, 1, 1)x(32, 1, 1), Device 0, CC 9.0, Invocations 4\n    Section: S\n{wide}\n{row}\n{wide}\n",
    )
    wh.ingest(run)
    assert rows(wh, "SELECT kernel_name, duration_ns, process_id FROM launch_records") == [("f(int)", 1500, 5)]
    assert rows(wh, "SELECT kernel_name, launches, duration_ns FROM kernel_totals") == [("g", 4, 10_000)]


def test_source_pages(wh, run):
    def block(name, column_name, count):
        header = ["Address", "Source", *filter(None, [column_name])]
        return [
            ["Kernel Name", name],
            header,
            *([hex(0x7F0000000100 + 16 * i), text, count][: len(header)] for i, text in enumerate(code)),
        ]

    code = ["  MOV R0, R1", "BRA 0x7f0000000110"]
    blocks = [block("a", "Instructions Executed", "1,000")] * 2 + [block("b", "inst_executed", 3), block("c", None, 0)]
    write(run / "sass", quoted(row for each in blocks for row in each))
    header = quoted(
        [
            ["File Path", "a.cu"],
            ["Function Name", "d"],
            ["Line No", "Source", "Address", "Source", "Warp Stall Sampling (All Cycles)"],
        ]
    )
    write(
        run / "cuda",
        header
        + '"3","extern "C" void d()","-","-","2"\n"","","0x7f0000000100","EXIT","2"\n"4","}","-","-","2"\n"","","0x7f0000000100","EXIT","2"\n',
    )
    wh.ingest(run)
    assert rows(
        wh,
        "SELECT kernel_name, name, sum(value) FROM instruction_metrics JOIN functions USING (function_id) GROUP BY ALL ORDER BY 1",
    ) == [
        ("a", "inst_executed", 2000),
        ("b", "inst_executed", 6),
        ("d", "stall_samples", 2),
    ]
    assert rows(wh, "SELECT DISTINCT pc, text FROM instructions WHERE opcode = 'BRA'") == [(16, "BRA 0x10")]
    assert rows(wh, "SELECT file, line FROM instruction_lines") == [("a.cu", 3)]
