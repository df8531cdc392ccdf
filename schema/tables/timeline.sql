-- One row per NVTX range, PyTorch annotation or PyTorch operator.
CREATE TABLE ranges (
    kind VARCHAR,        -- `range` for the user's own, `operator` for the framework's.
    name VARCHAR,        -- Its text.
    start_ns BIGINT,     -- Start on the source's own clock.
    duration_ns BIGINT,  -- Time on the host; NULL if it never closed.
    process_id BIGINT,   -- The process.
    thread_id BIGINT,    -- The thread that opened it.
    arguments VARCHAR    -- An operator's input shapes and types, as JSON, where they were recorded.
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
    correlation_id BIGINT  -- The host call that asked for it.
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
