-- The records of one source that agree in all but their times, added up. The groups of one name,
-- process and device form a kernel set, and those that also share grid and block a shape set.
-- An autotuner's trials have sets of their own.
CREATE TABLE _group_totals (
    group_id BIGINT,           -- Key of the group.
    kernel_name VARCHAR,       -- Name as the tool spells it, demangled.
    process_id BIGINT,         -- The launching process.
    device INTEGER,            -- The tool's number for the GPU.
    visible_device INTEGER,    -- The process's own number for it, where that differs.
    shape VARCHAR,             -- Grid and block, where the tool has them.
    flat_shape VARCHAR,        -- Blocks and threads per block, without their axes.
    registers INTEGER,         -- Registers per thread.
    shared_bytes INTEGER,      -- Shared memory per block.
    compilation_hash VARCHAR,  -- The Triton build.
    is_autotune BOOLEAN,       -- Whether these are an autotuner's trials.
    function_id BIGINT,        -- The SASS body.
    has_replays BOOLEAN,       -- Whether any was launched as a part of a graph.
    size BIGINT,               -- Records in the group.
    timed BIGINT,              -- Those of them with a duration.
    total_ns BIGINT,           -- Their summed duration.
    mean_ns DOUBLE,            -- Its mean.
    deviation_ns DOUBLE,       -- Its standard deviation.
    places_hash BIGINT,        -- Hash of the places that its records have in the source.
    shape_set BIGINT,          -- Key of the shape set.
    shape_size BIGINT,         -- Records in it.
    kernel_set BIGINT,         -- Key of the kernel set.
    kernel_size BIGINT,        -- Records in it.
    first_start_ns BIGINT,     -- Start of the first record that has both a start and a duration.
    last_end_ns BIGINT,        -- End of the last such record.
    placed_ns BIGINT,          -- Their summed duration.
    first_native_id BIGINT,    -- The lowest of the tool's own ids for its records.
    last_native_id BIGINT      -- The highest.
);
