-- For each GPU of a snapshot, the event that reached its peak and each block that was alive then.
-- A trace of the same process adds the phase, module and operator.
-- $run: the run
WITH peaks AS MATERIALIZED (
    SELECT
        run, source_id, device, g.rank, e.position, e.time_ns, e.allocated_bytes, e.reserved_bytes
    FROM memory_events AS e
    INNER JOIN _memory_sources AS g USING (run, source_id, device)
    WHERE run = $run AND g.is_snapshot
    QUALIFY row_number() OVER (
        PARTITION BY source_id, device ORDER BY e.allocated_bytes DESC, e.position ASC
    ) = 1
),

alive AS MATERIALIZED (
    SELECT
        run, source_id, device, p.rank, b.block_id, b.address, b.size_bytes, b.start_ns,
        b.start_position, k.python_line, k.operator_name,
        CASE WHEN k.is_backward THEN 'backward' WHEN k.is_optimizer THEN 'optimizer' END AS phase
    FROM _memory_blocks AS b
    INNER JOIN peaks AS p USING (run, source_id, device)
    LEFT JOIN _memory_stacks AS k USING (run, source_id, stack_id)
    WHERE run = $run
        AND coalesce(b.start_position <= p.position, b.stack_id IS NOT NULL)
        AND coalesce(b.end_position > p.position, true)
),

-- A trace shows an allocation with the same size and total. If it is of the very same execution,
-- one of them also has the address, and the time to within a millisecond.
candidates AS (
    SELECT
        a.source_id, a.block_id, t.step, t.phase, t.module_path, t.operator_name,
        coalesce(
            a.address = t.address AND abs(c.origin_ns + t.time_ns - a.start_ns) <= 1e6, false
        ) AS is_same
    FROM alive AS a
    INNER JOIN memory_events AS e
        ON e.run = $run AND a.source_id = e.source_id AND a.start_position = e.position
    INNER JOIN _memory_places AS t
        ON t.run = $run AND a.device = t.device
        AND a.size_bytes = t.size_bytes AND e.allocated_bytes = t.allocated_bytes
    LEFT JOIN _clocks AS c ON c.run = $run AND t.source_id = c.source_id
    QUALIFY is_same = bool_or(is_same) OVER (PARTITION BY a.source_id, a.block_id)
),

-- Each step repeats an allocation, so there may be several, and they must agree.
traced AS (
    SELECT
        c.source_id,
        c.block_id,
        min(c.step) FILTER (c.is_same) AS step,
        any_value(c.phase) AS phase,
        any_value(c.module_path) AS module_path,
        any_value(c.operator_name) AS operator_name
    FROM candidates AS c
    GROUP BY c.source_id, c.block_id
    HAVING count(DISTINCT (c.phase, c.module_path, c.operator_name)) = 1
),

placed AS MATERIALIZED (
    SELECT
        source_id, a.device, a.start_position, a.size_bytes, a.python_line, t.step, t.module_path,
        coalesce(t.phase, a.phase) AS phase,
        coalesce(t.operator_name, a.operator_name) AS operator_name
    FROM alive AS a
    LEFT JOIN traced AS t USING (source_id, block_id)
)

SELECT
    true AS is_peak,
    p.source_id, p.device, p.rank, p.time_ns, p.allocated_bytes, p.reserved_bytes,
    b.step, b.phase, b.module_path, b.operator_name, b.python_line
FROM peaks AS p
LEFT JOIN placed AS b ON p.source_id = b.source_id AND p.position = b.start_position
UNION ALL BY NAME
SELECT
    false AS is_peak,
    source_id, device, size_bytes, phase, module_path, operator_name, python_line
FROM placed
