"""What users run today, in the peers' own environment: python peers.py NAME FILE SCRATCH."""

import io
import json
import sys
from collections import Counter
from pathlib import Path


def tritonparse(path: Path, scratch: str) -> None:
    from tritonparse.parse.utils import unified_parse

    unified_parse(source=str(path), out=scratch, overwrite=True)


def hta(path: Path, scratch: str) -> None:
    from hta.trace_analysis import TraceAnalysis

    analysis = TraceAnalysis(trace_files={0: str(path)}, trace_dir=str(path.parent), include_last_profiler_step=True)
    print(analysis.get_gpu_kernel_breakdown(visualize=False)[1])


def hta_critical_path(path: Path, scratch: str) -> None:
    from hta.trace_analysis import TraceAnalysis

    analysis = TraceAnalysis(trace_files={0: str(path)}, trace_dir=str(path.parent), include_last_profiler_step=True)
    # The second and third steps. Its documentation advises against the first.
    graph, found = analysis.critical_path_analysis(rank=0, annotation="ProfilerStep", instance_id=(1, 2))
    if not found:
        sys.exit("it found no critical path")
    print(graph.summary())


def pandas(path: Path, scratch: str) -> None:
    import pandas as pd

    with path.open() as stream:
        lines = [line for line in stream if line.startswith('"')]
    is_details = '"Metric Value"' in lines[0]
    table = pd.read_csv(io.StringIO("".join(lines)), thousands=",", skiprows=[] if is_details else [1])
    if is_details:
        table = table[table["Metric Name"] == "Duration"]
    times = pd.to_numeric(table["Metric Value" if is_details else "gpu__time_duration.sum"])
    print(times.groupby(table["Kernel Name"]).sum())


def loop(path: Path, scratch: str) -> None:
    totals = Counter[str]()
    with path.open() as stream:
        for event in json.load(stream)["traceEvents"]:
            totals[event["name"]] += event["dur"]
    print(totals)


if __name__ == "__main__":
    peers = {each.__name__: each for each in (tritonparse, hta, hta_critical_path, pandas, loop)}
    peers[sys.argv[1]](Path(sys.argv[2]), sys.argv[3])
