-- One row per launch as one source saw it.
CREATE TABLE _launch_records (
    record_id BIGINT,          -- Key of the record.
    tool VARCHAR,              -- The profiler that saw it.
    native_id BIGINT,          -- The tool's own id: Nsight Compute's ID, or a timeline's correlation id.
    seq BIGINT,                -- Place in its source from 0, by start, or by file order where there is no clock.
    kernel_id BIGINT,          -- The kernel under any spelling; see `kernels`.
    kernel_name VARCHAR,       -- Name as the tool spells it, demangled.
    start_ns BIGINT,           -- Start on the source's own clock.
    duration_ns BIGINT,        -- Time on the GPU.
    gap_ns BIGINT,             -- Time since all earlier launches on the device ended; negative if one still runs.
    device INTEGER,            -- The tool's number for the GPU.
    stream BIGINT,             -- The tool's number for the stream.
    process_id BIGINT,         -- The launching process.
    grid_x BIGINT,             -- Blocks along x.
    grid_y INTEGER,            -- Blocks along y.
    grid_z INTEGER,            -- Blocks along z.
    block_x INTEGER,           -- Threads per block along x.
    block_y INTEGER,           -- Threads per block along y.
    block_z INTEGER,           -- Threads per block along z.
    registers INTEGER,         -- Registers per thread.
    shared_bytes INTEGER,      -- Static plus dynamic shared memory per block.
    call_name VARCHAR,         -- The host call that launched it, such as cudaGraphLaunch.
    call_start_ns BIGINT,      -- When that call began.
    call_end_ns BIGINT,        -- When that call returned.
    range_name VARCHAR,        -- Innermost range open at the launching call.
    range_path VARCHAR,        -- The open ranges, outermost first, with U+001F between them.
    range_origin VARCHAR,      -- `thread`, or `process` when the launching thread (autograd) had no range open.
    operator_name VARCHAR,     -- Innermost PyTorch operator open at the launching call.
    compilation_hash VARCHAR,  -- The Triton build; see `compilations`.
    is_autotune BOOLEAN,       -- Whether a Triton log shows it as an autotuner's trial.
    function_id BIGINT,        -- The SASS body; see `functions`.
    group_id BIGINT,           -- See `_launch_groups`.
    shape_occurrence BIGINT,   -- Place in its shape set, from 0.
    kernel_occurrence BIGINT   -- Place in its kernel set, from 0.
);

-- The records of one source that agree in everything that matching looks at. Groups of one name, process and device
-- form a kernel set; those that also share grid and block form a shape set. Autotuning has sets of its own.
CREATE TABLE _launch_groups (
    group_id BIGINT,           -- Key of the group.
    kernel_id BIGINT,          -- The kernel under any spelling; see `kernels`.
    kernel_key VARCHAR,        -- The part of the name that every tool agrees on.
    kernel_name VARCHAR,       -- Name as the tool spells it, demangled.
    variant VARCHAR,           -- Innermost namespace and parameters, to tell apart names that share a key.
    device INTEGER,            -- The tool's number for the GPU.
    shape VARCHAR,             -- Grid and block, where the tool has them.
    registers INTEGER,         -- Registers per thread.
    shared_bytes INTEGER,      -- Shared memory per block.
    compilation_hash VARCHAR,  -- The Triton build.
    is_autotune BOOLEAN,       -- Whether these are an autotuner's trials.
    size BIGINT,               -- Records in the group.
    timed BIGINT,              -- Those of them with a duration.
    total_ns BIGINT,           -- Their summed duration.
    mean_ns DOUBLE,            -- Its mean.
    deviation_ns DOUBLE,       -- Its standard deviation.
    shape_set BIGINT,          -- Key of the shape set.
    shape_size BIGINT,         -- Records in it.
    shape_names INTEGER,       -- Names in the source with this key and shape.
    kernel_set BIGINT,         -- Key of the kernel set.
    kernel_size BIGINT,        -- Records in it.
    kernel_names INTEGER       -- Names in the source with this key.
);

-- Finds the k-th record of a set, for the tools that add columns to another tool's launches.
CREATE TABLE _ordinals (
    set_id BIGINT,             -- A shape set or a kernel set.
    occurrence BIGINT,         -- Place in it, from 0.
    record_id BIGINT,          -- The record there.
    duration_ns BIGINT,        -- Its duration.
    registers INTEGER,         -- Its registers per thread.
    compilation_hash VARCHAR,  -- Its Triton build.
    function_id BIGINT         -- Its SASS body.
);

-- Totals as a source lists them, which may be several per kernel.
CREATE TABLE _kernel_totals (
    kernel_id BIGINT,     -- The kernel under any spelling; see `kernels`.
    kernel_key VARCHAR,   -- The part of the name that every tool agrees on.
    kernel_name VARCHAR,  -- Name as the tool spells it, demangled.
    launches BIGINT,      -- Number of launches.
    duration_ns BIGINT    -- Their summed GPU time.
);
