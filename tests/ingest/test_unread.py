"""Files of known profilers that are not read are named, with a remedy."""

import sqlite3
from contextlib import closing

import pytest

import warphouse
from helpers import details_text, read_alone
from warphouse.errors import ReadError

AVERAGES = "-----  -----\n    Name    Self CPU %      Self CPU   CPU total %\naten::mm  100.00%  80.000us  100.00%\n"
SUMMARY = (
    '"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"\n,%,ms,,ms,ms,ms,\n"GPU activities",100,1,1,1,1,1,"k"\n'
)
PACKET = b"\n\x06\x40\x05\x50\x01\x68\x01"  # A timestamp, a sequence id and its flags.
FILES = {
    "banner": (b"loss 3\n==12== NVPROF is profiling process 12, command: ./app\n", "nvprof.*nsys profile"),
    "summary": (SUMMARY.encode(), "nvprof"),
    "saved again": (SUMMARY.replace('"', "").replace(",", ";").lower().encode("utf-16"), "nvprof"),
    "text summary": (b"  Type  Time(%)   Time   Calls   Avg   Min   Max  Name\n", "nvprof"),
    "text trace": (b"   Start  Duration   Grid Size   Block Size   Regs*\n", "nvprof"),
    "metrics": (b'"Device","Kernel","Invocations","Metric Name","Metric Description","Min"\n', "nvprof.*ncu"),
    "averages": (f"epoch 1\n{AVERAGES}".encode(), "key_averages.*export_chrome_trace"),
    "perfetto": (PACKET * 5, "Perfetto"),
    "a mention": (b"\n\n\n\n\n\nRun nvprof, or print key_averages().table().\n", "no reader recognises"),
}


@pytest.mark.parametrize("name", FILES)
def test_refused_by_name(name, tmp_path):
    content, message = FILES[name]
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ReadError, match=message):
        read_alone(tmp_path / "file")


def test_nvprof_database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "file")) as database:
        database.execute("CREATE TABLE CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL (start INT)")
    with pytest.raises(ReadError, match="database of nvprof"):
        read_alone(tmp_path / "file")


def test_a_folder_skips_it_and_a_log_with_more_is_read(tmp_path, few_derivations):
    folder = tmp_path / "run"
    folder.mkdir()
    (folder / "table.txt").write_text(AVERAGES)
    (folder / "job.log").write_text(AVERAGES + details_text([("gpu__time_duration.sum", "ns", "5")]))
    summary = warphouse.open(tmp_path / "warehouse").ingest(folder)
    log, table = sorted(summary.files, key=lambda file: file.path)
    assert (log.status, table.status) == ("loaded", "skipped")
    assert "export_chrome_trace" in table.message
