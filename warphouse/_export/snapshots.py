"""Writes a run's training snapshots: one folder per timeline."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from warphouse._export.inputs import define_channels, input_arrays, sass_arrays
from warphouse._export.labels import define_classes, label_arrays
from warphouse._export.npz import FILES, write_npz
from warphouse._export.session import Session, packaged_sql
from warphouse._export.stored import export_stored
from warphouse._export.timelines import Window, find_timelines, nothing_to_export, place, resolve_window
from warphouse._store.backend import Backend
from warphouse.errors import UsageError
from warphouse.queries._library import check_runs

_STEPS = ("timeline", "classes", "regimes", "tracks")


class Settings(NamedTuple):
    bins: int = 512
    window: Window = None
    channels: str | None = None
    labels: Mapping[str, str] | None = None


def export_run(backend: Backend, version: int | None, run: str, out: Path, settings: Settings) -> list[Path]:
    if settings.bins < 1:
        raise UsageError("--bins must be at least 1")
    with Session(backend, version) as session:
        check_runs(session.connection, [run])
        sql = {name: packaged_sql(name) for name in (*_STEPS, "data", "rules", "channels")}
        sql["channels"] = settings.channels or sql["channels"]
        channels, timelines, folders = define_channels(session, sql["channels"]), find_timelines(session, run), []
        define_classes(session, settings.labels or {})
        for timeline in timelines:
            if (window := resolve_window(session, run, timeline, settings.window)) is None:
                continue
            span = max(window[1] - window[0], settings.bins)
            session.set(
                run=run, source=timeline.source, device=timeline.device, origin=window[0], span=span, n=settings.bins
            )
            for step in _STEPS:
                session.run(sql[step])
            folder = place(out, run, timeline.name)
            write_npz(folder / FILES["input"], input_arrays(session, channels, settings.bins))
            write_npz(folder / FILES["labels"], label_arrays(session))
            write_npz(folder / FILES["sass"], sass_arrays(session))
            facts = {"run": run, "tags": timeline.tags, "device": timeline.device, "window_ns": window}
            session.write_manifest(folder, **facts, labels=settings.labels, sql=sql)
            folders.append(folder)
        if not timelines and session.rows("SELECT 1 FROM snapshot_arrays WHERE run = $run LIMIT 1", run=run):
            if settings != Settings():
                raise UsageError(f"the run {run!r} holds finished snapshots, which cannot be binned or labelled again")
            return export_stored(session, run, out)
        if not folders:
            raise nothing_to_export(session, run, settings.window, timelines)
    return folders
