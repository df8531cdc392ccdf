-- One row per NVTX range, PyTorch annotation or PyTorch operator.
CREATE TABLE ranges (
    kind VARCHAR,            -- `range` for the user's own, `operator` for the framework's.
    name VARCHAR,            -- Its text.
    start_ns BIGINT,         -- Start on the source's own clock.
    duration_ns BIGINT,      -- Time on the host; NULL if it never closed.
    process_id BIGINT,       -- The process.
    thread_id BIGINT,        -- The thread that opened it.
    arguments VARCHAR,       -- An operator's inputs as JSON: `dims`, `types`, `strides`, `values`.
    sequence_number BIGINT,  -- Autograd's number, which a forward and its backward operator share.
    is_backward BOOLEAN,     -- True if `sequence_number` is that of its forward operator.
    details VARCHAR          -- Other arguments as JSON, such as a collective's or Inductor's.
);

-- One row per call of a Python function or an `nn.Module`.
CREATE TABLE python_calls (
    name VARCHAR,        -- `nn.Module: Linear_0` or `path.py(12): f`, without any address.
    start_ns BIGINT,     -- Start on the source's own clock.
    duration_ns BIGINT,  -- Time until it returned.
    process_id BIGINT,   -- The process.
    thread_id BIGINT     -- The thread.
);

-- One row per wait for the GPU. The host waits, except in `stream wait event`, where a stream does.
CREATE TABLE synchronizations (
    kind VARCHAR,           -- Its object: `context`, `stream`, `event` or `stream wait event`.
    start_ns BIGINT,        -- Start on the source's own clock.
    duration_ns BIGINT,     -- Time that the call took.
    device INTEGER,         -- The tool's number for the GPU.
    stream BIGINT,          -- The stream that is waited for, or that is made to wait.
    process_id BIGINT,      -- The process.
    correlation_id BIGINT,  -- The host call that asked for it.
    event_stream BIGINT,    -- The stream on which the awaited event was recorded.
    event_id BIGINT,        -- The awaited event; see `event_records`.
    event_sync_id BIGINT,   -- Which of that event's records is awaited.
    event_correlation_id BIGINT  -- The host call that made that record, where the tool says.
);

-- One row per record of a CUDA event on a stream.
CREATE TABLE event_records (
    device INTEGER,         -- The tool's number for the GPU.
    stream BIGINT,          -- The stream.
    process_id BIGINT,      -- The process.
    correlation_id BIGINT,  -- The host call that recorded it.
    event_id BIGINT,        -- The event, within its process.
    event_sync_id BIGINT    -- Tells the records of one event apart.
);

-- One row per stretch that the profiler reports as overhead. Most are its own work, such as
-- flushing its buffers, and some are the driver's, such as loading a module.
CREATE TABLE profiler_overhead (
    name VARCHAR,        -- What it did, as the tool names it.
    start_ns BIGINT,     -- Start on the source's own clock.
    duration_ns BIGINT,  -- Its length.
    process_id BIGINT,   -- The process, where the tool says.
    thread_id BIGINT     -- The thread, where the tool says.
);

-- One row per host thread that the file names. Programs that did not use the GPU are left out.
CREATE TABLE threads (
    process_id BIGINT,  -- The process.
    thread_id BIGINT,   -- The thread.
    name VARCHAR        -- Its name, such as `pt_autograd_0`.
);

-- One row per allocation or release of GPU memory by the framework's allocator. A snapshot also has
-- rows of size 0: where only the reserved or free memory changes, and for its first and last state.
CREATE TABLE memory_events (
    device INTEGER,          -- The tool's number for the GPU.
    time_ns BIGINT,          -- When the host asked, on the source's own clock.
    allocated_bytes BIGINT,  -- Memory in use on that GPU afterwards.
    reserved_bytes BIGINT,   -- Memory that the allocator holds afterwards, in use or cached.
    size_bytes BIGINT,       -- Size of the block; negative for a release.
    address BIGINT,          -- Where the block is.
    process_id BIGINT,       -- The process.
    thread_id BIGINT,        -- The thread that asked.
    position BIGINT,         -- Rises through the file, which orders events of equal time.
    block_id BIGINT,         -- In a snapshot, the block; see `memory_blocks`.
    fragmented_bytes BIGINT,   -- In a snapshot, free memory in segments that are partly in use.
    largest_free_bytes BIGINT  -- In a snapshot, the largest free block of any stream or pool.
);

-- One row per CUDA or HIP call on the host.
CREATE TABLE host_calls (
    name VARCHAR,          -- The function called.
    start_ns BIGINT,       -- Start on the source's own clock.
    duration_ns BIGINT,    -- Time until it returned.
    process_id BIGINT,     -- The process.
    thread_id BIGINT,      -- The thread.
    correlation_id BIGINT  -- Within the process, the `native_id` of what it launched.
);

-- One row per memory copy or fill on the GPU.
CREATE TABLE copies (
    kind VARCHAR,          -- HtoD, DtoH, DtoD, PtoP, memset and so on.
    start_ns BIGINT,       -- Start on the source's own clock.
    duration_ns BIGINT,    -- Time on the GPU.
    size_bytes BIGINT,     -- Bytes moved. `nsys stats` rounds this.
    device INTEGER,        -- The tool's number for the GPU.
    stream BIGINT,         -- The tool's number for the stream.
    process_id BIGINT,     -- The process.
    correlation_id BIGINT, -- The host call that asked for it.
    is_pageable BOOLEAN    -- Whether its host memory is not pinned; NULL if unknown or absent.
);

-- One row per CUDA graph that was traced as a whole. It is GPU time, but its kernels are not in `launches`.
CREATE TABLE graph_launches (
    graph_id BIGINT,       -- The tool's number for the graph.
    start_ns BIGINT,       -- Start on the source's own clock.
    duration_ns BIGINT,    -- Time on the GPU.
    device INTEGER,        -- The tool's number for the GPU.
    stream BIGINT,         -- The tool's number for the stream.
    process_id BIGINT,     -- The process.
    correlation_id BIGINT, -- The host call that launched it.
    call_start_ns BIGINT,  -- When that call began.
    range_path VARCHAR[]   -- The ranges open at that call, outermost first.
);

-- One row per sample of a device-wide GPU metric.
CREATE TABLE counter_samples (
    device INTEGER,  -- The tool's number for the GPU.
    name VARCHAR,    -- The metric as Nsight Systems names it.
    time_ns BIGINT,  -- When it was sampled, on the source's own clock.
    value DOUBLE,    -- Its value, in `unit`.
    unit VARCHAR     -- Base unit.
);

-- One row per scope that a warp ran inside a kernel, from a Proton instrumentation trace. Scopes nest.
CREATE TABLE scopes (
    kernel_name VARCHAR,    -- The kernel.
    name VARCHAR,           -- The scope.
    sm INTEGER,             -- The multiprocessor.
    cta INTEGER,            -- The block.
    warp INTEGER,           -- The warp.
    start_cycles BIGINT,    -- Start, in cycles.
    duration_cycles BIGINT  -- Length, in cycles. The clock rate is unknown, so use shares.
);

-- One row per node of a Proton tree. Values are the node's own, without its children's.
CREATE TABLE call_tree (
    node_id BIGINT,               -- Number of the node in its source.
    parent_id BIGINT,             -- Its parent; NULL for the root.
    name VARCHAR,                 -- Scope, frame or kernel.
    path VARCHAR[],               -- Names from below the root down to this node.
    device INTEGER,               -- The tool's number for the GPU.
    launches BIGINT,              -- Launches, on a kernel's node.
    duration_ns BIGINT,           -- GPU time, on a kernel's node.
    metrics MAP(VARCHAR, DOUBLE)  -- Every other number, such as flops, bytes, cycles and stall samples.
);

-- One row per launch of a compiled kernel and line of the model that it computes, where the trace
-- has Inductor's provenance.
CREATE TABLE model_lines (
    record_id BIGINT,    -- The launch; see `launches`.
    python_line VARCHAR  -- The innermost line outside PyTorch, as `file(line): function`.
);
