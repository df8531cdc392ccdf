"""Writes a run's training bundles: one folder per timeline."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from warphouse._export.batches import binned_timelines
from warphouse._export.empty_channels import find_empty
from warphouse._export.folders import Bundle, write_bundles
from warphouse._export.inputs import define_channels, input_arrays, sass_arrays
from warphouse._export.labels import define_classes, label_arrays, match_names
from warphouse._export.session import Session, packaged_sql
from warphouse._export.stored import stored_bundles
from warphouse._export.timelines import (
    Timeline,
    Window,
    find_timelines,
    folder_name,
    nothing_to_export,
    place,
    with_windows,
)
from warphouse._sql.fleet import tagged_runs
from warphouse._store.backend import Backend
from warphouse.errors import UsageError
from warphouse.queries._library import check_runs

_SQL_FILES = ("run", "timeline", "classes", "regimes", "tracks", "data", "rules", "channels")
_METRIC_NAME = re.compile(r"'(\w+__[\w.]+)'")


class Settings(NamedTuple):
    bins: int = 512
    window: Window = None
    channels: str | None = None
    labels: Mapping[str, str] | None = None


def _span(timeline: Timeline, bins: int) -> int:
    return max(timeline.end_ns - timeline.start_ns, bins)


def _read_run(session: Session, run: str, timelines: list[Timeline], sql: dict[str, str], settings: Settings) -> None:
    """Makes the tables run_*, from which each timeline takes its part."""
    session.run(
        """CREATE TEMP TABLE windows AS SELECT unnest(range(length($sources::BIGINT[]))) AS timeline,
        unnest($sources::BIGINT[]) AS source_id, unnest($devices::BIGINT[]) AS device,
        unnest($origins::BIGINT[]) AS origin, unnest($spans::BIGINT[]) AS span""",
        sources=[timeline.source for timeline in timelines],
        devices=[timeline.device for timeline in timelines],
        origins=[timeline.start_ns for timeline in timelines],
        spans=[_span(timeline, settings.bins) for timeline in timelines],
    )
    # A launch may have thousands of metrics. Only those that a channel or our SQL names are read.
    metrics = [row["source"] for row in session.rows("SELECT source::VARCHAR AS source FROM channels")]
    metrics += _METRIC_NAME.findall(sql["run"] + sql["regimes"])
    session.run("SET VARIABLE metric_names = $names::VARCHAR[]", names=metrics)
    session.set(run=run)
    session.run(sql["run"])
    match_names(session, settings.labels or {})
    session.run(sql["classes"])
    session.run(sql["regimes"])


def _binned(session: Session, run: str, timelines: list[Timeline], out: Path, settings: Settings) -> Iterator[Bundle]:
    sql = {name: packaged_sql(name) for name in _SQL_FILES}
    sql["channels"] = settings.channels or sql["channels"]
    channels = define_channels(session, sql["channels"])
    vocabulary = define_classes(session, settings.labels or {})
    if not timelines:
        return
    timelines = with_windows(session, run, timelines, settings.window)
    _read_run(session, run, timelines, sql, settings)
    for timeline, binned in zip(timelines, binned_timelines(session, sql, settings.bins), strict=True):
        inputs = input_arrays(binned, list(channels))
        parts = {"input": inputs, "labels": label_arrays(binned, vocabulary), "sass": sass_arrays(binned)}
        facts = {
            "run": run,
            "tags": timeline.tags,
            "device": timeline.device,
            "window_ns": (timeline.start_ns, timeline.end_ns),
            "labels": settings.labels,
            "sql": sql,
            "empty_channels": find_empty(channels, binned, inputs),
        }
        yield Bundle(place(out, run, timeline.name), parts, facts)


def chosen_runs(backend: Backend, named: Sequence[str], tagged: Sequence[str]) -> tuple[str, ...]:
    if not named and not tagged:
        raise UsageError("name the runs to export, or choose them with --tag KEY=VALUE")
    runs = tagged_runs(backend, tagged, named or None) if tagged else named
    if not runs:
        among = f" among {', '.join(named)}" if named else ""
        raise UsageError(f"no run{among} has {' and '.join(tagged)}. `warphouse runs` lists the tags")
    return tuple(runs)


def export_run(backend: Backend, version: int | None, run: str, out: Path, settings: Settings) -> list[Path]:
    if settings.bins < 1:
        raise UsageError("--bins must be at least 1")
    with Session(backend, version) as session:
        check_runs(session.connection, [run])
        timelines = find_timelines(session, run)
        if not timelines and session.rows("SELECT 1 FROM snapshot_arrays WHERE run = $run LIMIT 1", run=run):
            if settings != Settings():
                raise UsageError(f"the run {run!r} holds finished bundles, which cannot be binned or labelled again")
            bundles = stored_bundles(session, run, out)
        else:
            bundles = _binned(session, run, timelines, out, settings)
        if not (folders := write_bundles(session, out / folder_name(run), bundles)):
            raise nothing_to_export(session, run, settings.window, timelines)
    return folders
