-- One row per call of an operator, in any source.
CREATE TABLE _operators (
    operator_id BIGINT,      -- Key of the call.
    parent_id BIGINT,        -- The operator that called it.
    name VARCHAR,            -- Its name, such as aten::mm.
    start_ns BIGINT,         -- Start on the source's own clock.
    duration_ns BIGINT,      -- Time on the host.
    process_id BIGINT,       -- The process.
    thread_id BIGINT,        -- The thread.
    arguments VARCHAR,       -- Its inputs' shapes, types, strides and scalar values, as JSON.
    details VARCHAR,         -- What else the profiler says of it, as JSON.
    sequence_number BIGINT,  -- Autograd's number, shared by a forward operator and its backward.
    is_backward BOOLEAN,     -- Whether it is a part of the backward pass.
    forward_id BIGINT,       -- If so, the forward operator whose gradient it computes.
    stack_id BIGINT,         -- Its Python stack; in the backward pass, its forward operator's.
    launches BIGINT,         -- Kernels in its source that it launched itself.
    kernel_ns BIGINT         -- Their summed GPU time.
);

-- The distinct operators and arguments of a source, which are few beside their calls.
CREATE TABLE _operator_arguments (
    name VARCHAR,      -- The operator.
    arguments VARCHAR  -- Its inputs, as in `_operators`.
);

-- One row per distinct Python stack of a source.
CREATE TABLE _stacks (
    stack_id BIGINT,        -- Hash of the frames.
    frames VARCHAR[],       -- Its frames and modules, outermost first.
    module_path VARCHAR[],  -- The modules that it runs in, outermost first.
    python_line VARCHAR,    -- The innermost function outside PyTorch and Python's own library.
    is_loading BOOLEAN,     -- Whether it is inside a data loader.
    place_id BIGINT         -- Hash of those three.
);

-- When each thread was in each stack. The spans nest.
CREATE TABLE _stack_spans (
    process_id BIGINT,   -- The process.
    thread_id BIGINT,    -- The thread.
    start_ns BIGINT,     -- Start on the source's own clock.
    duration_ns BIGINT,  -- Time until its innermost frame returned.
    stack_id BIGINT      -- The stack.
);

-- Where the program was at each host call that gave the GPU work.
CREATE TABLE _call_sites (
    process_id BIGINT,      -- The process.
    correlation_id BIGINT,  -- The call.
    operator_id BIGINT,     -- The innermost operator.
    operator_name VARCHAR,  -- Its name.
    is_backward BOOLEAN,    -- Whether it is a part of the backward pass.
    work_id BIGINT,         -- Hash of its name and arguments.
    stack_id BIGINT,        -- The Python stack; in the backward pass, the forward operator's.
    place_id BIGINT         -- Hash of that stack's modules and line.
);
