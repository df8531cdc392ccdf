"""Nsight Compute's default output: the details, raw and summary pages as aligned text."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from warphouse.ingest import Input, Output, Reader, Span
from warphouse.ingest._launches.range_paths import PATH_SEPARATOR
from warphouse.ingest._ncu import TOOL, VERSION, pages
from warphouse.ingest._ncu.summaries import Summarised, add_summaries
from warphouse.ingest._text.decoding import as_text
from warphouse.ingest._text.numbers import NumberReader, whole_number
from warphouse.ingest._text.tables import lines_with_offsets

_SIZES = r"\([\d, .]+\)"
_TITLE = re.compile(
    rf" *(?P<name>\S.*?)(?: (?P<grid>{_SIZES})x(?P<block>{_SIZES})|, \d{{4}}-\w+-\d\d [\d:]+|, Block Size \d+, Grid Size \d+)"
    r"(?=, (?:Context|Device) \d)(?:, Context \d+, Stream (?P<stream>\d+))?(?:, Device (?P<device>\d+))?"
    r"(?:, CC (?P<cc>[\d.]+))?(?:, (?:Invocations )?(?P<invocations>[\d,.]+)(?: invocations?)?)?\s*$"
)
_TITLE_END = re.compile(rb", (?:Context \d+, Stream \d+|CC [\d.]+, Invocations \d|Device \d+, \d+ invocation)")
_NEXT_LAUNCH = re.compile(rb"\n(?=[^\n]*" + _TITLE_END.pattern + rb")")
_PROCESS = re.compile(rb"(?m)^ *\[(\d+)\] \S.*@")
_DASHES = re.compile(r"\s*-{3,}(?: +-{3,}){2,}\s*")
_TABLE = re.compile(rb"\n *-{3,} +-{3,} +-{3,}")
_RULE = re.compile(r"\s+(OPT|INF|WRN|ERR)   (?:Est(?:\.|imated) (Local )?Speedup: ([\d.,]+)%)?(.*)")
_WIDE_COLUMN = 80  # Labels are wrapped only in a column at least this wide.
_PUSHED = re.compile(r"\s+<\d+,(.*)>\s*")


class _Part(NamedTuple):
    span: Span
    first_id: int
    process: str


@dataclass
class _Launch:
    title: dict[str, str]
    offset: int
    ranges: list[str] = field(default_factory=list)
    metrics: list[tuple[str, str, list[str]]] = field(default_factory=list)  # Name, unit, and one value or three.
    rules: list[dict[str, Any]] = field(default_factory=list)
    section: str = ""
    item: str = ""  # The name of a table in the section's body.
    label: str = ""  # Of the last metric, with its padding.
    columns: list[tuple[int, int]] = field(default_factory=list)
    is_metric_table: bool = True
    in_rule: bool = False

    def read(self, line: str) -> bool:
        """Returns False for a metric's row that stops before its value does."""
        text = line.strip()
        if not text:
            self.columns, self.in_rule, self.is_metric_table = [], False, True
            self.item = ""
        elif _DASHES.fullmatch(line):
            self.columns, self.in_rule = [dashes.span() for dashes in re.finditer("-+", line)], False
        elif text.startswith("Section: "):
            self.section, self.columns, self.in_rule, self.is_metric_table = text[9:], [], False, True
            self.item = ""
        elif text.startswith("Table Name :"):
            # It holds metrics only if its header says so.
            self.item, self.in_rule, self.is_metric_table = text.partition(":")[2].strip(), False, False
        elif rule := _RULE.match(line):
            speedup = rule[3] and {
                "speedup_pct": float(rule[3].replace(",", ".")),
                "speedup_kind": "local" if rule[2] else "global",
            }
            self.rules.append({"section": self.section, "kind": rule[1], "message": rule[4].strip(), **(speedup or {})})
            self.columns, self.in_rule = [], True
        elif self.in_rule:
            self.rules[-1]["message"] = f"{self.rules[-1]['message']} {text}".strip()
        elif text.startswith("Metric Name"):
            self.is_metric_table = "Metric Unit" in text
        elif self.columns and self.is_metric_table:
            return self._read_row(line)
        elif pushed := _PUSHED.fullmatch(line):
            self.ranges.append(pushed[1])
        return True

    def _read_row(self, line: str) -> bool:
        (first, name_end), (_, unit_end), *values = self.columns
        if line[:first].strip() or line[name_end : name_end + 1].strip() or line[unit_end : unit_end + 1].strip():
            return True  # The program's own output.
        if not line.endswith("\n") and len(line) < values[-1][1]:
            return False
        label, unit = line[first:name_end], line[name_end:unit_end].strip()
        cells = [line[start:end].strip() for start, end in values[:-1]] + [line[values[-1][0] :].strip()]
        if not label.strip():
            return True
        if self._label_goes_on(unit, cells):
            label = self.label + label
            _, unit, cells = self.metrics.pop()
        self.label = label
        self.metrics.append((pages.metric_name(label.strip(), unit, self.section, self.item), unit, cells))
        return True

    def _label_goes_on(self, unit: str, cells: list[str]) -> bool:
        """Whether a row with this unit and these cells holds the rest of the label above, which filled its column."""
        if unit or len(self.label) < _WIDE_COLUMN or self.label.endswith("  "):
            return False
        return not any(cells) or self.label.count("(") > self.label.count(")")


def _read_launches(data: bytes, part: _Part, out: Output) -> list[_Launch]:
    launches: list[_Launch] = []
    process = part.process
    for offset, raw in lines_with_offsets(data, part.span.start):
        if started := _PROCESS.match(raw):
            process = started[1].decode()
        elif _TITLE_END.search(raw):
            if (title := _TITLE.match(as_text(raw))) and raw.endswith(b"\n"):
                launches.append(_Launch(title.groupdict("") | {"process": process}, offset))
            else:
                out.problem("a launch's title cannot be read, so the launch was skipped", offset=offset)
                launches.append(_Launch({}, offset))
        elif launches and not launches[-1].read(as_text(raw)):
            out.problem("the last row is cut short; skipped", offset=offset)
    return launches


def _add_launches(launches: dict[int, _Launch], numbers: NumberReader, out: Output) -> None:
    listed = list(launches.values())
    keys = {"name": "kernel name", "grid": "grid size", "block": "block size", "process": "process id"}
    printed = {keys.get(key, key): pa.array([each.title[key] for each in listed]) for key in listed[0].title}
    columns, ids = pages.identity_columns(printed), np.array(list(launches))
    columns |= {"native_id": ids, "range_path": [PATH_SEPARATOR.join(each.ranges) or None for each in listed]}
    codes: dict[tuple[str, str], int] = {}
    cells = [
        (i, codes.setdefault(row[:2], len(codes)), row[2][0]) for i, each in enumerate(listed) for row in each.metrics
    ]
    launch, metric = (np.array([cell[part] for cell in cells], np.int32) for part in (0, 1))
    read = pages.Cells(
        launch, metric, list(codes), pa.array([cell[2] for cell in cells], pa.string()), lambda i: listed[i].offset
    )
    pages.add_launches(ids, columns, pages.measure(pages.without_repeats(read), numbers, out), out)
    out.add_rows(
        "rules", (rule | {"record_id": out.record_id(key)} for key, each in launches.items() for rule in each.rules)
    )


class NcuText(Reader):
    format = "ncu-text"
    tool = TOOL
    version = VERSION
    uses_decimal = True

    def recognises(self, head: bytes) -> bool:
        title = _TITLE_END.search(head)
        return bool(title and _TABLE.search(head, title.end()))

    def split(self, file: Input) -> list[_Part]:
        """The page prints no ID, so each part must know how many launches came before it."""
        parts, count, process = [], 0, ""
        for span in file.spans(_NEXT_LAUNCH):
            parts.append(_Part(span, count, process))
            data = file.read(span)
            count += len(_TITLE_END.findall(data))
            process = (_PROCESS.findall(data) or [process.encode()])[-1].decode()
        return parts

    def read(self, file: Input, part: _Part, out: Output) -> None:
        data, numbers = file.read(part.span), NumberReader(file.decimal_mark, out=out)
        pages.report_error_banners(data, part.span.start, out)
        read = {key: each for key, each in enumerate(_read_launches(data, part, out), part.first_id) if each.title}
        if launches := {key: each for key, each in read.items() if not each.title["invocations"]}:
            _add_launches(launches, numbers, out)
        summaries = [
            Summarised(
                key,
                each.title["name"],
                f"{each.title['grid']}x{each.title['block']}",
                count,
                name,
                unit,
                cells,
                each.offset,
            )
            for key, each in read.items()
            if (count := whole_number(each.title["invocations"]))
            for name, unit, cells in each.metrics
            if len(cells) == 3
        ]
        add_summaries(summaries, numbers, out)


READERS = [NcuText()]
