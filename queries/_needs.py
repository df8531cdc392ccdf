"""What a query's `-- needs:` line can name: the rows that show a run has it, and the capture that supplies it."""

import re
from typing import NamedTuple


class Need(NamedTuple):
    what: str
    rows: str
    remedy: str

    def remedy_with(self, title: str, timeline_command: str | None, counters_command: str | None) -> str:
        """The remedy for a run whose GPUs NVIDIA's tools cannot profile."""
        remedy = self.remedy
        if timeline_command:
            remedy = remedy.replace(_NSYS_COMMAND, timeline_command).replace("NVTX ranges", "ranges")
        if not _NVIDIA_ONLY.search(remedy):
            return remedy
        if "metrics" in self.rows and counters_command:
            return f"{title} has counters of its own, which `{counters_command}` collects and `launch_metrics` lists."
        return f"{title} does not record that."


_NVIDIA_ONLY = re.compile(r"`ncu\b|Nsight Compute")
_NSYS_COMMAND = "nsys profile -t cuda,nvtx --export sqlite COMMAND"
_NSYS = f"Capture with `{_NSYS_COMMAND}`, or with the PyTorch profiler."
_STACKS = "Add a trace from `torch.profiler.profile(with_stack=True)` to the run."
_TRITON = "Call `tritonparse.structured_logging.init(FOLDER, enable_trace_launch=True, enable_sass_dump=True)` first."
_SOURCE_PAGE = "Capture with `ncu --set full --import-source yes`, and ingest the report or its `--page source --print-source cuda,sass` CSV."
_GENERATES = "kind IN ('prefill', 'decode', 'mixed')"
_TIMED = (
    "SELECT run FROM _sources WHERE duration_ns IS NOT NULL "
    "UNION ALL SELECT run FROM _kernel_totals WHERE duration_ns IS NOT NULL"
)
_WORK = f"{_TIMED} UNION ALL SELECT run FROM graph_launches UNION ALL SELECT run FROM copies"
# As lists, so that a pattern is tried on each name once, and not on every row.
_METRIC_NAMES = (
    "SELECT run, list(name) AS names FROM (SELECT DISTINCT run, name FROM metrics WHERE value IS NOT NULL) GROUP BY run"
)


def _metric(what: str, pattern: str, option: str) -> Need:
    return Need(
        f"Nsight Compute's {what}",
        f"FROM ({_METRIC_NAMES}) WHERE list_bool_or([regexp_matches(name, '{pattern}') FOR name IN names])",
        f"Capture with `ncu {option}`, and ingest the report or its `--csv --page raw` export.",
    )


NEEDS = {
    "launches": Need("kernel launches", "FROM _sources WHERE launch_count > 0", _NSYS),
    "times": Need("kernel times", _TIMED, _NSYS),
    "work": Need("kernel times", _WORK, _NSYS),
    "work_or_memory": Need("kernel times", f"{_WORK} UNION ALL SELECT run FROM memory_events", _NSYS),
    "timeline": Need(
        "a timeline",
        "SELECT run FROM _sources WHERE start_ns IS NOT NULL UNION ALL SELECT run FROM graph_launches",
        _NSYS,
    ),
    "calls": Need("host calls", "FROM host_calls", _NSYS),
    "ranges": Need(
        "named ranges",
        "SELECT run FROM _launch_records WHERE range_name IS NOT NULL UNION ALL SELECT run FROM ranges WHERE kind = 'range'",
        f"Mark the program with NVTX ranges or `torch.profiler.record_function`. {_NSYS}",
    ),
    "found_steps": Need(
        "steps, from ranges or from launches that repeat",
        "FROM _steps",
        f"Mark each step with a range such as `step 3`, or call the PyTorch profiler's `step()`. {_NSYS}",
    ),
    "replay": Need(
        "steady steps that can be replayed",
        "FROM _replay_labels",
        "The query `fixes` says why they cannot.",
    ),
    "generation": Need(
        "forward passes that prefill or decode",
        f"FROM _periods WHERE {_GENERATES}",
        f"Capture a model that generates tokens, or a server such as vLLM, SGLang or TensorRT-LLM. {_NSYS}",
    ),
    "requests": Need(
        "requests that generate tokens one after another",
        f"FROM _periods WHERE {_GENERATES} AND _served_kind(name) IS NULL",
        "A server's iterations mix many requests, and the query serving_throughput has their times by batch size.",
    ),
    "same_work": Need(
        "recordings that all did the same work",
        "FROM _sources ANTI JOIN _mixed_runs USING (run)",
        "Ingest each of `recordings` as a run of its own.",
    ),
    "stacks": Need("Python stacks", "FROM _stacks", _STACKS),
    "modules": Need("Python stacks with modules", "FROM _stacks WHERE module_path IS NOT NULL", _STACKS),
    "ranks": Need(
        "launches on several ranks or GPUs",
        "SELECT run FROM _launch_groups JOIN _captures AS c USING (run, source_id) "
        "LEFT JOIN _process_ranks AS p USING (run, source_id, process_id) WHERE supplies "
        "GROUP BY run HAVING count(DISTINCT (coalesce(p.rank, c.rank), device)) > 1",
        "Put every rank's trace in the run's folder. `--pattern 'rank{rank}.*'` numbers those that do not say.",
    ),
    "collectives": Need(
        "communication kernels",
        "FROM _owners WHERE category = 'communication'",
        "Capture each rank with the PyTorch profiler and `record_shapes=True`, or with `nsys profile -t cuda,nvtx`.",
    ),
    "pipeline": Need(
        "stages of a pipeline",
        "FROM _job_lanes WHERE stage IS NOT NULL",
        "Put the traces of ranks that send to each other in one run.",
    ),
    "allocations": Need(
        "GPU memory events with the allocator's totals",
        "FROM memory_events WHERE allocated_bytes IS NOT NULL",
        "Capture with the PyTorch profiler, `profile_memory=True` and `with_stack=True`. Old versions give no totals.",
    ),
    "allocation_history": Need(
        "a history of GPU allocations",
        "SELECT run FROM memory_events WHERE size_bytes <> 0 AND allocated_bytes IS NOT NULL "
        "UNION ALL SELECT run FROM _memory_failures",
        "Capture with `warphouse record --memory`, or with the PyTorch profiler and `profile_memory=True`.",
    ),
    "allocation_stacks": Need(
        "a history of GPU allocations with their stacks",
        "SELECT run FROM _memory_blocks WHERE start_position IS NOT NULL AND stack_id IS NOT NULL "
        "UNION ALL SELECT run FROM memory_events SEMI JOIN _stacks USING (run, source_id) WHERE address IS NOT NULL",
        "Capture with `warphouse record --memory`, or with the PyTorch profiler, `profile_memory=True` and `with_stack=True`.",
    ),
    "allocator": Need(
        "a snapshot of PyTorch's allocator",
        "FROM memory_snapshots",
        "Capture with `warphouse record --memory`; see `warphouse manual memory`.",
    ),
    "operators": Need(
        "operators that launch kernels",
        "FROM _operators WHERE launches > 0",
        "Capture with the PyTorch profiler, with both CPU and CUDA activities.",
    ),
    "shapes": Need(
        "the shapes of operators",
        "FROM _operators WHERE launches > 0 AND arguments IS NOT NULL",
        "Capture with the PyTorch profiler and `record_shapes=True`.",
    ),
    "peaks": Need(
        "a GPU whose peak rates are known",
        "FROM _source_peaks",
        "`gpu_peaks` lists those, and `operator_times` gives the achieved rates on any GPU.",
    ),
    "sweep": Need(
        "Nsight Compute times tagged bsz and method",
        "FROM _sources JOIN _source_tools USING (run, source_id) "
        "WHERE replays AND duration_ns IS NOT NULL AND tags['bsz'] IS NOT NULL AND tags['method'] IS NOT NULL",
        "Ingest the sweep with `--pattern '*/bsz{bsz}/{method}.*'`.",
    ),
    "counters": Need(
        "GPU metrics or Nsight Compute's counters",
        "SELECT run FROM counter_samples UNION ALL SELECT run FROM metrics",
        "Capture with `nsys profile --gpu-metrics-devices=all`, or with `ncu --set full`.",
    ),
    "throughput": _metric("throughput counters", "^sm__throughput", "--section SpeedOfLight"),
    "occupancy": _metric("occupancy counters", "^launch__occupancy_limit|^sm__warps_active", "--section Occupancy"),
    "flops": _metric("operation counts", "_op_ffma2?_pred_on|^sm__ops_path_tensor", "--set full"),
    "stalls": _metric("stall counters", "^smsp__average_warps_issue_stalled", "--section WarpStateStats"),
    "memory": _metric("memory access counters", "^memory_l2_theoretical|^l1tex__data_bank_conflicts", "--set full"),
    "tensor": Need(
        "tensor-core counters or SASS",
        "SELECT run FROM _functions UNION ALL SELECT run FROM metrics WHERE starts_with(name, 'sm__pipe_tensor')",
        "Capture with `ncu --set full`, and ingest the report or its `--csv --page raw` export.",
    ),
    "rules": Need(
        "Nsight Compute's advice",
        "FROM rules",
        "Capture with `ncu --set full`, and ingest the report or its `--csv` export.",
    ),
    "sass": Need(
        "SASS",
        "FROM _functions",
        "Add an Nsight Compute report, a cubin, `cuobjdump -sass` output, or a Triton log with SASS.",
    ),
    "samples": Need(
        "stall samples per instruction",
        "FROM _instruction_metrics WHERE name IN ('samples', 'stall_samples')",
        _SOURCE_PAGE,
    ),
    "lines": Need(
        "source lines of SASS", "FROM _instructions WHERE line IS NOT NULL", f"Compile with `-lineinfo`. {_SOURCE_PAGE}"
    ),
    "triton": Need("a Triton log with launches", "FROM _triton_launches", _TRITON),
    "builds": Need("a Triton log", "FROM _compilations", _TRITON),
    "ir": Need("a Triton log with compilation events", "FROM _compilations WHERE has_event", _TRITON),
}
