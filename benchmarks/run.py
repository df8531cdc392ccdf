"""Runs the benchmarks, checks their answers, and prints the tables of docs/performance.md."""

import argparse
import os
import platform
from pathlib import Path

import commit_speed
import history_speed
import ingest_speed
import measure
import query_speed
import release_speed
import server_speed
import shape_speed

PARTS = {
    part.__name__: part
    for part in (
        ingest_speed.peers,
        ingest_speed.nsys_ai,
        ingest_speed.critical_path,
        ingest_speed.ingests,
        ingest_speed.growth,
        ingest_speed.cores,
        release_speed.release,
        shape_speed.counters,
        shape_speed.scaling,
        shape_speed.model,
        server_speed.servers,
        query_speed.long,
        query_speed.runs,
        history_speed.history,
        query_speed.startup,
        query_speed.small,
        commit_speed.commits,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--folder", type=lambda path: Path(path).absolute(), default="build/bench", help="needs 25 GB")
    parser.add_argument("--peers", default="build/peers/bin/python", help="the Python that has the peers")
    parser.add_argument("--mb", type=int, default=200, help="size of each file")
    parser.add_argument("--only", action="append", help="a file of seeds/, without .zst, for `peers`; all by default")
    parser.add_argument("--repeats", type=int, default=measure.most_repeats, help="time nothing more often than this")
    parser.add_argument("--against", help="the `warphouse` program of another version, for the part `small`")
    parser.add_argument("--launches", type=int, default=10**7, help="length of the long run")
    parser.add_argument("--runs", type=int, default=1000, help="runs in the large warehouse")
    parser.add_argument("--model", help="a folder of profiles for the model part; by default an example")
    parser.add_argument("--store", help="an s3:// prefix for the commits part, which leaves its files there")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no part named {min(unknown)}")
    measure.most_repeats = options.repeats
    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}")
    for name in options.parts or PARTS:
        PARTS[name](options)
