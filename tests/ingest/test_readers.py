"""What each reader keeps from real captures, against a plain reading of the same file."""

import csv
import json
import re
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from helpers import CAPTURES, EXAMPLES, K, column, rows, triton, unpacked, write
from warphouse.errors import IngestError

LAYER = EXAMPLES / "layer-baseline"


def of(examples, relation, file, selected, rest=""):
    source = f"SELECT source_id FROM sources WHERE contains(path, '{file}') AND run <> 'layer-candidate'"
    return rows(examples, f"SELECT {selected} FROM {relation} WHERE source_id = ({source}) {rest}")


def test_nsight_systems(examples, tmp_path):
    with closing(sqlite3.connect(write(tmp_path / "t", unpacked(LAYER / "timeline.sqlite.zst")))) as db:
        for relation, selected, plain in [
            (
                "launch_records",
                "kernel_name, start_ns, duration_ns, stream, grid[1], registers",
                "value, start, end - start, streamId, gridX, registersPerThread FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = demangledName",
            ),
            (
                "host_calls",
                "start_ns, duration_ns, correlation_id",
                "start, end - start, correlationId FROM CUPTI_ACTIVITY_KIND_RUNTIME",
            ),
            ("ranges", "name, start_ns, duration_ns", "text, start, end - start FROM NVTX_EVENTS"),
            (
                "counter_samples",
                "name, time_ns, value",
                "metricName, timestamp, value FROM GPU_METRICS JOIN TARGET_INFO_GPU_METRICS USING (typeId, metricId)",
            ),
            ("devices", "name, sm_count", "name, smCount FROM TARGET_INFO_GPU"),
        ]:
            assert sorted(of(examples, relation, "timeline", selected)) == sorted(db.execute(f"SELECT {plain}")), (
                relation
            )


def test_pytorch(examples):
    events = json.loads(unpacked(LAYER / "torch.pt.trace.json.zst"), parse_float=str)["traceEvents"]

    def ns(text):
        return int(text.replace(".", ""))

    kernels = [(e["name"], ns(e["ts"]), ns(e["dur"]), e["args"]["grid"]) for e in events if e.get("cat") == "kernel"]
    assert sorted(of(examples, "launch_records", "torch.pt", "kernel_name, start_ns, duration_ns, grid")) == sorted(
        kernels
    )


def test_nsight_compute_raw(examples):
    header, units, *body = csv.reader(unpacked(LAYER / "ncu_raw.csv.zst").decode().splitlines())
    factors = {
        "us": 1e3,
        "Kbyte": 1e3,
        "Mbyte": 1e6,
        "Ghz": 1e9,
        "Tbyte/s": 1e12,
        "sector/ns": 1e9,
        "%": 1,
        "": 1,
        "cycle": 1,
    }
    stored = dict(
        of(
            examples,
            "metrics JOIN launch_records USING (run, source_id, record_id)",
            "ncu_raw",
            "name, value",
            "AND native_id = 1",
        )
    )
    expected = {
        name: float(cell) * factors[unit]
        for name, unit, cell in zip(header, units, body[1], strict=True)
        if "__" in name and unit in factors and re.fullmatch(r"[\d.]+", cell)
    }
    assert len(expected) > 1000
    assert {name: stored[name] for name in expected} == pytest.approx(expected, rel=1e-12)


def test_details_labels_name_the_raw_page_s_metrics(examples):
    pairs = rows(
        examples,
        """SELECT name, min(value), max(value) FROM metrics JOIN launch_records USING (run, record_id)
        WHERE run = 'layer-baseline' AND value IS NOT NULL GROUP BY name, native_id HAVING count(*) = 2""",
    )
    assert len(pairs) == 8 * (83 - 5)  # Five labels have a metric that depends on the version.
    assert [name for name, low, high in pairs if high - low > 0.0051 + high * 0.005] == []


def test_proton(examples):
    documents = [json.loads(line) for line in unpacked(LAYER / "proton.chrome_trace.zst").splitlines()]
    kernels = [
        (e["name"], round(e["dur"] * 1000), e["args"]["call_stack"][1]) for d in documents for e in d["traceEvents"]
    ]
    assert len(documents) == 2
    assert sorted(of(examples, "launch_records", "proton.chrome", "kernel_name, duration_ns, range_name")) == sorted(
        kernels
    )
    leaves = [scope["children"][0] for scope in json.loads(unpacked(LAYER / "proton.hatchet.zst"))[0]["children"]]
    totals = [(leaf["frame"]["name"], leaf["metrics"]["count"], leaf["metrics"]["time (ns)"]) for leaf in leaves]
    assert sorted(of(examples, "kernel_totals", "proton.hatchet", "kernel_name, launches, duration_ns")) == sorted(
        totals
    )
    cycles = Counter()
    for event in json.loads(unpacked(EXAMPLES / "sampling/proton/bsz1/kernel.chrome_trace.zst"))["traceEvents"]:
        cycles[event["name"]] += round(event["dur"] * 1000)
    assert dict(of(examples, "scopes", "bsz1/kernel", "name, sum(duration_cycles)", "GROUP BY 1")) == cycles


def test_triton(examples):
    events = [json.loads(line) for line in unpacked(LAYER / "triton.ndjson.zst").splitlines()]
    launches = [event for event in events if event["event_type"] == "launch"]
    stored = rows(
        examples,
        """SELECT a.name, a.fields, a.data_ptr FROM launch_arguments a JOIN launch_records r USING (record_id)
        WHERE a.run = 'layer-baseline' ORDER BY r.seq, a.position""",
    )
    rebuilt = [
        (name, json.loads(fields) | ({"data_ptr": pointer} if pointer else {})) for name, fields, pointer in stored
    ]
    assert rebuilt == [item for launch in launches for item in launch["extracted_args"].items()]
    stacks = column(examples, "SELECT stack FROM triton_launches WHERE run = 'layer-baseline' ORDER BY record_id")
    assert list(map(json.loads, stacks)) == [launch["stack"] for launch in launches]
    payload = events[0]["payload"]
    texts = rows(
        examples,
        "SELECT name, content FROM artifacts WHERE run = 'layer-baseline' AND compilation_hash = $h",
        h=payload["metadata"]["hash"],
    )
    assert dict(texts) == payload["file_content"] | {
        payload["python_source"]["file_path"]: payload["python_source"]["code"]
    }


@pytest.mark.usefixtures("no_derivations")
def test_tensor_statistics_and_unknown_fields_are_kept(wh, run):
    tensor = {"type": "tensor", "shape": [2], "mean": 0.5, "min": float("-inf"), "novel": [1], "data_ptr": "0x10"}
    wh.ingest(triton(run / "log", [K(args={"it's": tensor, "n": {"type": "int", "value": 2**63}})]))
    found = rows(
        wh, "SELECT name, shape, mean, min, fields -> 'novel', data_ptr, value FROM launch_arguments ORDER BY position"
    )
    assert found == [("it's", [2], 0.5, float("-inf"), "[1]", "0x10", None), ("n", *[None] * 5, str(2**63))]


@pytest.mark.parametrize("name", ["cuobjdump.sass", "nvdisasm.sass"])
@pytest.mark.usefixtures("no_derivations")
def test_listings(wh, name):
    text = unpacked(CAPTURES / "stencil" / "cuobjdump.sass.zst").decode()
    wh.ingest(CAPTURES / "stencil" / f"{name}.zst")
    opcodes = Counter(re.findall(r"/\*[0-9a-f]{4}\*/\s+(?:@\S+ )?([A-Z0-9]+)", text))
    assert dict(rows(wh, "SELECT opcode, count(*) FROM instructions GROUP BY 1")) == opcodes


def test_a_source_page_and_a_triton_log_list_the_same_functions(examples):
    counts = rows(
        examples, "SELECT count(DISTINCT source_id) FROM _functions WHERE run = 'layer-baseline' GROUP BY function_id"
    )
    assert counts == [(2,)] * 7


class Bomb:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.mark.usefixtures("no_derivations")
def test_sass_matrices_load_and_their_pickles_never_run(wh, run):
    matrices = np.empty(2, object)
    matrices[:] = [np.ones((1, 2), np.float32), np.arange(4.0).reshape(2, 2)]
    names = {"kernel_names": np.array(["a", "b"], object), "column_names": np.array(["x", "y"], object)}
    np.savez(run / "good.npz", matrices=matrices, **names)
    np.savez(run / "bad.npz", matrices=np.array([Bomb(str(run / "ran"))], object), **names)
    with pytest.raises(IngestError, match="Nothing was run"):
        wh.ingest(run)
    assert not (run / "ran").exists()
    assert rows(
        wh, "SELECT kernel_name, pc_index, column_name, value FROM snapshot_sass WHERE value > 1 ORDER BY value"
    ) == [
        ("b", 1, "x", 2),
        ("b", 1, "y", 3),
    ]
