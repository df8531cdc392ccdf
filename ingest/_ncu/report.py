"""Nsight Compute's own report, through NVIDIA's reader."""

import importlib.util
import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from warphouse.errors import ReadError, _missing_extra
from warphouse.ingest import Input, Output, Reader, Span
from warphouse.ingest._compiler.sass import Body, rebase
from warphouse.ingest._launches.range_paths import PATH_SEPARATOR
from warphouse.ingest._ncu import TOOL, VERSION, pages
from warphouse.ingest._ncu.instructions import counter_name
from warphouse.ingest._text.units import base_unit, scale

_SCRIPT = Path(__file__).parent / "report_dump.py"
_RULE_KINDS = {1: "INF", 2: "OPT", 3: "WRN", 4: "ERR"}
_SPEEDUP_KINDS = {1: "local", 2: "global"}
_LINK = re.compile(r"@(?:section|url|metric|source):([^:@]*):([^@]*)@")
_REMEDY = "Export it with the ncu that wrote it: ncu --import REPORT --csv --page raw"


class _Part(NamedTuple):
    dump: Input
    span: Span
    failure: str | None


def _architecture(values: dict[str, Any]) -> str | None:
    major, minor = (values.get(f"device__attribute_compute_capability_{part}") for part in ("major", "minor"))
    return None if major is None else f"sm_{major}{minor or 0}"


def _add_function(launch: dict[str, Any], arch: str | None, out: Output) -> int | None:
    code = launch.get("code") or []
    body = Body(launch["name"], arch, pcs=list(range(0, 16 * len(code), 16)), mangled=launch["mangled"])
    body.texts = [rebase(text, launch["base"], 16 * len(code)) for text, _, _ in code]
    body.places = [(file or None, line or None, None) for _, file, line in code]
    if (function_id := body.add_to(out)) is not None:
        counters = {}
        for name, listed in launch["counters"].items():
            # The report leaves out instructions that counted nothing.
            counters[counter_name(name)] = values = np.zeros(len(code))
            values[list(map(int, listed))] = np.array(list(listed.values()), float)
        out.instruction_metrics(function_id, body.pcs, counters)
    return function_id


def _rule(record_id: int, rule: dict[str, Any]) -> dict[str, Any]:
    message, speedup = rule.get("rule_message") or {}, rule.get("speedup_estimation") or {}
    return {
        "record_id": record_id,
        "section": rule.get("section_identifier"),
        "rule": rule.get("rule_identifier"),
        "kind": _RULE_KINDS.get(message.get("type", 0)),
        "message": _LINK.sub(
            lambda link: link[1] if link[0].startswith("@url") else link[2], message.get("message", "")
        ),
        "speedup_pct": speedup.get("speedup"),
        "speedup_kind": _SPEEDUP_KINDS.get(speedup.get("type", 0)),
    }


def _measured(launches: list[dict[str, Any]]) -> pages.Measured:
    codes: dict[tuple[str, str], int] = {}
    cells = [
        (index, codes.setdefault((name, unit or ""), len(codes)), value)
        for index, launch in enumerate(launches)
        for name, unit, value in launch["metrics"]
        if not name.startswith(("breakdown:", "group:"))
    ]
    metric = np.array([cell[1] for cell in cells], np.int32)
    values = np.array([None if isinstance(cell[2], str) else cell[2] for cell in cells], float)
    texts = pa.array([cell[2] or None if isinstance(cell[2], str) else None for cell in cells], pa.string())
    factors = np.array([base_unit(unit)[1] for _, unit in codes])
    return pages.Measured(
        np.array([cell[0] for cell in cells], np.int32), metric, list(codes), scale(values, factors[metric]), texts
    )


class NcuReport(Reader):
    format = "ncu-rep"
    tool = TOOL
    version = VERSION

    def recognises(self, head: bytes) -> bool:
        return head.startswith(b"NVR\0")

    def split(self, file: Input) -> list[_Part]:
        if importlib.util.find_spec("ncu_report") is None:
            raise _missing_extra("ncu-report", "an Nsight Compute report")
        report, target = file.scratch / "report.ncu-rep", file.scratch / "launches.ndjson"
        report.symlink_to(file.path.absolute())
        target.touch()
        done = subprocess.run([sys.executable, "-P", _SCRIPT, report, target], capture_output=True, check=False)
        said = (done.stderr.decode(errors="replace").strip().splitlines() or ["no message"])[-1][:200]
        failure = f"NVIDIA's reader stopped with status {done.returncode} ({said})" if done.returncode else None
        dump = replace(file, path=target, size=target.stat().st_size)
        if not dump.size:
            raise ReadError(f"{failure or 'it holds no launches, or is cut short'}. {_REMEDY}")
        return [_Part(dump, span, failure if span.end == dump.size else None) for span in dump.spans()]

    def read(self, file: Input, part: _Part, out: Output) -> None:
        if part.failure:
            out.problem(f"{part.failure}; the launches before that were kept. {_REMEDY}")
        launches = [json.loads(line) for line in part.dump.read(part.span).split(b"\n")[:-1]]
        values = [{name: value for name, _, value in launch["metrics"]} for launch in launches]
        archs, ids = list(map(_architecture, values)), np.array([launch["id"] for launch in launches], np.int64)
        columns = {
            "native_id": ids,
            "kernel_name": [launch["name"] for launch in launches],
            "device": pa.array(
                [v.get("launch__device_id", v.get("device__attribute_device_index")) for v in values], pa.int64()
            ),
            "stream": [v.get("launch__stream_id") for v in values],
            "range_path": [PATH_SEPARATOR.join(launch["ranges"]) or None for launch in launches],
            "function_id": [_add_function(*each, out) for each in zip(launches, archs, strict=True)],
            "arch": pa.array(archs, pa.string()),
        }
        pages.add_launches(ids, columns, _measured(launches), out, exact=True)
        out.add_rows(
            "rules",
            (
                _rule(out.record_id(each["id"]), rule)
                for each in launches
                for rule in each["rules"]
                if (rule.get("rule_message") or {}).get("message")
            ),
        )
        for path, text in (item for launch in launches for item in launch["files"].items()):
            out.artifact("source", path, text)


READERS = [NcuReport()]
