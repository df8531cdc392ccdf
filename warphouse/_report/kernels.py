"""The rows and panels of a report's tables of kernels, and of their changes."""

from __future__ import annotations

from collections import Counter, defaultdict
from html import escape
from typing import TYPE_CHECKING, Any

from warphouse._compare.results import per_step
from warphouse._report import drawing
from warphouse._report.drawing import Rows
from warphouse._report.sections import Section
from warphouse._sql.results import dicts

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_FACTS = ("steady_kernels", "top_kernels", "overview", "bottlenecks", "occupancy", "memory_access", "tensor_cores")
_MOST_CHANGES = 100
# What the full names of each table may add to the page.
_KERNEL_NAME_BYTES, _CHANGE_NAME_BYTES = 1_800_000, 600_000
_SUMMED = """SELECT
    (SELECT count(DISTINCT rank) FROM sources WHERE run = $run AND tool = $tool) AS ranks,
    (SELECT count(DISTINCT device) FROM _timeline WHERE run = $run) AS gpus"""


def _by_kernel(section: Section) -> defaultdict[str, Rows]:
    found = defaultdict(list)
    for row in section.rows:
        found[row["kernel_name"]].append(row)
    return found


def _with_full_names(rows: Rows, room: int) -> Rows:
    """A name is whole, or else left out: `full_name` is None for one that no longer fits the room."""
    named = []
    for row in rows:
        size = len(escape(row["kernel_name"]).encode())
        fits = size <= room
        if fits:
            room -= size
        named.append(row | {"full_name": row["kernel_name"] if fits else None})
    return named


def _by_time(callers: Rows, key: str) -> list[str]:
    """The callers' operators or modules, longest first."""
    times = Counter[str]()
    for caller in callers:
        if caller[key]:
            times[caller[key]] += caller["total_ns"] or 0
    return [name for name, _ in times.most_common()]


def _called_by(callers: Rows) -> dict[str, Any]:
    """The modules are those of the longest operator first, so that the first of each list belong together."""
    operators = _by_time(callers, "operator_name")
    of_the_longest = [caller for caller in callers if caller["operator_name"] in operators[:1]]
    modules = dict.fromkeys(_by_time(of_the_longest, "module") + _by_time(callers, "module"))
    return {"callers": callers if operators or modules else [], "operators": operators, "modules": list(modules)}


def _changes(compared: Rows) -> Rows:
    """The largest changes either way, largest first."""
    rows = [per_step(row) for row in compared]
    rows.sort(key=lambda row: -abs(row["delta_ns"] or 0))
    return _with_full_names(rows[:_MOST_CHANGES], _CHANGE_NAME_BYTES)


def kernel_context(connection: DuckDBPyConnection, run: str, sections: dict[str, Section]) -> dict[str, Any]:
    """What the templates of kernels and of their comparison need, beside `kernel_rows`."""
    tool = next((row["tool"] for row in sections["top_kernels"].rows), None)
    return {
        "summed": dicts(connection, _SUMMED, {"run": run, "tool": tool})[0],
        "changes": _changes(sections["compare"].rows) if "compare" in sections else [],
    }


def kernel_rows(sections: dict[str, Section], detailed: int) -> Rows:
    """The longest kernels. The first `detailed` of them have their charts and code."""
    facts = [_by_kernel(sections[name]) for name in _FACTS]
    callers, stalls, opcodes, code, arguments = (
        _by_kernel(sections[name])
        for name in ("kernel_callers", "stall_reasons", "opcode_mix", "kernel_code", "argument_shapes")
    )
    longest = (sections["top_kernels"].rows or sections["overview"].rows)[: 10 * detailed + 10]
    listed = []
    for place, top in enumerate(longest):
        name = top["kernel_name"]
        kernel = _called_by(callers[name])
        for each in reversed(facts):  # Where two queries have a column, the earlier one's stands.
            kernel |= each[name][0] if each[name] else {}
        if place < detailed:
            kernel |= {
                "code": code[name],
                "arguments": arguments[name],
                "stalls": stalls[name] and drawing.bars_spec(*drawing.stall_shares(stalls[name])),
                "opcodes": opcodes[name] and drawing.bars_spec(*drawing.opcode_shares(opcodes[name])),
                "stall_count": len(stalls[name]),
                "opcode_count": sum(row["function_id"] == opcodes[name][0]["function_id"] for row in opcodes[name]),
            }
        else:
            kernel["abridged"] = any(each[name] for each in (stalls, opcodes, code, arguments))
        listed.append(kernel)
    return _with_full_names(listed, _KERNEL_NAME_BYTES)
