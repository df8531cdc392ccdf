-- One row per GPU of an allocator snapshot, with its state when the file was saved.
CREATE TABLE memory_snapshots (
    device INTEGER,          -- The process's number for the GPU.
    allocated_bytes BIGINT,  -- Memory in use.
    reserved_bytes BIGINT,   -- Memory that the allocator holds, in use or cached.
    events BIGINT,           -- Events in its history; 0 if none was recorded.
    is_complete BOOLEAN,     -- Whether the history reaches back to an empty allocator.
    start_ns BIGINT,         -- Time of the first event, since 1970; NULL if events have no times.
    end_ns BIGINT,           -- Time of the last event.
    end_position BIGINT,     -- The `position` of the state at the end, which follows every event.
    is_expandable BOOLEAN,   -- Whether the allocator uses expandable segments.
    max_split_bytes BIGINT,  -- Blocks of this size or more are never split; NULL for no limit.
    configuration VARCHAR,   -- The text of `PYTORCH_CUDA_ALLOC_CONF`, where the file has it.
    settings VARCHAR         -- All of the allocator's settings as JSON, where the file has them.
);

-- One row per block that an allocator snapshot shows. `memory_blocks` adds its stack.
CREATE TABLE _memory_blocks (
    device INTEGER,          -- The process's number for the GPU.
    block_id BIGINT,         -- Number of the block in its source.
    address BIGINT,          -- Where it is.
    size_bytes BIGINT,       -- Its size as the allocator counts it, after rounding.
    requested_bytes BIGINT,  -- The size that was asked for, where the file says.
    start_ns BIGINT,         -- When it was allocated; NULL if before the history, or without times.
    end_ns BIGINT,           -- When it was released; NULL if it never was, or without times.
    start_position BIGINT,   -- The `position` of its allocation; NULL if before the history.
    end_position BIGINT,     -- The `position` of its release; NULL if it is alive at the end.
    segment_id BIGINT,       -- Its segment; see `memory_segments`.
    pool VARCHAR,            -- Its private pool, such as a CUDA graph's; NULL for the default one.
    stream BIGINT,           -- The handle of its stream; 0 is the default stream.
    stack_id BIGINT,         -- The stack that allocated it, if one was recorded.
    annotation VARCHAR       -- The innermost `record_function` range open at its allocation.
);

-- One row per distinct stack of an allocator snapshot.
CREATE TABLE _memory_stacks (
    stack_id BIGINT,        -- Number of the stack in its source.
    python_line VARCHAR,    -- The user's innermost line, as `file(line): function`.
    stack VARCHAR[],        -- The Python frames, outermost first, in the same form.
    operator_name VARCHAR,  -- From C++ frames, the node of the backward pass or outermost operator.
    is_backward BOOLEAN,    -- Whether it is in a backward pass; NULL if the frames cannot show it.
    is_optimizer BOOLEAN    -- Whether it is in an optimizer.
);

-- One row per segment of an allocator snapshot: memory that the allocator got from the driver, and
-- cuts into blocks. An expandable segment has a row for each stretch that was mapped at once.
CREATE TABLE memory_segments (
    device INTEGER,         -- The process's number for the GPU.
    segment_id BIGINT,      -- Number of the segment in its source.
    address BIGINT,         -- Where it begins.
    size_bytes BIGINT,      -- Its size.
    start_ns BIGINT,        -- When it was reserved; NULL if before the history, or without times.
    end_ns BIGINT,          -- When it was given back; NULL if it never was, or without times.
    start_position BIGINT,  -- The `position` at which it was reserved; NULL if before the history.
    end_position BIGINT,    -- The `position` at which it was given back; NULL if it never was.
    stream BIGINT,          -- The handle of the stream whose requests it serves.
    pool VARCHAR,           -- Its private pool, such as a CUDA graph's; NULL for the default one.
    is_small BOOLEAN,       -- Whether it serves requests of up to 1 MiB, and no others.
    is_expandable BOOLEAN   -- Whether it is part of an expandable segment.
);

-- One row per request that the allocator refused, with its state at that moment.
CREATE TABLE _memory_failures (
    device INTEGER,                  -- The process's number for the GPU.
    time_ns BIGINT,                  -- When it failed; NULL if events have no times.
    position BIGINT,                 -- Its place among the source's `memory_events`.
    requested_bytes BIGINT,          -- The size that was asked for.
    device_free_bytes BIGINT,        -- Memory that the driver had free on the GPU.
    allocated_bytes BIGINT,          -- Memory in use.
    reserved_bytes BIGINT,           -- Memory that the allocator held, in use or cached.
    largest_free_bytes BIGINT,       -- The largest free block of the request's stream and pool.
    private_free_bytes BIGINT,       -- Free memory in private pools, such as CUDA graphs'.
    other_stream_free_bytes BIGINT,  -- Free memory of the default pool that other streams own.
    pending_free_bytes BIGINT,       -- Released memory that another stream was still using.
    is_expandable BOOLEAN,           -- Whether the allocator uses expandable segments.
    stream BIGINT,                   -- The handle of the request's stream.
    stack_id BIGINT,                 -- The stack that asked, if one was recorded.
    annotation VARCHAR               -- The innermost `record_function` range open then.
);

-- One row per `record_function` range in an allocator snapshot, such as an optimizer's step.
CREATE TABLE memory_annotations (
    device INTEGER,         -- The process's number for the GPU.
    name VARCHAR,           -- Its text.
    start_ns BIGINT,        -- Its start, since 1970; NULL if the file has only its end.
    end_ns BIGINT,          -- Its end; NULL if it never closed.
    start_position BIGINT,  -- The `position` of the first event at or after its start.
    end_position BIGINT     -- The `position` of the first event after its end.
);
