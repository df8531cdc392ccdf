"""How many commits a second one log takes. --store points it at S3."""

import os
import time
import uuid
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from measure import clear, expect, heading, row

import warphouse
from warphouse._store.log import Commit

_SOURCE = Path(__file__).parent.parent / "examples" / "layer-baseline" / "timeline.sqlite.zst"


def _write(location: str, count: int, whole: bool) -> tuple[float, float]:
    import warphouse._pipeline.scheduling  # Not part of the time.

    house, start = warphouse.open(location), time.time()
    log = house._log()
    for number in range(count):
        if whole:
            house.ingest(_SOURCE, run=f"{os.getpid()}-{start}-{number}")
        else:
            log.transact(lambda _: Commit(operation="benchmark"))
    return start, time.time()


def commits(options: Namespace) -> None:
    heading("writers", "bare commits a second", "ingests of a small file a second")
    for writers in (1, 8):
        rates = []
        for total, whole in ((800, False), (80, True)):
            clear(options.folder / "commits")
            location = f"{options.store or options.folder / 'commits'}/{uuid.uuid4().hex}"
            with ProcessPoolExecutor(writers, get_context("spawn")) as pool:
                jobs = [pool.submit(_write, location, total // writers, whole) for _ in range(writers)]
            starts, ends = zip(*(job.result() for job in jobs), strict=True)
            snapshot = warphouse.open(location)._log().refresh()
            expect("the commits", len(snapshot.runs()) if whole else snapshot.version, total)
            rates.append(f"{total / (max(ends) - min(starts)):,.1f}")
        row(writers, *rates)
