"""Where a reader puts the rows of one part."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warphouse._system.hashing import SHORT_ID_BITS, bytes_id, make_id
from warphouse._wording.kernel_keys import kernel
from warphouse.ingest import _instructions, _limits
from warphouse.schema._arrow import arrow_schema, build, coded

LAUNCHES = "_unordered_launches"


class Problem(NamedTuple):
    severity: str
    message: str
    line: int | None = None
    offset: int | None = None
    member: str | None = None  # The file that it is in, if the source is a folder.


@cache
def launch_schema() -> pa.Schema:
    """Launch records before they are ordered, grouped and linked to their host calls."""
    given = """native_id kernel_name start_ns duration_ns device stream process_id grid_x grid_y grid_z block_x block_y
        block_z registers shared_bytes range_path compilation_hash is_autotune function_id visible_device
        grid_size block_size"""
    fields = [arrow_schema("_launch_records").field(name) for name in given.split()]
    return pa.schema([("position", pa.int64()), ("rounding_ns", pa.float64()), *fields])


def _columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {name: [row.get(name) for row in rows] for name in set().union(*rows)}


class Output:
    """Collects rows. Each column is a sequence or an Arrow array; one value fills a column; the rest are NULL."""

    def __init__(self, run: str, source_id: int, part: int = 0) -> None:
        self._run, self._source_id, self._part = run, source_id, part
        self._tables: defaultdict[str, list[pa.Table]] = defaultdict(list)
        # Rows that come a few at a time wait here, by column, until `_close` makes one table of them.
        self._gathered: defaultdict[str, defaultdict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
        self._copy_ids: set[int] = set()
        self._document_ids: set[int] = set()
        self._problems: list[Problem] = []
        self._unlisted_problems = 0
        self._rank: int | None = None

    def add(self, table: str, /, **columns: Any) -> None:
        """Add rows to a stored table, such as `metrics`, `ranges` or `copies`."""
        rows = build(arrow_schema(table), {"run": self._run, "source_id": self._source_id, **columns})
        self._keep(table, rows, None)

    def add_rows(self, table: str, rows: Iterable[Mapping[str, Any]]) -> None:
        """Like `add`, from one mapping per row. A key that a row lacks is NULL."""
        if listed := list(rows):
            self.add(table, **_columns(listed))

    def launches(self, locate: Callable[[int], int] | None = None, /, **columns: Any) -> None:
        """Add launches. `position` is any number that rises through the file, and `kernel_name` is required.

        `locate` gives the byte offset of a row from its index, for a problem that is found in it.
        """
        self._keep(LAUNCHES, build(launch_schema(), columns), locate)

    def totals(self, kernel_name: Sequence[str], launches: Sequence[int | None], duration_ns: Any) -> None:
        """Add kernels of which the file holds only totals."""
        names = [kernel(name).name for name in kernel_name]
        self.add("_kernel_totals", kernel_name=names, launches=launches, duration_ns=duration_ns)

    def set_rank(self, rank: int) -> None:
        """Say which rank of a distributed job wrote the file."""
        self._rank = rank

    def set_clock(self, origin_ns: int | None, host_name: str | None = None) -> None:
        """Say when the file's time 0 was, in nanoseconds since 1970, and on which machine. Call it once for a file."""
        if origin_ns is not None or host_name:
            self.add("_clocks", origin_ns=[origin_ns], host_name=[host_name or None])

    def collectives(self, record_id: Sequence[int], details: Any) -> None:
        """Add the arguments of launches that are collectives, each as JSON with the PyTorch profiler's keys."""
        self.add("_collective_arguments", record_id=record_id, details=details)

    def process_ranks(self, process_id: Any, rank: Any, origin: str) -> None:
        """Give the rank of each process in a file of several. `origin` says what shows it, such as `MPI`."""
        self.add("_stated_ranks", process_id=process_id, rank=rank, origin=origin)

    def devices(self, **columns: Any) -> None:
        """Describe GPUs, with the columns of the view `devices`."""
        self.add("_devices", **columns)

    def memory_blocks(self, **columns: Any) -> None:
        """Add an allocator's blocks, with the columns of the view `memory_blocks` that do not come from a stack."""
        self.add("_memory_blocks", **columns)

    def memory_failures(self, **columns: Any) -> None:
        """Add the requests that an allocator refused, likewise for the view `memory_failures`."""
        self.add("_memory_failures", **columns)

    def memory_stacks(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """Give each `stack_id` of those its `stack`, `python_line`, `operator_name`, `is_backward` and `is_optimizer`."""
        self.add_rows("_memory_stacks", rows)

    def function(
        self,
        name: str,
        pcs: Sequence[int],
        texts: Sequence[str],
        *,
        arch: str | None = None,
        registers: int | None = None,
        mangled_name: str | None = None,
        places: Sequence[tuple[str | None, int | None, int | None]] = (),
    ) -> int | None:
        """Add a function's machine code, and return its `function_id`, or None if it has no instructions.

        `pcs` are the instructions' offsets, and `places` gives each one's file of code, line and PTX line.
        """
        if not texts:
            return None
        named, listing = kernel(name), _instructions.tidied(texts)
        function_id = make_id(named.key, _instructions.common_form(listing))
        copy_id = make_id(self._source_id, self._part, function_id, arch)
        if copy_id in self._copy_ids:
            return function_id
        self._copy_ids.add(copy_id)
        opcodes, count = _instructions.opcodes(listing), len(texts)
        self._gather_row(
            "_functions",
            function_id=function_id,
            copy_id=copy_id,
            kernel_name=named.name,
            mangled_name=mangled_name or named.mangled,
            arch=arch,
            registers=registers,
            instruction_count=count,
            spill_instructions=opcodes.count("LDL") + opcodes.count("STL"),
        )
        files, lines, ptx_lines = zip(*(places or [(None, None, None)] * count), strict=True)
        self._gather(
            "_instructions",
            function_id=[function_id] * count,
            copy_id=[copy_id] * count,
            pc=pcs,
            opcode=opcodes,
            text=listing.split("\n"),
            file=files,
            line=lines,
            ptx_line=ptx_lines,
        )
        return function_id

    def instruction_metrics(self, function_id: int, pcs: Sequence[int], counters: Mapping[str, Any]) -> None:
        """Add one profile of a function: for each counter, a value per instruction, NaN where it has none."""
        if not counters:
            return
        values = np.concatenate(list(counters.values()), dtype=np.float64)
        known = np.flatnonzero(~np.isnan(values))
        self.add(
            "_instruction_metrics",
            function_id=function_id,
            listing_id=make_id(values[known].tobytes()),
            pc=np.array(pcs)[known % len(pcs)],
            name=coded(known // len(pcs), list(counters)),
            value=pa.array(values[known]),
        )

    def artifact(
        self,
        kind: str,
        name: str | None,
        content: str,
        *,
        first_line: int | None = 1,
        compilation_hash: str | None = None,
    ) -> None:
        """Add a text, such as a kernel's code or a build's IR, to `artifacts`."""
        self._gather_row(
            "_artifacts",
            artifact_id=make_id(content),
            compilation_hash=compilation_hash,
            kind=kind,
            name=name,
            first_line=first_line,
            content=content,
        )

    def compilation(
        self,
        compilation_hash: str,
        kernel_name: str,
        *,
        position: int,
        metadata: str,
        constants: Sequence[tuple[str, str]] | None = None,
        stack: str | None = None,
        function_id: int | None = None,
        has_event: bool = True,
    ) -> None:
        """Add a build. `metadata` (its options) and `stack` are JSON. `has_event` is False if only a launch tells of it."""
        self._gather_row(
            "_compilations",
            compilation_hash=compilation_hash,
            position=position,
            has_event=has_event,
            kernel_name=kernel_name,
            constants=constants,
            metadata=metadata,
            stack=stack,
            function_id=function_id,
        )

    def document(self, content: bytes) -> int:
        """Keep JSON that many launches share, and return its id for `launch_details`."""
        document_id = bytes_id(content)
        if document_id not in self._document_ids:
            self._gather_row("_documents", document_id=document_id, content=content.decode())
            self._document_ids.add(document_id)
        return document_id

    def launch_details(self, **columns: Any) -> None:
        """Add what a Triton log knows of launches: `record_id`, the documents `stack_id`, `metadata_id` and
        `arguments_id`, the arguments' addresses as `pointers`, other `fields` as JSON, and its `log_line`."""
        self.add("_triton_launches", **columns)

    def record_id(self, position: Any) -> Any:
        """The `record_id` of the launch at a position, or of each in a numpy array of them."""
        # A plug-in's positions may be as large as times since 1970, and a double must hold the sum.
        return self._source_id + position % (1 << SHORT_ID_BITS)

    def problem(
        self,
        message: str,
        *,
        line: int | None = None,
        offset: int | None = None,
        severity: Literal["error", "warning"] = "error",
        member: str | None = None,
    ) -> None:
        """Report damage that was read past, at a line or a byte offset. A warning is only a doubt.

        In a folder, `member` names the file that the line or offset is in.
        """
        if sum(problem.severity == severity for problem in self._problems) < _limits.PROBLEMS_PER_FILE:
            self._problems.append(Problem(severity, message, line, offset, member))
        else:
            self._unlisted_problems += 1

    def _gather(self, table: str, **columns: Sequence[Any]) -> None:
        if len({len(values) for values in columns.values()}) > 1:
            raise ValueError(f"{', '.join(columns)} must be equally long")
        for name, values in columns.items():
            self._gathered[table][name].extend(values)

    def _gather_row(self, table: str, **row: Any) -> None:
        self._gather(table, **{name: [value] for name, value in row.items()})

    def _close(self) -> None:
        """The reader has finished its part."""
        for table, columns in self._gathered.items():
            self.add(table, **columns)
        self._gathered.clear()

    def _keep(self, table: str, rows: pa.Table, locate: Callable[[int], int] | None) -> None:
        if not rows.num_rows:
            return
        if "duration_ns" in rows.column_names:
            rows = self._without_impossible_durations(table, rows, locate)
        self._tables[table].append(rows)

    def _without_impossible_durations(
        self, table: str, rows: pa.Table, locate: Callable[[int], int] | None
    ) -> pa.Table:
        durations = rows["duration_ns"]
        limit = _limits.DURATION_NS * (1 if "start_ns" in rows.column_names else 1000)
        bounds = pc.min_max(durations).as_py()
        if bounds["min"] is None or (bounds["min"] >= 0 and bounds["max"] <= limit):
            return rows
        impossible = pc.fill_null(pc.or_(pc.less(durations, 0), pc.greater(durations, limit)), False)
        label = next((name for name in ("kernel_name", "name", "kind") if name in rows.column_names), None)
        found = np.flatnonzero(impossible.to_numpy()).tolist()
        for index in found[: _limits.PROBLEMS_PER_FILE]:
            what = str(rows[label][index].as_py())[:80] if label else table
            message = f"{what} lasts {durations[index].as_py():,} ns, which is impossible; kept with no duration"
            self.problem(message, offset=locate(index) if locate else None)
        self._unlisted_problems += len(found[_limits.PROBLEMS_PER_FILE :])
        cleaned = pc.if_else(impossible, None, durations)
        return rows.set_column(rows.column_names.index("duration_ns"), "duration_ns", cleaned)
