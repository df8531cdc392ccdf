-- One row per block of a snapshot or a trace, with when it lived and which kind of code made it.
-- `born` and `died` are positions in a snapshot and times in a trace. They are NULL outside the
-- history. Blocks have the same `site_id` if the same stack and operator allocated them.
-- $run: the run
WITH gpus AS MATERIALIZED (
    FROM _memory_sources
    WHERE run = $run
),

snapshot_blocks AS (
    SELECT
        source_id, device, b.block_id, b.size_bytes, b.requested_bytes, b.start_ns,
        b.start_position AS born,
        b.end_position AS died,
        b.stack_id,
        k.operator_name,
        k.is_backward,
        k.is_optimizer
    FROM _memory_blocks AS b
    INNER JOIN gpus USING (run, source_id, device)
    LEFT JOIN _memory_stacks AS k USING (run, source_id, stack_id)
    WHERE run = $run
),

trace_allocations AS (
    SELECT
        source_id, device, m.thread_id, m.position, m.size_bytes, m.time_ns,
        lead(m.time_ns) OVER (
            PARTITION BY source_id, device, m.address ORDER BY m.time_ns, m.position
        ) AS died
    FROM memory_events AS m
    INNER JOIN gpus AS g USING (run, source_id, device)
    WHERE run = $run AND NOT g.is_snapshot AND m.address IS NOT NULL
    QUALIFY m.size_bytes > 0
),

operators AS (
    SELECT source_id, thread_id, name, start_ns, duration_ns, stack_id, is_backward
    FROM _operators
    WHERE run = $run AND parent_id IS NULL AND source_id IN (SELECT source_id FROM gpus)
),

updates AS (
    SELECT source_id, start_ns, duration_ns
    FROM ranges
    WHERE run = $run AND starts_with(name, 'Optimizer.step#')
        AND source_id IN (SELECT source_id FROM gpus)
),

trace_blocks AS (
    SELECT
        a.source_id, a.device, a.size_bytes, a.died,
        a.position AS block_id,
        a.time_ns AS start_ns,
        a.time_ns AS born,
        if(a.time_ns <= o.start_ns + o.duration_ns, o.stack_id, NULL) AS stack_id,
        if(a.time_ns <= o.start_ns + o.duration_ns, o.name, NULL) AS operator_name,
        a.time_ns <= o.start_ns + o.duration_ns AND o.is_backward AS is_backward,
        a.time_ns <= u.start_ns + u.duration_ns AS is_optimizer
    FROM trace_allocations AS a
    ASOF LEFT JOIN operators AS o
        ON a.source_id = o.source_id AND a.thread_id = o.thread_id AND a.time_ns >= o.start_ns
    ASOF LEFT JOIN updates AS u ON a.source_id = u.source_id AND a.time_ns >= u.start_ns
),

stacks AS (
    SELECT source_id, stack_id, python_line, array_to_string(stack, chr(10)) AS frames
    FROM _memory_stacks
    WHERE run = $run
    UNION ALL
    SELECT source_id, stack_id, python_line, array_to_string(frames, chr(10)) AS frames
    FROM _stacks
    WHERE run = $run AND source_id IN (SELECT source_id FROM gpus)
),

-- `buckets` are where DistributedDataParallel gathers gradients.
stack_roles AS MATERIALIZED (
    SELECT source_id, stack_id, python_line, CASE
        WHEN regexp_matches(frames, 'distributed\.py\(\d+\): (_ddp_init_helper|_pre_forward)$')
            THEN 'buckets'
        WHEN regexp_matches(frames, '(?m)nn.modules.\w+\.py\(\d+\): (_apply|__init__)$')
            THEN 'parameters'
        WHEN regexp_matches(frames, '(?m)nn.parameter\.py\(\d+\): (materialize|__deepcopy__)$')
            THEN 'parameters'
        WHEN regexp_matches(frames, '(?m): (from_pretrained|_load_state_dict_into_meta_model)$')
            THEN 'parameters'
        WHEN regexp_matches(frames, '(?m): (_call_impl|forward)$|^nn\.Module: ') THEN 'forward'
        WHEN regexp_matches(frames, '(?m)optim.\w+\.py\(\d+\): (_init_group|load_state_dict)$')
            THEN 'optimizer state'
        WHEN frames <> '' THEN 'other'
    END AS role,
    -- The two frames above the outermost module, since a helper often makes the call.
    regexp_extract(frames, '((?:.+\n)??.+)\n(?:.*nn.modules.\w+\.py|nn\.Module: )', 1)
        AS callers,
    nullif(replace(callers, chr(10), ' > '), '') AS calling_line
    FROM stacks
),

blocks AS (
    FROM snapshot_blocks
    UNION ALL BY NAME
    FROM trace_blocks
)

SELECT
    source_id, b.device, b.block_id, b.size_bytes, b.requested_bytes, b.start_ns, b.born, b.died,
    hash(stack_id, b.operator_name) AS site_id,
    k.python_line,
    if(k.role = 'forward', k.calling_line, NULL) AS calling_line,
    b.operator_name,
    CASE
        WHEN b.is_backward THEN 'backward'
        WHEN b.is_optimizer AND coalesce(k.role, 'other') = 'other' THEN 'optimizer'
        ELSE k.role
    END AS role
FROM blocks AS b
LEFT JOIN stack_roles AS k USING (source_id, stack_id)
