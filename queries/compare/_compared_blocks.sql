-- The blocks that each compared GPU allocated, where, and whether they are alive at its peak.
-- $base: a run, or KEY=VALUE for all runs with that tag
-- $new: a run or KEY=VALUE, for the other side
WITH peaks AS MATERIALIZED (
    FROM _compared_peaks($base, $new)
),

of_snapshots AS (
    SELECT
        p.side, p.rank, b.python_line, b.operator_name, b.size_bytes,
        -- The frame that the line calls, which stays the same when the line moves.
        b.stack[list_position(b.stack, b.python_line) + 1] AS callee,
        coalesce(b.start_position <= p.peak_position, true)
        AND coalesce(b.end_position > p.peak_position, true) AS is_alive
    FROM memory_blocks AS b
    INNER JOIN peaks AS p USING (run, source_id, device)
    WHERE b.start_position IS NOT NULL OR b.stack_id IS NOT NULL
),

traced AS (
    SELECT
        p.side, p.rank, run, source_id, e.thread_id, e.time_ns, e.size_bytes,
        -- A block is alive at the peak if the last event at its address until then allocated it.
        lead(e.position) OVER (
            PARTITION BY p.side, run, source_id, device, e.address ORDER BY e.time_ns, e.position
        ) IS NULL AS is_alive
    FROM memory_events AS e
    INNER JOIN peaks AS p USING (run, source_id, device)
    WHERE NOT p.is_snapshot AND e.address IS NOT NULL
        AND (e.time_ns, e.position) <= (p.peak_ns, p.peak_position)
),

outermost AS (
    SELECT
        run, source_id, thread_id, stack_id, start_ns,
        start_ns + duration_ns AS end_ns,
        replace(name, 'autograd::engine::evaluate_function: ', '') AS name
    FROM _operators
    SEMI JOIN peaks USING (run, source_id)
    WHERE parent_id IS NULL
),

of_traces AS (
    SELECT
        t.side, t.rank, t.size_bytes, t.is_alive,
        if(o.end_ns >= t.time_ns, k.python_line, NULL) AS python_line,
        if(o.end_ns >= t.time_ns, o.name, NULL) AS operator_name
    FROM traced AS t
    ASOF LEFT JOIN outermost AS o
        ON t.run = o.run AND t.source_id = o.source_id AND t.thread_id = o.thread_id
        AND t.time_ns >= o.start_ns
    LEFT JOIN _stacks AS k
        ON t.run = k.run AND t.source_id = k.source_id AND o.stack_id = k.stack_id
    WHERE t.size_bytes > 0
)

FROM of_snapshots
UNION ALL BY NAME
FROM of_traces
