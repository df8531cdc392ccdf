"""What `ingest` prints: progress on long work, then what was loaded, skipped and matched."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from warphouse import IngestSummary, Warehouse
from warphouse._cli.app import counted
from warphouse._wording.readable import readable
from warphouse._wording.terminal import say

_QUIET_SECONDS = 1.5
_LOG_SECONDS = 10
_LISTED = 10
_ROLES = ("counters", "builds")
_COPIES = """
SELECT c.run, own.path, other.path AS original
FROM _captures AS c
JOIN _sources AS own ON own.source_id = c.source_id
JOIN _sources AS other ON other.source_id = c.capture_id
WHERE c.is_copy"""
_SNAPSHOTS = """
SELECT run, max(e.allocated_bytes) AS peak_bytes, bool_or(n.events > 0) AS has_history,
    run IN (SELECT f.run FROM _memory_failures AS f) AS has_failure
FROM memory_snapshots AS n
JOIN memory_events AS e USING (run, source_id, device)
GROUP BY run"""


@contextmanager
def progress_display() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and an occasional line in a log. Short work shows neither."""
    due, bar = time.monotonic() + _QUIET_SECONDS, list[Any]()

    def show(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() < due:
            return
        if not sys.stderr.isatty():
            say(f"Read {done / 1e6:,.0f} of {total / 1e6:,.0f} MB")
            due = time.monotonic() + _LOG_SECONDS
            return
        if not bar:
            from rich.console import Console
            from rich.progress import DownloadColumn, Progress

            bar.append(
                Progress(
                    *Progress.get_default_columns(), DownloadColumn(), console=Console(stderr=True), transient=True
                )
            )
            bar[0].start()
            bar[0].add_task("Reading", total=total)
        bar[0].update(0, completed=done)

    try:
        yield show
    finally:
        for each in bar:
            each.stop()


def _memory_parts(snapshots: dict[str, Any]) -> list[str]:
    size = readable("peak_bytes", snapshots["peak_bytes"])
    if not snapshots["has_history"]:
        return [f"{size} of GPU memory in use, with no history"]
    failure = ["a request that failed (warphouse query out_of_memory)"] if snapshots["has_failure"] else []
    return [f"a peak of {size} of GPU memory", *failure]


def _report_stored(warehouse: Warehouse, summary: IngestSummary) -> None:
    from warphouse._sql.results import dicts
    from warphouse._store.engine import closing_unawaited
    from warphouse.queries._recordings import conflict
    from warphouse.schema._statements import literal

    loaded = summary.with_status("loaded")
    runs = sorted({file.run for file in loaded})
    chosen = f"run IN ({', '.join(map(literal, runs))})"
    with closing_unawaited(warehouse._connect()) as connection:
        supplied = dicts(connection, f"FROM _supplied WHERE {chosen}")
        matches = dicts(connection, f"FROM _match_counts WHERE {chosen}")
        paths = ", ".join(literal(file.path) for file in loaded if file.problems)
        problems = (
            dicts(connection, f"FROM problems WHERE {chosen} AND path IN ({paths}) LIMIT {_LISTED}") if paths else []
        )
        copies = dicts(connection, f"FROM ({_COPIES}) WHERE {chosen} ORDER BY run, path LIMIT {_LISTED}")
        mixed = dicts(connection, f"FROM _mixed_runs WHERE {chosen} AND NOT is_tagged ORDER BY run LIMIT {_LISTED}")
        has_snapshots = dicts(connection, f"FROM memory_snapshots WHERE {chosen} LIMIT 1")
        snapshots = dicts(connection, f"FROM ({_SNAPSHOTS}) WHERE {chosen}") if has_snapshots else []
        conflicts = [conflict(connection, row["run"]) for row in mixed]
    adders = {row["run"]: row["adders"] or {} for row in supplied}
    for run in runs[:_LISTED]:
        parts = [counted(sum(file.run == run for file in loaded), "file")]
        parts += [f"{counted(row['launches'], 'launch')} from {row['tool']}" for row in supplied if row["run"] == run]
        joined = Counter[str]()
        for row in (row for row in matches if row["run"] == run):
            joined[row["role"]] += row["launches"] * (row["verdict"] != "ambiguous")
        parts += [f"{joined[role]:,} matched to {adders[run][role]}" for role in _ROLES if role in adders.get(run, ())]
        parts += [part for row in snapshots if row["run"] == run for part in _memory_parts(row)]
        say(f"{run}: {', '.join(parts)}")
    if len(runs) > _LISTED:
        say(f"... and {counted(len(runs) - _LISTED, 'more run')}")
    for row in [row for row in matches if row["reason"]][:_LISTED]:
        say(
            f"warning: {row['run']}: {counted(row['launches'], 'launch')} not matched to {adders[row['run']][row['role']]}: {row['reason']}"
        )
    for row in copies:
        say(f"{row['path']} has launches of {row['original']}, so it is stored but not counted.")
    for message in conflicts:
        say(f"warning: {message}")
    for row in problems:
        say(f"warning: {row['path']}: {'line ' + str(row['line']) + ': ' if row['line'] else ''}{row['message']}")


def report_ingest(warehouse: Warehouse, summary: IngestSummary) -> None:
    if summary.with_status("loaded"):
        _report_stored(warehouse, summary)
    for file in summary.files:
        if file.message:
            say(f"{'error' if file.status == 'refused' else 'warning: skipped'}: {file.path}: {file.message}")
    count = Counter(file.status for file in summary.files)
    unrecognised = sum(not file.message for file in summary.with_status("skipped"))
    parts = [f"Loaded {counted(count['loaded'], 'file')}"]
    parts += [f"{count[status]:,} {status}" for status in ("unchanged", "refused") if count[status]]
    parts += [f"{count['skipped']:,} skipped ({unrecognised:,} not recognised)"] * bool(count["skipped"])
    if problems := sum(file.problems for file in summary.files):
        parts.append(f"{counted(problems, 'problem')} (warphouse sql 'FROM problems')")
    say(", ".join(parts) + ".")
