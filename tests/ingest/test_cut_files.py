"""No cut passes for a whole file, and no file's failure costs another."""

import csv
import io
import json

import amd_files as amd
import pytest

from helpers import K, column, details_text, ncu_raw, quoted, read_alone, torch, write
from warphouse.errors import IngestError, ReadError
from warphouse.ingest import Input, _limits
from warphouse.ingest._reader import readers, recognise_folder

SUMMARY = "Time (%),Total Time (ns),Instances,Name\n75.0,300,3,first\n25.0,100,1,second\n"
SOURCE = quoted(
    [["Kernel Name", "k"], ["Address", "Source", "# Samples"], ["0x7f00", "MOV R1, R2", 15], ["0x7f10", "EXIT", 25]]
)
KERNELS = [K(ns=1500, registers=32), K(ns=2500, registers=48)]
METRICS = [("Duration", "ns", "1500"), ("Registers Per Thread", "register/thread", "32")]
SUMMARY_ROW = {"Time (%)": 50.0, "Total Time (ns)": 100, "Instances": 1, "Name": "k"}


def unquoted(text):
    saved = io.StringIO()
    csv.writer(saved, lineterminator="\n").writerows(csv.reader(text.splitlines()))
    return saved.getvalue()


def is_damaged(path, text):
    try:
        return any(row["severity"] == "error" for row in read_alone(write(path, text))["problems"])
    except ReadError:
        return True


SAMPLES = {
    "amd trace": lambda path: amd.kernel_trace(path).read_text(),
    "amd counters": lambda path: amd.counter_pass(path, {"SQ_WAVES": 20}).read_text(),
    "nsys": lambda path: SUMMARY,
    "ncu raw": lambda path: ncu_raw(path, KERNELS).read_text(),
    "ncu details": lambda path: details_text(METRICS),
    "ncu source": lambda path: SOURCE,
}


@pytest.mark.parametrize("saved", [str, unquoted])
@pytest.mark.parametrize("sample", SAMPLES)
def test_a_cut_in_the_header_or_the_last_row_is_damage(run, sample, saved):
    text = saved(SAMPLES[sample](run / "whole"))
    header_end, last_row = text.index("\n"), text.rindex("\n", 0, -1) + 1
    cuts = {header_end - 3, header_end, last_row + 1, last_row + 4, last_row + 12, *range(len(text) - 6, len(text) - 1)}
    assert not is_damaged(run / "t", text)
    assert [text[:cut][-20:] for cut in sorted(cuts) if not is_damaged(run / "t", text[:cut])] == []


@pytest.mark.parametrize(("lost", "last"), [(1, 5020), (2, None)])
def test_a_last_cell_that_may_have_lost_digits_is_unknown(run, lost, last):
    rows = [(1, "k", 0, 64, 10_000, 13_000), (2, "k", 0, 64, 20_000, 25_020)]
    text = amd.table(run / "t", f"Dispatch_ID Kernel_Name GPU_ID Grid_Size {amd.TIMES}", rows).read_text()
    found = read_alone(write(run / "t", text[:-lost]))
    assert [row["duration_ns"] for row in found["_launch_records"]] == [3000, last]
    assert {(row["line"], row["severity"]) for row in found["problems"]} == {(3, "error")}


def test_a_closing_quote_shows_that_the_last_row_is_whole(run):
    assert not is_damaged(run / "t", details_text(METRICS).rstrip())


@pytest.mark.parametrize("kept", [5, 17, 18, 27, 45])
def test_a_torn_row_is_damage_and_the_rows_around_it_load(run, kept):
    header, first, torn, last = amd.kernel_trace(run / "t").read_text().splitlines()
    found = read_alone(write(run / "t", "\n".join([header, first, torn[:kept], last, ""])))
    assert [row["duration_ns"] for row in found["_launch_records"]] == [3000, 5000]
    assert {(row["line"], row["severity"]) for row in found["problems"]} == {(3, "error")}


@pytest.mark.parametrize("kept", [0, 12, 60])
def test_a_capture_s_file_that_is_cut_in_its_header_costs_only_itself(run, kept):
    calls = amd.capture(run) / "77_hip_api_trace.csv"
    found = read_alone(write(calls, calls.read_text()[:kept]).parent)
    assert len(found["_launch_records"]) == 3
    [damage] = [row["message"] for row in found["problems"] if row["severity"] == "error"]
    assert damage.startswith("77_hip_api_trace.csv: its header row")


def test_a_second_header_that_is_cut_is_damage(run):
    assert is_damaged(run / "t", SUMMARY + "\nTime (%),Total Ti")
    assert is_damaged(run / "t", details_text(METRICS) + '"ID","Process ID"')


@pytest.mark.parametrize("indent", [None, 1])
def test_json_statistics_cut_between_rows_are_damage(run, indent):
    text = json.dumps([SUMMARY_ROW, SUMMARY_ROW], indent=indent)
    assert (is_damaged(run / "t", text), is_damaged(run / "t", text[:-1])) == (False, True)


@pytest.mark.usefixtures("no_derivations")
def test_files_that_cannot_be_recognised_cost_no_other(wh, run):
    torch(run / "good.json", [K(ns=7)])
    write(run / "deep.json", '[{"Instances": 1, "Name": ' + "[" * 50_000 + "]" * 50_000 + "}]")
    write(run / "cut.csv", '"Kind","Agent_Id","Que')
    with pytest.raises(IngestError, match=r"(?s)cut.csv.*header row is cut short.*deep.json.*nests"):
        wh.ingest(run)
    assert column(wh, "SELECT duration_ns FROM launch_records") == [7]


def test_a_reader_that_fails_leaves_the_file_to_the_others(run, monkeypatch):
    first = next(readers())
    monkeypatch.setattr(first, "recognises", lambda head: 1 / 0)
    assert len(read_alone(write(run / "t", SUMMARY))["_kernel_totals"]) == 2
    with pytest.raises(ReadError, match=f"{first.format} failed on it .ZeroDivisionError"):
        read_alone(write(run / "t", "notes"))
    monkeypatch.setattr(first, "recognises_folder", lambda names: 1 / 0)
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        assert recognise_folder(["StringIds.parquet"]).format == "nsys-parquet"


@pytest.mark.parametrize("before", [0, 5, 14])
@pytest.mark.parametrize("after", [b"", b"a\n"])
def test_the_limit_on_a_line_holds_wherever_the_line_begins(run, monkeypatch, before, after):
    monkeypatch.setattr(_limits, "LINE_BYTES", 128)

    def spans(length):
        data = b"\n" * before + b"x" * (length - 1) + b"\n" + after
        return Input(write(run / "t", data), len(data), run, part_bytes=16).spans()

    assert spans(128)[0] == (0, before + 128)
    with pytest.raises(ReadError, match="a line or record here is over"):
        spans(129)
