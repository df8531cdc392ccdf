"""The work on one file. These functions run in any process: this one, a local worker, or a cluster's."""

import gc
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from warphouse._pipeline.discovery import Found, printable
from warphouse._pipeline.survey import Surveyed
from warphouse._store.backend import Backend
from warphouse._store.log import DataFile, Reading
from warphouse._store.parquet import write_file
from warphouse._system.parallel import in_threads
from warphouse._system.scratch import delete_abandoned, scratch_folder
from warphouse.errors import ReadError, WarphouseError
from warphouse.ingest import Input, Output, _limits
from warphouse.ingest._launches.ordering import Ordering, Waiting, set_aside
from warphouse.ingest._launches.ranks import rank_in_path
from warphouse.ingest._output import Problem
from warphouse.ingest._reader import Reader, reader_named
from warphouse.ingest._text.decoding import decode_to, is_plain
from warphouse.ingest._tool import Tool, as_tool, declaration
from warphouse.schema._arrow import arrow_schema, concatenate

_SMALL_BYTES = 1 << 19
_CUT_SHORT = "the compressed data is cut short; what came before was kept"
_DECIMAL_MARKS = {"point": ".", "comma": ","}


class Job(NamedTuple):
    surveyed: Surveyed
    reading: Reading
    backend: Backend
    strict: bool
    part_bytes: int
    known_as: str | None = None  # If it is read again, the path below its PATH that it was first found at.

    @property
    def reader(self) -> Reader:
        if reader := reader_named(self.reading.format):
            return reader
        raise ReadError(f"this process has no reader of {self.reading.format}. Install it on every worker")

    @property
    def tool(self) -> Tool:
        return as_tool(self.reader.tool)

    @property
    def decimal_mark(self) -> str | None:
        return _DECIMAL_MARKS[self.reading.decimal] if self.reading.decimal else None

    def output(self, part: int = 0) -> Output:
        return Output(self.surveyed.candidate.run, self.surveyed.source_id, part)


@dataclass
class Rows:
    """Rows of one source: in files of their own if many, else in memory, to share a file with other sources."""

    files: list[DataFile] = field(default_factory=list)
    small: defaultdict[str, list[pa.Table]] = field(default_factory=lambda: defaultdict(list))
    launches: int = 0
    problems: int = 0
    damaged: bool = False
    reading: Reading | None = None

    def take(self, out: Output, backend: Backend, small_bytes: int = _SMALL_BYTES) -> None:
        while out._tables:
            table, pieces = out._tables.popitem()
            rows = concatenate(pieces, arrow_schema(table))
            if rows.nbytes > small_bytes:
                self.files.append(write_file(backend, table, rows))
            else:
                self.small[table].append(rows)

    def extend(self, other: "Rows") -> None:
        self.files += other.files
        for table, pieces in other.small.items():
            self.small[table] += pieces


class Plan(NamedTuple):
    file: Input
    parts: Sequence[Any]
    problems: list[Problem]  # Those of decompression.


class PartResult(NamedTuple):
    rows: Rows
    waiting: Waiting
    problems: list[Problem]
    unlisted_problems: int
    rank: int | None


@contextmanager
def _as_refusal(job: Job, file: Input | None = None) -> Iterator[None]:
    """Whatever a file does to its reader costs only that file."""
    collecting = gc.isenabled()
    gc.disable()  # Decoding makes millions of objects and no cycles.
    try:
        yield
    except ReadError as error:
        if file and not file.files and error.offset is not None and error.line is None:
            raise ReadError(error.message, file.line_numbers([error.offset])[error.offset]) from None
        raise
    except RecursionError:
        raise _limits.too_deep() from None
    except OSError as error:
        raise ReadError(f"{error}. Check the file, and the space in the temporary folder (TMPDIR)") from error
    except WarphouseError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error)[:300]}"
        raise ReadError(
            f"it begins like {job.reading.format} but does not read as it ({cause}). Export it again"
        ) from error
    finally:
        if collecting:
            gc.enable()


def _plain(job: Job, found: Found, scratch: Path) -> tuple[Input, bool]:
    """A file on local disk, decompressed and in UTF-8, and whether its compressed stream was whole."""
    path, size, whole = found.local(scratch), found.size, True
    if not is_plain(path):
        whole = decode_to(path, size, scratch / "decoded")
        path, size = scratch / "decoded", (scratch / "decoded").stat().st_size
    return Input(path, size, scratch, job.decimal_mark, job.part_bytes), whole


def _plain_folder(job: Job, found: Found, scratch: Path) -> tuple[Input, list[Problem]]:
    """A folder of links to the plain form of each file, so that it is the same from S3 as from a disk."""
    folder, files, problems = scratch / "folder", {}, []
    folder.mkdir()
    for index, member in enumerate(found.members):
        own_scratch = scratch / f"member{index}"
        own_scratch.mkdir()
        try:
            file, whole = _plain(job, member, own_scratch)
        except ReadError as error:
            raise ReadError(f"{printable(member.name)}: {error}") from None
        (folder / member.name).symlink_to(file.path.absolute())
        files[member.name] = replace(file, path=folder / member.name)
        if not whole:
            problems.append(Problem("error", _CUT_SHORT, member=member.name))
    size = sum(file.size for file in files.values())
    return Input(folder, size, scratch, job.decimal_mark, job.part_bytes, files), problems


def _plan(job: Job, scratch: Path, threads: int) -> Plan:
    found = job.surveyed.candidate.file
    with _as_refusal(job):
        if found.members:
            file, problems = _plain_folder(job, found, scratch)
        else:
            file, whole = _plain(job, found, scratch)
            problems = [] if whole else [Problem("error", _CUT_SHORT)]
    with _as_refusal(job, file):
        return Plan(file, job.reader.split(replace(file, _threads=threads)), problems)


def _small_bytes(file: Input) -> int:
    """The parts of a file share one allowance, so that memory does not grow with it."""
    return _SMALL_BYTES // max(file.size // (8 * _limits.PART_BYTES), 1)


def _stored(job: Job, file: Input, out: Output) -> Rows:
    rows = Rows()
    rows.take(out, job.backend, _small_bytes(file))
    return rows


def read_part(job: Job, file: Input, part: Any, index: int) -> PartResult:
    out = job.output(index)
    with _as_refusal(job, file):
        job.reader.read(file, part, out)
        out._close()
        waiting = set_aside(out, file.scratch / f"part{index}")
        rows = _stored(job, file, out)
    return PartResult(rows, waiting, out._problems, out._unlisted_problems, out._rank)


def _with_lines(source: Input, problems: Sequence[Problem]) -> list[Problem]:
    """Each offset becomes a line, and a problem in a folder names its file."""
    files: Mapping[Any, Input] = source.files or {None: source}
    lines = {
        member: files[member].line_numbers(p.offset for p in problems if p.member == member and p.offset is not None)
        for member in {problem.member for problem in problems} & files.keys()
    }
    placed = []
    for problem in problems:
        if problem.offset is not None and problem.member in lines:
            problem = problem._replace(line=lines[problem.member][problem.offset])
        if problem.member:
            problem = problem._replace(message=f"{problem.member}: {problem.message}")
        placed.append(problem)
    return placed


def _problems(plan: Plan, results: Sequence[PartResult]) -> list[Problem]:
    reported = [problem for result in results for problem in result.problems]
    errors = [problem for problem in reported if problem.severity == "error"]
    # Several parts may give the same warning about the file as a whole.
    warnings = dict.fromkeys(problem for problem in reported if problem.severity != "error")
    found = [*plan.problems, *errors, *warnings]
    listed = _with_lines(plan.file, found[: _limits.PROBLEMS_PER_FILE])
    if unlisted := len(found) - len(listed) + sum(result.unlisted_problems for result in results):
        listed.append(Problem(listed[-1].severity, f"{unlisted:,} more problems are not listed"))
    return listed


def finish(job: Job, plan: Plan, results: Sequence[PartResult], threads: int = 1) -> Rows:
    """Order and link the launches of all parts, and describe the source."""
    out, rows, (found, _, tags, _) = job.output(), Rows(), job.surveyed.candidate
    with _as_refusal(job, plan.file):
        ordering = Ordering([result.waiting for result in results], job.tool.name, job.output, threads)
        problems = _problems(plan, results)
        if all(problem.severity != "error" for problem in problems):  # Damage would explain what is missing.
            problems += ordering.problems()
        if found.has_changed(job.surveyed.content_hash):
            raise ReadError("it changed while it was being read. Ingest it again once it is complete")
        damage = next((problem for problem in problems if problem.severity == "error"), None)
        if job.strict and damage:
            raise ReadError(f"{damage.message.partition(';')[0]}. Without --strict, the rest is loaded", damage.line)
        for result in results:
            rows.extend(result.rows)
        for stored in in_threads(partial(_stored, job, plan.file), ordering.windows(), threads):
            rows.extend(stored)
        ranks = [result.rank for result in results if result.rank is not None]
        described: dict[str, Any] = ordering.described() | {
            "path": printable(found.path),
            "format": job.reader.format,
            "tool": job.tool.name,
            "declaration": declaration(job.tool),
            "reader_version": job.reading.version,
            "reader_options": [("decimal", job.reading.decimal)] if job.reading.decimal else [],
            "tags": sorted(tags.items()),
            "rank": ranks[0] if ranks else rank_in_path(job.known_as or found.relative),
            "size_bytes": found.size,
            "content_hash": job.surveyed.content_hash,
            "modified_at": datetime.fromtimestamp(found.modified, UTC).replace(tzinfo=None),
        }
        out.add_rows("_sources", [described])
        listed = ({"line": p.line, "severity": p.severity, "message": printable(p.message)} for p in problems)
        out.add_rows("problems", (row | {"path": described["path"]} for row in listed))
        rows.take(out, job.backend)
    rows.launches, rows.problems = described["launch_count"], len(problems)
    rows.damaged, rows.reading = damage is not None, job.reading
    return rows


def load(job: Job, shared_scratch: Path | None, threads: int = 1) -> Rows | Plan:
    """Read a whole file. Where workers share a scratch folder, a large one comes back as a plan for them all."""
    with _as_refusal(job):
        if not shared_scratch:
            delete_abandoned()  # On a cluster's worker, nothing else would.
        scratch, plan = Path(tempfile.mkdtemp(dir=shared_scratch or scratch_folder())), None
    try:
        planned = _plan(job, scratch, threads)
        if shared_scratch and len(planned.parts) > 1 and planned.file.size > job.part_bytes:
            plan = planned
            return plan
        return finish(job, planned, [read_part(job, planned.file, part, i) for i, part in enumerate(planned.parts)])
    finally:
        if plan is None:
            shutil.rmtree(scratch, ignore_errors=True)
