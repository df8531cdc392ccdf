"""Writes a run's training snapshots: one folder per timeline."""

from pathlib import Path
from typing import NamedTuple

from warphouse._export.inputs import define_channels, input_arrays, sass_arrays
from warphouse._export.npz import write_npz
from warphouse._export.session import Session, packaged_sql
from warphouse._export.timelines import Window, find_timelines, nothing_to_export, place, resolve_window
from warphouse._store.backend import Backend
from warphouse.errors import UsageError
from warphouse.queries._library import check_runs


class Settings(NamedTuple):
    bins: int = 512
    window: Window = None
    channels: str | None = None


def export_run(backend: Backend, run: str, out: Path, settings: Settings) -> list[Path]:
    if settings.bins < 1:
        raise UsageError("--bins must be at least 1")
    with Session(backend) as session:
        check_runs(session.connection, [run])
        sql = {"channels": settings.channels or packaged_sql("channels")} | {
            n: packaged_sql(n) for n in ("timeline", "data")
        }
        channels, timelines, folders = define_channels(session, sql["channels"]), find_timelines(session, run), []
        for timeline in timelines:
            if (window := resolve_window(session, run, timeline, settings.window)) is None:
                continue
            span = max(window[1] - window[0], settings.bins)
            session.set(
                run=run, source=timeline.source, device=timeline.device, origin=window[0], span=span, n=settings.bins
            )
            session.run(sql["timeline"])
            folder = place(out, run, timeline.name)
            write_npz(folder / "input" / "tensor_input.npz", input_arrays(session, channels, settings.bins))
            write_npz(folder / "sass" / "sass_modality.npz", sass_arrays(session))
            session.write_manifest(
                folder, run=run, tags=timeline.tags, device=timeline.device, window_ns=window, sql=sql
            )
            folders.append(folder)
        if not folders:
            raise nothing_to_export(session, run, settings.window, timelines)
    return folders
