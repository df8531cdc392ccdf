"""What every Nsight Compute page comes down to: launches, and cells that each hold one metric of one launch."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from warphouse._intervals.arrays import Integers, distinct_rows, factorize, first_rows, map_distinct, nullable, rounded
from warphouse._wording.kernel_keys import without_range
from warphouse.ingest import Output
from warphouse.ingest._launches.range_paths import PATH_SEPARATOR
from warphouse.ingest._text.numbers import NumberReader, whole_number, whole_numbers
from warphouse.ingest._text.units import base_unit, scale
from warphouse.schema._arrow import coded

DURATION = "gpu__time_duration.sum"
_PUSHED_RANGE = re.compile(r'"[^":]*:(.*?)(?::[^:"]*){6}"')
_LABEL_AND_NAME = re.compile(r".*\(([\w.:]*_[\w.:]+)\)")  # As --print-metric-name label-name prints them.
_SOURCE_COUNTER = re.compile(r"(?!stall_)[a-z]\w*_[\w.]+")  # Such as inst_executed. stall_wait is a label.
_ERROR_BANNER = re.compile(rb"==ERROR== ([^\r\n]*)")


@cache
def _labels() -> dict[str, str]:
    lines = (Path(__file__).parent / "labels.tsv").read_text(encoding="utf-8").splitlines()
    return {label.lower(): name for label, name in (line.split("\t") for line in lines)}


def metric_name(label: str, unit: str, section: str = "", item: str = "") -> str:
    """The name that the raw page has for a label of the details page.

    A page names no version of Nsight Compute, so labels.tsv leaves out the labels whose metric depends on it.
    """
    if named := _LABEL_AND_NAME.fullmatch(label):
        return named[1]
    is_name = "__" in label or _SOURCE_COUNTER.fullmatch(label)
    if is_name or not (section or " " in label or label.lower() in _labels()):
        return label
    spellings = (f"{section}: {label}", f"{label} [{base_unit(unit)[0]}]", label)
    known = next(filter(None, (_labels().get(spelling.lower()) for spelling in spellings)), None)
    # Tables in a section's body reuse the labels of its header for other metrics.
    return known if known and not item else ": ".join(filter(None, (section, item, label)))


def restore_case(name: str) -> str:
    """A metric's name from a header whose letter case was changed."""
    name = re.sub(r"^([\w]+)\.triage(\w+)\.", lambda m: f"{m[1].upper()}.Triage{m[2].title()}.", name.lower())
    return re.sub(r"(?<=__dev\d)id$", "Id", name.replace("_tempmetric", "_tempMetric"))


def dimensions(cell: str) -> list[int | None]:
    parts = re.split(r"\s*[,;]\s+|\s*[,;]\s*(?!\d{3}\b.*[,;]\s)", cell.strip("() "))
    sizes = [whole_number(part) for part in parts]
    return sizes if len(sizes) == 3 else [None] * 3


def pushed_ranges(cell: str) -> str | None:
    return PATH_SEPARATOR.join(_PUSHED_RANGE.findall(cell)) or None


def report_error_banners(data: bytes, base: int, out: Output) -> None:
    for banner in _ERROR_BANNER.finditer(data):
        message = f"Nsight Compute reported: {banner[1].decode(errors='replace')[:200]}"
        out.problem(message, offset=base + banner.start(), severity="warning")


@dataclass
class Cells:
    """Metric cells in any order. `launch` and `metric` are indices, into the launches and into `metrics`."""

    launch: NDArray[Any]
    metric: NDArray[Any]
    metrics: Sequence[tuple[str, str]]  # Name, and unit as printed.
    printed: Any  # One array, or a list of columns that stand end to end.
    locate: Callable[[int], int]  # A launch's byte offset.


@dataclass
class Measured:
    launch: NDArray[Any]
    metric: NDArray[Any]
    metrics: Sequence[tuple[str, str]]
    values: NDArray[np.float64]  # In base units.
    texts: pa.Array | None = None

    @cached_property
    def _is_sorted(self) -> bool:
        return bool((self.metric[:-1] <= self.metric[1:]).all())

    def rows_of(self, *codes: int) -> NDArray[Any]:
        """The cells of these metrics."""
        wanted = np.array(codes, self.metric.dtype)
        if codes and self._is_sorted:  # As a raw page's cells are.
            firsts, afters = (np.searchsorted(self.metric, wanted, side) for side in ("left", "right"))
            return np.concatenate(list(map(np.arange, firsts, afters)))
        is_wanted = np.zeros(len(self.metrics), bool)
        is_wanted[wanted] = True
        return np.flatnonzero(is_wanted.take(self.metric))

    def of(self, count: int, *names: str) -> NDArray[np.float64]:
        """Per launch, the value of the first of these metrics that it has."""
        found = np.full(count, np.nan)
        for name in reversed(names):
            for code in (code for code, metric in enumerate(self.metrics) if metric[0] == name):
                rows = self.rows_of(code)
                rows = rows[~np.isnan(self.values[rows])]
                found[self.launch[rows]] = self.values[rows]
        return found


def measure(cells: Cells, numbers: NumberReader, out: Output) -> Measured:
    printed = (numbers.read_columns if isinstance(cells.printed, list) else numbers.read)(
        cells.printed, lambda row: cells.metrics[cells.metric[row]], lambda row: cells.locate(cells.launch[row])
    )
    values = printed.values
    measured = Measured(cells.launch, cells.metric, cells.metrics, values, printed.texts)
    factors = np.array([base_unit(unit)[1] for _, unit in cells.metrics])
    scaled = measured.rows_of(*np.flatnonzero(factors != 1))
    values[scaled] = scale(values[scaled], factors[cells.metric[scaled]])
    if printed.texts is not None:
        worded = pc.indices_nonzero(printed.texts.is_valid()).to_numpy()
        measures = np.array(
            [bool(unit) and not name.startswith(("launch__", "numa__")) for name, unit in cells.metrics]
        )
        for row in worded[measures[cells.metric[worded]]][:100].tolist():
            message = f"{cells.metrics[cells.metric[row]][0]} is {printed.texts[row].as_py()[:40]!r}, not a number; kept as text"
            out.problem(message, offset=cells.locate(cells.launch[row]), severity="warning")
    for code, (name, unit) in enumerate(cells.metrics):
        if name == DURATION and base_unit(unit)[0] != "ns" and len(rows := np.flatnonzero(cells.metric == code)):
            if not np.isnan(values[rows]).all():
                message = (
                    f"the duration's unit is {unit!r}, which is no time; durations are NULL. Export the file again"
                )
                out.problem(message, offset=cells.locate(cells.launch[rows[0]]))
            values[rows] = np.nan
    return measured


def without_repeats(cells: Cells) -> Cells:
    """Sections repeat each other's metrics. Keep the first of each launch's."""
    name_codes, names = factorize([name for name, _ in cells.metrics])
    pairs = cells.launch.astype(np.int64) * len(names) + name_codes[cells.metric]
    _, keep = distinct_rows(pairs)
    if len(keep) == len(pairs):
        return cells
    return Cells(cells.launch[keep], cells.metric[keep], cells.metrics, cells.printed.take(keep), cells.locate)


def identity_columns(printed: dict[str, Any]) -> dict[str, Any]:
    """Launch columns from the cells that name a launch, by their lower-case headers."""

    def column(*keys: str) -> Any:
        return next((printed[key] for key in keys if key in printed), None)

    def number(cells: Any) -> Any:
        return None if cells is None else whole_numbers(cells)

    columns = {
        "native_id": number(column("id")),
        "kernel_name": column("kernel name", "demangled name", "mangled name", "function name"),
        "process_id": number(column("process id")),
        "device": number(column("device")),
        "stream": number(column("stream")),
    }
    if "kernel name" not in printed and "demangled name" in printed and "function name" in printed:
        columns["kernel_name"] = _whole_names(printed["demangled name"], printed["function name"])
    if (process := column("process")) is not None:
        columns["process_id"] = map_distinct(process, lambda cell: whole_number(cell.partition("]")[0][1:]), pa.int64())
    for prefix in ("grid", "block"):
        if (cells := column(f"{prefix} size")) is not None:
            codes, distinct = factorize(cells)
            for axis, sizes in zip(
                "xyz", zip(*(dimensions(cell or "") for cell in distinct), strict=True), strict=True
            ):
                columns[f"{prefix}_{axis}"] = pa.array(sizes, pa.int64()).take(codes)
    if stack := next((key for key in printed if "push/pop_range" in key.replace(" ", "_")), None):
        columns["range_path"] = map_distinct(printed[stack], pushed_ranges)
    if (capability := column("cc")) is not None:
        columns["arch"] = map_distinct(capability, _architecture)
    return {name: cells for name, cells in columns.items() if cells is not None}


def _whole_names(demangled: pa.Array, functions: pa.Array) -> pa.Array:
    """The GUI's Summary page cuts a demangled name short with dots."""
    demangled, functions = demangled.cast(pa.string()), functions.cast(pa.string())
    return pc.if_else(pc.match_substring_regex(demangled, r"(\.\.|…)$"), functions, demangled)


def _architecture(capability: str) -> str | None:
    found = re.fullmatch(r"(\d+)(?:[.,](\d)0*)?", capability.strip())
    return f"sm_{found[1]}{found[2] or 0}" if found else None


def _add_devices(columns: dict[str, Any], arch: Any, measured: Measured, count: int, out: Output) -> None:
    codes, devices = factorize(columns.get("device", pa.nulls(count, pa.int64())))
    first = first_rows(codes, len(devices))

    def attribute(*names: str) -> NDArray[np.float64]:
        return measured.of(count, *names)[first]

    names: list[str | None] = [None] * len(devices)
    for code, (metric, _) in enumerate(measured.metrics):
        if metric == "device__attribute_display_name" and measured.texts is not None:
            rows = measured.rows_of(code)[::-1]
            rows = rows[distinct_rows(codes[measured.launch[rows]].astype(np.int64))[1]]  # The last of each device.
            named = dict(zip(codes[measured.launch[rows]].tolist(), measured.texts.take(rows).to_pylist(), strict=True))
            names = [named.get(index) for index in range(len(devices))]
    bus_bytes = attribute("device__attribute_global_memory_bus_width") / 8
    out.devices(
        device=devices,
        name=names,
        arch=None if arch is None else arch.take(first).to_pylist(),
        sm_count=rounded(attribute("device__attribute_multiprocessor_count", "launch__sm_count")),
        memory_bytes=rounded(attribute("device__attribute_total_memory")),
        bandwidth_bytes_per_s=pa.array(
            2e3 * attribute("device__attribute_memory_clock_rate") * bus_bytes, from_pandas=True
        ),
        clock_hz=pa.array(1e3 * attribute("device__attribute_clock_rate"), from_pandas=True),
    )


def _doubt_renamed(columns: dict[str, Any], out: Output) -> None:
    """Warn if every launch inside an NVTX range bears that range's name in place of a kernel's."""
    if "range_path" not in columns:
        return
    name_codes, names = factorize(columns["kernel_name"])
    path_codes, paths = factorize(columns["range_path"])
    pairs = set(zip(name_codes.tolist(), path_codes.tolist(), strict=True))
    inside = [(names[name], paths[path]) for name, path in pairs if paths[path]]
    if inside and all(name == path.rpartition(PATH_SEPARATOR)[2] for name, path in inside):
        out.problem(
            "its kernels have the names of their NVTX ranges. If --print-nvtx-rename replaced their own, they match "
            "no other tool's: export the report again without that option",
            severity="warning",
        )


def add_launches(
    positions: Integers, columns: dict[str, Any], measured: Measured, out: Output, exact: bool = False
) -> None:
    """Add launches with their metrics and devices. Unless `exact`, the values were printed, and so rounded."""
    count, columns = len(positions), dict(columns)
    if not exact and "kernel_name" in columns:
        _doubt_renamed(columns, out)
        columns["kernel_name"] = map_distinct(columns["kernel_name"], without_range)
    _add_devices(columns, columns.pop("arch", None), measured, count, out)
    durations = measured.of(count, DURATION)
    for prefix in ("grid", "block"):
        for axis in "xyz":
            if f"{prefix}_{axis}" not in columns or columns[f"{prefix}_{axis}"].null_count == count:
                columns[f"{prefix}_{axis}"] = rounded(measured.of(count, f"launch__{prefix}_dim_{axis}"))
    shared = [measured.of(count, f"launch__shared_mem_per_block_{kind}") for kind in ("static", "dynamic")]
    coarsest = max((base_unit(unit)[1] for name, unit in measured.metrics if name == DURATION), default=1)
    out.launches(
        position=positions,
        duration_ns=rounded(durations),
        rounding_ns=None if exact else np.nan_to_num(np.maximum(durations * 0.005, coarsest * 0.005)),
        registers=rounded(measured.of(count, "launch__registers_per_thread")),
        shared_bytes=rounded(shared[0] + shared[1]),
        **columns,
    )
    out.add(
        "metrics",
        record_id=pc.take(out.record_id(positions), measured.launch, boundscheck=False),
        name=coded(measured.metric, [name for name, _ in measured.metrics]),
        value=nullable(measured.values, ~np.isnan(measured.values)),
        unit=coded(measured.metric, [base_unit(unit)[0] for _, unit in measured.metrics]),
        text=measured.texts,
    )
