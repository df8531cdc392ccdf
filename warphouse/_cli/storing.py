"""The commands that change a warehouse."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from typing import Any

import click

from warphouse import Warehouse
from warphouse._cli.app import app, counted, open_warehouse, pairs, scheduler_option, warehouse_option
from warphouse._store.reports import BAD_ENTRY, CORRUPT, MISSING, REBUILDABLE, UNREADABLE
from warphouse._wording.terminal import inert, say
from warphouse.errors import IngestError, UsageError, _unknown

_RESTORE = "Restore these files from a copy, or run `warphouse verify --repair` and ingest the affected sources again."
_REMEDIES = {
    MISSING: _RESTORE,
    CORRUPT: _RESTORE,
    BAD_ENTRY: "Restore the log entries from a copy.",
    REBUILDABLE: "`warphouse verify --repair` deletes what can be built again, and loses nothing.",
    UNREADABLE: "The unreadable files may be sound. Ask their owner to run `chmod -R g+rwX` on the warehouse.",
}
_REMOVED = "Removed the affected sources. Ingest them again."
_REPAIRS = {MISSING: _REMOVED, CORRUPT: _REMOVED, REBUILDABLE: "Deleted what can be built again."}
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_STEPS_BY_KIND = """
SELECT kind, min(steps), max(steps)
FROM (SELECT kind, count(*) AS steps FROM steps WHERE run = $run AND is_whole GROUP BY kind, timeline_id)
GROUP BY kind
ORDER BY kind"""


class _HidePandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


@contextmanager
def _without_pandas() -> Iterator[None]:
    """pyarrow would import it, only to ask whether each list is a Series."""
    sys.meta_path.insert(0, hiding := _HidePandas())
    try:
        yield
    finally:
        sys.meta_path.remove(hiding)


@app.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--run",
    metavar="NAME",
    help="Put them in this run, adding to it if it exists. It may use fields of --pattern: '{commit}-{repeat}'.",
)
@click.option("--tag", metavar="K=V", multiple=True, help="Tag every file. Repeat for more.")
@click.option("--pattern", help="Take tags from paths: '*/bsz{bsz}/{method}.*'. {run} names the run.")
@click.option("--replace", is_flag=True, help="Make each run hold only these files.")
@click.option("--strict", is_flag=True, help="Refuse a damaged file, and do not keep the rest of it.")
@click.option(
    "--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, for CSVs that do not show it."
)
@scheduler_option
@warehouse_option
def ingest(paths: list[str], tag: list[str], warehouse: str | None, **options: Any) -> None:
    """Load profiles. Each file or folder is one run."""
    from warphouse._cli.ingest_report import progress_display, report_ingest
    from warphouse._system.allocator import reuse_freed_memory
    from warphouse.ingest._plugins import plugins

    # Only a command may save time in these ways: a library must leave its host's process as it is.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    reuse_freed_memory()
    may_need_pandas = options["scheduler"] or plugins()
    opened = open_warehouse(warehouse)
    try:
        with nullcontext() if may_need_pandas else _without_pandas(), progress_display() as progress:
            summary = opened.ingest(*paths, tags=pairs("--tag", tag), progress=progress, **options)
    except IngestError as error:
        report_ingest(opened, error.summary)
        raise SystemExit(1) from None
    report_ingest(opened, summary)


@app.command()
@click.argument("run")
@click.argument("tags", metavar="[KEY=VALUE]...", nargs=-1)
@click.option("--remove", metavar="KEY", multiple=True, help="Remove this tag. Repeat for more.")
@warehouse_option
def tag(run: str, tags: list[str], remove: list[str], warehouse: str | None) -> None:
    """Set or remove tags of a stored run. step_pattern=REGEX names the range, operator or kernel that marks a step."""
    from warphouse._pipeline.step_patterns import STEP_PATTERN

    opened, given = open_warehouse(warehouse), pairs("tag", tags)
    opened.tag(run, given, remove=remove)
    say(f"{run}: {', '.join([*(f'set {key}' for key in given), *(f'removed {key}' for key in remove)])}.")
    if STEP_PATTERN in (*given, *remove):
        say(_steps_found(opened, run))


def _steps_found(warehouse: Warehouse, run: str) -> str:
    with warehouse._connect() as connection:
        kinds = connection.execute(_STEPS_BY_KIND, {"run": run}).fetchall()
    found = [
        counted(most, f"{kind} step") if fewest == most else f"{fewest:,} to {most:,} {kind} steps on each GPU"
        for kind, fewest, most in kinds
    ]
    return f"Found {', '.join(found) or 'no whole steps'}."


@app.command()
@click.argument("old")
@click.argument("new")
@warehouse_option
def rename(old: str, new: str, warehouse: str | None) -> None:
    """Rename a stored run. Its files are not needed, and its ids stay."""
    open_warehouse(warehouse).rename(old, new)
    say(f"Renamed {old} to {new}.")


def _age(given: str) -> timedelta:
    """No minutes, since 6m may be meant as months, and no bare number."""
    if not (found := re.fullmatch(r"(\d{1,6}(?:\.\d+)?)([hd])", given)):
        raise UsageError(f"--older-than takes hours or days, such as 12h or 90d, not {given!r}")
    return timedelta(seconds=float(found[1]) * _UNIT_SECONDS[found[2]])


@app.command()
@click.argument("runs", metavar="[RUN]...", nargs=-1)
@click.option("--match", metavar="PATTERN", help="Runs whose whole name matches: 'nightly-*'.")
@click.option("--tag", metavar="K=V", multiple=True, help="Runs whose files all have this tag. Repeat for more.")
@click.option("--older-than", metavar="AGE", help="Runs whose newest file was written longer ago: 12h, 90d.")
@click.option("--dry-run", is_flag=True, help="List the runs, and remove nothing.")
@warehouse_option
def remove(
    runs: list[str], match: str | None, tag: list[str], older_than: str | None, dry_run: bool, warehouse: str | None
) -> None:
    """Remove runs by name, or those that meet every condition. A compact erases them after its grace period."""
    opened = open_warehouse(warehouse)
    pairs("--tag", tag)
    if runs and (match is not None or tag or older_than is not None):
        raise UsageError("give names of runs or conditions, not both. Put quotes around the pattern of --match")
    if runs and not dry_run:
        removed = opened.remove(*runs)
        say(f"Removed {counted(removed, 'source')}." if removed else "Already removed.")
        return
    if runs:
        chosen, known = sorted(set(runs)), opened._existing_log().refresh().runs()
        if unknown := set(chosen) - known:
            raise _unknown("run", min(unknown), known)
    else:
        age = None if older_than is None else _age(older_than)
        chosen = opened.remove_matching(match, tagged=tag, older_than=age, dry_run=dry_run)
    for run in chosen:
        print(inert(run))
    say(f"{'Would remove' if dry_run else 'Removed'} {counted(len(chosen), 'run')}.")


@app.command()
@click.option(
    "--grace", default="24h", show_default=True, help="Keep files that were in use this recently: 0, 90s, 30m, 12h, 7d."
)
@warehouse_option
def compact(grace: str, warehouse: str | None) -> None:
    """Merge small files, checkpoint the log, delete unused files, and erase removed runs."""
    if not (given := re.fullmatch(r"(\d+(?:\.\d+)?)([smhd]?)", grace)):
        raise UsageError(f"--grace takes a number of seconds, or one with s, m, h or d, not {grace!r}")
    seconds = float(given[1]) * _UNIT_SECONDS[given[2]]
    done = open_warehouse(warehouse).compact(grace_seconds=seconds)
    say(f"Merging left {counted(done.merged, 'file')} fewer. Deleted {counted(done.deleted, 'unused file')}.")
    if seconds:
        say("What was removed within the grace period is still on disk, for open readers. --grace 0 erases it now.")


@app.command()
@click.option("--repair", is_flag=True, help="Remove the affected sources, so that ingest reads them again.")
@warehouse_option
def verify(repair: bool, warehouse: str | None) -> None:
    """Name every missing or corrupt file, and the sources that it affects."""
    found = open_warehouse(warehouse).verify(repair=repair)
    for damage in found:
        print(inert(f"{damage.problem}: {damage.path}"))
        for run, path in damage.sources:
            print(inert(f"  affects {run}: {path}"))
    problems = {damage.problem for damage in found}
    mended = problems & _REPAIRS.keys() if repair else set()
    advice = [_REPAIRS[problem] if problem in mended else _REMEDIES[problem] for problem in sorted(problems)]
    say("\n".join(dict.fromkeys(advice)) or "Every file is present and sound.")
    if problems - mended:
        raise SystemExit(1)
