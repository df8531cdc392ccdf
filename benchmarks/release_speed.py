"""Ingest of each kind of file, in turns with the last release."""

import sys
from argparse import Namespace
from functools import partial
from pathlib import Path

from grow import grow
from ingest_speed import check_ingested
from measure import at_most, clear, heading, in_turns, made, once, output, peak_megabytes, row, warphouse, within

_RELEASE = "b9b72d5"  # The commit of the last release.
_MOST_SLOWDOWN = 1.25
_MOST_MEGABYTES = 1000


def _install_release(folder: Path) -> None:
    """Without its dependencies, so that both sides run on the same libraries."""
    folder.mkdir(parents=True)
    archive = folder / "source.tar"
    output(["git", "-C", Path(__file__).parents[1], "archive", "--output", archive, _RELEASE])
    output([sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder / "site", archive])


def release(options: Namespace) -> None:
    site = made(options.folder / f"release-{_RELEASE}", _install_release) / "site"
    folder, house = options.folder / f"{options.mb}mb", options.folder / "warehouse"
    empty = partial(clear, house)
    heading("file", "last release", "now", "time (goal)", "memory (goal)")
    for name, totals in grow(folder, options.mb).items():
        ingest = warphouse(house, "ingest", path := folder / name / name)
        released = ["env", f"PYTHONPATH={site}", *ingest]
        then, now = in_turns(once(released, before=empty), once(ingest, before=empty))
        empty()
        peak = peak_megabytes(ingest)
        check_ingested(house, path, totals)
        row(name, f"{then:.2f} s", f"{now:.2f} s", at_most(now / then, _MOST_SLOWDOWN), within(peak, _MOST_MEGABYTES))
