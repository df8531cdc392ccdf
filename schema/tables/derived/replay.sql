-- Each run with steady steps, and whether a sample of them can be replayed. `source_id` is NULL.
CREATE TABLE _replays (
    kind VARCHAR,           -- The kind of those steps.
    base_ns DOUBLE,         -- Their mean time.
    unprofiled_ns DOUBLE,   -- The same without a profiler, from the tag `unprofiled_step_ms`.
    steps INTEGER,          -- The steps in the sample.
    processes INTEGER,      -- The processes in it.
    refusal VARCHAR,        -- Why it supports no prediction; see `_refusals`.
    unexplained_pct DOUBLE, -- If that is why, the share of its step that nothing explains.
    bound VARCHAR,          -- The part that has most of its critical path.
    steps_differ BOOLEAN    -- Whether the steps launch other kernels or shapes than each other.
);

-- The dependencies of the sampled steps.
CREATE TABLE _replay_edges (
    edge INTEGER,         -- Its number in the run, in order of target.
    source_node INTEGER,  -- What must have happened first.
    target_node INTEGER,  -- What then can happen.
    wraps BOOLEAN,        -- Whether it leads from the sample's end to its start.
    role INTEGER,         -- What it stands for, as in `Role`.
    process INTEGER,      -- Its process, numbered from 0.
    process_id BIGINT,    -- The same, as the source has it.
    device INTEGER,       -- The GPU of the work that it is, or leads to.
    stream BIGINT,        -- The stream of that work.
    start_ns BIGINT,      -- Its start on the source's own clock.
    weight_ns BIGINT,     -- Its length.
    path_ns DOUBLE        -- What it adds to a mean step's critical path.
);

-- The parts of each edge's weight. `source_id` is NULL.
CREATE TABLE _replay_costs (
    edge INTEGER,      -- The edge.
    label_id BIGINT,   -- The place in the program.
    is_pause BOOLEAN,  -- Whether the host spent it in a long stretch without events.
    time_ns BIGINT     -- The time.
);

-- The places in the program that the sampled steps pass through. `source_id` is NULL.
CREATE TABLE _replay_labels (
    label_id BIGINT,        -- Key of the place.
    rank INTEGER,           -- Rank of the process, where known.
    side VARCHAR,           -- host or gpu.
    phase VARCHAR,          -- The phase.
    module_path VARCHAR[],  -- The modules, outermost first.
    python_line VARCHAR,    -- The innermost function outside PyTorch and Python's own library.
    operator_name VARCHAR,  -- The innermost operator.
    category VARCHAR,       -- What kind of work the GPU does, or the host is about to launch.
    kernel_name VARCHAR,    -- That kernel, or the kind of copy.
    is_sync BOOLEAN,        -- Whether it is a call that waits for the GPU.
    is_pause BOOLEAN,       -- Whether it is a long stretch of the host without events.
    step_ns DOUBLE,         -- Its own time in a step.
    calls DOUBLE,           -- Its launches or blocking calls in a step.
    path_ns DOUBLE,         -- Its time on a mean step's critical path.
    slack_ns DOUBLE,        -- The least by which one of its calls could grow at no cost.
    fixes VARCHAR[]         -- The remedies that concern it.
);

-- The predicted step after each remedy, after the best combination, and after `none`.
CREATE TABLE _replay_fixes (
    fix VARCHAR,           -- The remedy.
    parts VARCHAR[],       -- Those in a combination.
    traced_ns DOUBLE,      -- The step as the same profiler would see it.
    low_ns DOUBLE,         -- The least that it would take without one.
    high_ns DOUBLE,        -- The most.
    unprofiled_ns DOUBLE,  -- The likeliest, unless that range is wide.
    saving_ns DOUBLE,      -- What it saves without a profiler.
    low_saving_ns DOUBLE,  -- The least that it saves.
    high_saving_ns DOUBLE  -- The most.
);
