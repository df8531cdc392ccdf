-- One row per timeline: a process on a GPU, as one source saw it.
CREATE TABLE _lanes (
    timeline_id BIGINT,  -- Key of the process and GPU in its source.
    rank INTEGER,        -- Rank of the process, where known.
    process_id BIGINT,   -- The process.
    device INTEGER,      -- The GPU.
    shows_work BOOLEAN,  -- Whether its work is the run's. If not, it has only periods.
    rank_origin VARCHAR  -- `source` if the whole file is that rank's; else see `_process_ranks`.
);

-- One row per span of the program on a timeline.
CREATE TABLE _periods (
    timeline_id BIGINT,    -- Key of the process and GPU in its source.
    period_id BIGINT,      -- Key of the period.
    parent_id BIGINT,      -- The innermost period around it.
    level VARCHAR,         -- request, step, pass (a turn of a loop inside a step) or phase.
    kind VARCHAR,          -- For a step or a forward pass, as in `steps`.
    name VARCHAR,          -- The range that marks it, or begins it.
    step BIGINT,           -- The step that it is, or begins in.
    start_ns BIGINT,       -- When it had begun, and the GPU had finished all earlier work.
    wall_ns BIGINT,        -- Time from then until it and its own GPU work had both ended.
    host_start_ns BIGINT,  -- When it began on the host.
    host_ns BIGINT,        -- Its length on the host.
    launches BIGINT,       -- Kernels that any thread launched in it.
    kernel_ns BIGINT       -- Their summed GPU time.
);

-- A few consecutive segments of one step. Each begins where the one before it ends, so only the
-- first needs a start. A row for each would more than double a warehouse. See `_segments`.
CREATE TABLE _segment_rows (
    timeline_id BIGINT,            -- Key of the process and GPU in its source.
    step BIGINT,                   -- The step whose wall time holds them.
    start_ns BIGINT,               -- Start of the first, on the source's own clock.
    durations_ns BIGINT[],         -- The length of each.
    owner_ids BIGINT[],            -- The owner of each.
    gap_rests_ns BIGINT[],         -- For each that begins a gap between work, the rest of the gap.
    with_communication BOOLEAN[],  -- Whether communication runs in each, up to the last with any.
    with_copy BOOLEAN[]            -- Likewise for a copy.
);

-- One row per call that makes the host or a stream wait for work on the GPU.
CREATE TABLE _waits (
    kind VARCHAR,            -- As in `synchronizations`, or `copy` for one that blocks.
    process_id BIGINT,       -- The process.
    thread_id BIGINT,        -- The calling thread.
    correlation_id BIGINT,   -- The call.
    start_ns BIGINT,         -- Its start on the source's own clock.
    duration_ns BIGINT,      -- Time until it returned.
    device INTEGER,          -- The GPU, where known.
    waiting_stream BIGINT,   -- The stream that waits, in `stream wait event`. Else the host does.
    awaited_stream BIGINT,   -- The stream that is waited for; NULL for all, or if unknown.
    awaited_call_ns BIGINT,  -- What was launched there before this time is waited for.
    is_recorded BOOLEAN      -- Whether the profiler described it. If not, only the name did.
);

-- The segments of each stream, added up.
CREATE TABLE _stream_times (
    timeline_id BIGINT,  -- Key of the process and GPU in its source.
    stream BIGINT,       -- The stream.
    launches BIGINT,     -- Kernels and whole graphs on it.
    busy_ns BIGINT,      -- Time in which one of them ran.
    overlap_ns BIGINT    -- The part in which another stream's did too.
);

-- The periods that are steps, with what else is known of them.
CREATE TABLE _steps (
    timeline_id BIGINT,  -- Key of the process and GPU in its source.
    rank INTEGER,        -- Rank of the process, where known.
    process_id BIGINT,   -- The process.
    device INTEGER,      -- The GPU.
    step BIGINT,         -- Number of the step, from 0.
    name VARCHAR,        -- The range that marks it, or begins it.
    origin VARCHAR,      -- What shows the steps, such as numbered ranges or optimizer updates.
    kind VARCHAR,        -- train, eval, prefill, decode, mixed, request or other.
    is_whole BOOLEAN,    -- False for set-up, and for a step that the capture's edge cuts.
    batch_size BIGINT,   -- Its requests, where a serving framework's range names them.
    start_ns BIGINT,     -- Where the step before it ended, on the source's own clock.
    wall_ns BIGINT,      -- Time until its range and the GPU work launched in it had both ended.
    host_ns BIGINT,      -- Length of its range on the host.
    launches BIGINT,     -- Kernels that any thread launched in it.
    kernel_ns BIGINT,    -- Their summed GPU time.
    graph_ns BIGINT,     -- That of the whole graphs that were launched in it.
    span_ns BIGINT,      -- From the start of the first of those to the end of the last.
    is_warmup BOOLEAN    -- Whether it is left out of steady figures.
);

-- What time is charged to: a kind of GPU work at one place in the program, or a state of the host.
CREATE TABLE _owners (
    owner_id BIGINT,        -- Key of the owner.
    part VARCHAR,           -- compute, communication, copy or idle.
    phase VARCHAR,          -- The outermost range below the loops, such as `forward`.
    module_path VARCHAR[],  -- The modules, outermost first. A backward kernel has its forward's.
    python_line VARCHAR,    -- The innermost function outside PyTorch and Python's own library.
    operator_name VARCHAR,  -- The innermost operator.
    kernel_name VARCHAR,    -- The kernel, the kind of copy, or `CUDA graph` for a whole graph.
    category VARCHAR,       -- What kind of work it is; see `category_rules`.
    idle_cause VARCHAR,     -- Why the GPU was idle.
    is_carried BOOLEAN      -- Whether the work was launched before recording began.
);

-- Each launch's step and place in the program.
CREATE TABLE _launch_places (
    record_id BIGINT,   -- The launch.
    step BIGINT,        -- The step in which it was launched; see `steps`.
    owner_id BIGINT,    -- Its place.
    operator_id BIGINT  -- The call of its innermost operator; see `operators`.
);

-- The segments and launches of each owner in each step, added up.
CREATE TABLE _step_costs (
    timeline_id BIGINT,  -- The process and GPU.
    step BIGINT,         -- Number of the step, from 0.
    owner_id BIGINT,     -- The owner.
    time_ns BIGINT,      -- Its share of the step's wall time.
    launches BIGINT,     -- Its kernels that were launched in the step.
    kernel_ns BIGINT     -- Their summed GPU time, which may overlap other work.
);

-- The timelines that communicate. A run without any needs no matching of its ranks.
CREATE TABLE _communicators (
    timeline_id BIGINT  -- The process and GPU.
);
