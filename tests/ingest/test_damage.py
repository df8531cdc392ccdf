"""Re-saved, damaged and oversized files."""

import csv
import gzip
import io
import json
import random
import subprocess
import sys

import pytest
import zstandard

from helpers import (
    CAPTURES,
    K,
    column,
    details_text,
    proton_text,
    read_alone,
    rows,
    torch_text,
    triton_text,
    unpacked,
    write,
)
from warphouse.errors import IngestError
from warphouse.ingest._text.decoding import is_plain

CSVS = [
    "stencil/ncu_details.csv",
    "stencil/ncu_raw.csv",
    "spellings/summary-per-kernel.csv",
    "spellings/source-cuda-sass.csv",
]
CSVS += ["spellings/nsys_cuda_gpu_trace.csv", "spellings/nsys_cuda_gpu_kern_sum.csv"]
TEXTS = {
    name: unpacked(CAPTURES / f"{name}.zst").decode()
    for name in [*CSVS, "spellings/details-text.txt", "stencil/cuobjdump.sass", "stencil/stencil.ptx"]
}
SOURCE_PAGE = "spellings/source-cuda-sass.csv"
TEXTS[SOURCE_PAGE] = '"File Path"'.join(TEXTS[SOURCE_PAGE].split('"File Path"')[:3])  # Two of its 11 listings.
TEXTS |= {"torch": torch_text([K("é")]), "proton": proton_text([K(), K(stream=8)]), "triton": triton_text([K("é")])}


@pytest.fixture(autouse=True)
def _keep_rows_in_memory(monkeypatch):
    monkeypatch.setattr("warphouse._pipeline.tasks._SMALL_BYTES", 1 << 40)


def content(path):
    """Without the ids, which hash the file's bytes."""
    tables = {name: listed for name, listed in read_alone(path).items() if name != "_sources"}
    hashed = ("source_id", "record_id", "copy_id", "group_id", "position")
    return {
        name: sorted(str([v for k, v in row.items() if k not in hashed]) for row in listed)
        for name, listed in tables.items()
    }


@pytest.mark.parametrize("name", TEXTS)
def test_encodings_and_line_ends(run, name):
    text = TEXTS[name]
    expected, windows = content(write(run / "a", text)), text.replace("\n", "\r\n")
    for saved in (
        windows.encode(),
        text.encode("utf-8-sig"),
        windows.encode("utf-16") + b"\n",
        text.encode("utf-16-be"),
        text.encode("utf-32"),
    ):
        assert content(write(run / "b.dat", saved)) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_accents_and_no_break_spaces_survive(run, encoding, line_end):
    text = details_text([("Duration", "ns", "1\xa0234")], [K("café€")]).replace("\n", line_end)
    [record] = read_alone(write(run / "d", text.encode(encoding)))["_launch_records"]
    assert (record["kernel_name"], record["duration_ns"]) == ("café€", 1234)


@pytest.mark.parametrize("start", [b"\0\0\0\1", b"\1\0\0\0", b"P\0", b"\0P", b"NVR\0", b"PAR1\r"])
def test_binary_files_are_not_decoded(run, start):
    noise = random.Random(0).randbytes(200).replace(b"\n", b"")
    assert is_plain(write(run / "b", start + noise))


@pytest.mark.parametrize("name", CSVS)
def test_a_spreadsheet_s_copy_gives_the_same_rows(run, name):
    def cell(text):
        return text.replace(".", ",") if text.replace(".", "", 1).isdigit() else text

    table, saved = list(csv.reader(TEXTS[name].splitlines())), io.StringIO()
    width = max(map(len, table))
    table = [
        [c.upper() for c in table[0]] if "source" not in name else table[0],
        *([cell(c) for c in row] for row in table[1:]),
    ]
    padded = [[*row, *[""] * (width - len(row))] for row in [["My profile"], [], *table[:2], [], *table[2:], []]]
    csv.writer(saved, delimiter=";").writerows(padded)
    assert content(write(run / "b", saved.getvalue())) == content(write(run / "a", TEXTS[name]))


GOOD = [K("first", ns=1), K("NAME", ns=2), K("last", ns=3)]
TREE = json.dumps(
    [
        {
            "children": [{"frame": {"name": k.name}, "metrics": {"count": 1, "time (ns)": k.ns}} for k in GOOD],
            "frame": {"name": "ROOT"},
            "metrics": {},
        }
    ],
    indent=1,
)


@pytest.mark.parametrize("text", [torch_text(GOOD), proton_text(GOOD), TREE], ids=["torch", "proton", "tree"])
@pytest.mark.parametrize("name", [b'say "hi"', b"C:\\dir\\temp", b"bell\x07", b"bad\xff"])
def test_a_name_that_is_not_json_costs_nothing(run, text, name):
    read = read_alone(write(run / "t", text.encode().replace(b'"name": "NAME"', b'"name": "' + name + b'"')))
    found = [(row["kernel_name"], row["duration_ns"]) for row in read["_launch_records"] + read["_kernel_totals"]]
    assert found == [("first", 1), (name.decode(errors="replace").replace("\ufffd", found[1][0][-1]), 2), ("last", 3)]
    assert len(read["problems"]) == 1


@pytest.mark.parametrize(
    ("text", "kept", "line"),
    [
        (triton_text(GOOD)[:-20], [None, None], 3),
        (torch_text(GOOD)[:-40], [1, 2], 7),
        (
            torch_text([K(ns=1), K(ns=-5000), K(start=99_000, ns=10**18)]).replace("1000000000000000.000", "7"),
            [1, None, 7000],
            5,
        ),
        (torch_text([K(ns=1), K(ns=5 * 10**18)]), [1, None], 5),
    ],
    ids=["torn line", "crash", "negative", "centuries"],
)
@pytest.mark.usefixtures("no_derivations")
def test_damage_is_reported_and_strict_refuses_it(wh, cli, run, text, kept, line):
    write(run / "t", text)
    with pytest.raises(IngestError, match=f"line {line}"):
        wh.ingest(run, strict=True)
    done = cli("ingest", run)
    assert (done.returncode, "1 problem" in done.stderr) == (0, True)
    assert column(wh, "SELECT duration_ns FROM launch_records ORDER BY seq") == kept
    assert rows(wh, "SELECT line, severity FROM problems") == [(line, "error")]


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_a_compressed_log_cut_short_keeps_its_whole_members(run, compress):
    members = [compress(line.encode()) for line in triton_text(GOOD).splitlines(keepends=True)]
    read = read_alone(write(run / "t", b"".join(members)[:-30]))
    assert [row["kernel_name"] for row in read["_launch_records"]] == ["first", "NAME"]
    assert read["problems"]


CAPPED = """import resource, sys, warphouse
resource.setrlimit(resource.RLIMIT_DATA, (3 << 29, 3 << 29))
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
for path in sys.argv[2:]:
    try:
        warphouse.open(sys.argv[1]).ingest(path)
    except warphouse.WarphouseError as error:
        print(repr(str(error)))"""
MEBIBYTE = zstandard.compress(b"x" * (1 << 20))
LOG = triton_text([K()]).encode()


@pytest.mark.usefixtures("several_workers")
def test_limits_refuse_quickly_in_little_memory(tmp_path):
    cases = [
        (zstandard.compress(LOG) + MEBIBYTE * 50_000, "WARPHOUSE_MAX_BYTES"),
        (zstandard.compress(LOG) + MEBIBYTE * 200, "over 128 MiB"),
        (LOG + b'{"event_type": "launch", "a": ' + b"[" * 200_000 + b"\n", "nests"),
        (b'{"schemaVersion": 1, "traceEvents": [{"args": ' + b"[" * 200_000, "nests"),
        (b'[{"frame": {}, "metrics": {}, "children": ' * 50_000, "nests"),
    ]
    paths = [write(tmp_path / f"t{number}", data) for number, (data, _) in enumerate(cases)]
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path / "w", *paths], capture_output=True, text=True, check=True
    )
    for message, (_, cause) in zip(done.stdout.splitlines(), cases, strict=True):
        assert cause in message
