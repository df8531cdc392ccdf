-- The peak of each GPU's memory, and what holds it. The rows after a peak add up to it.
-- $run: the run
-- $rank = NULL: only this rank
-- $step = NULL: the peak within this step of a trace
-- $limit = 10: how many holders to name for each peak
-- needs: allocations
WITH events AS MATERIALIZED (
    SELECT
        m.*,
        _rank(s.tags, s.rank) AS rank,
        row_number() OVER (ORDER BY m.time_ns, m.position) AS nth
    FROM _memory_places AS m
    JOIN _sources AS s ON s.run = m.run AND s.source_id = m.source_id
    WHERE m.run = $run AND m.allocated_bytes IS NOT NULL
        AND ($rank IS NULL OR _rank(s.tags, s.rank) = $rank::INTEGER)
        AND (
            $step IS NOT NULL
            OR (m.source_id, m.device) IN (
                SELECT (g.source_id, g.device) FROM _memory_sources AS g WHERE g.run = $run
            )
        )
),

snapshots AS MATERIALIZED (
    FROM _snapshot_peaks($run)
    WHERE $step IS NULL
),

trace_peaks AS (
    SELECT *
    FROM events
    WHERE $step IS NULL OR step = $step::BIGINT
    QUALIFY row_number() OVER (
        PARTITION BY source_id, device ORDER BY allocated_bytes DESC, nth
    ) = 1
),

-- A block is alive at the peak if the last event at its address until then allocated it.
trace_blocks AS (
    SELECT e.*
    FROM events AS e
    JOIN trace_peaks AS p ON p.source_id = e.source_id AND p.device = e.device AND e.nth <= p.nth
    WHERE e.address IS NOT NULL
    QUALIFY e.nth = max(e.nth) OVER (PARTITION BY e.source_id, e.device, e.address)
        AND e.size_bytes > 0
),

peaks AS MATERIALIZED (
    FROM trace_peaks
    UNION ALL BY NAME
    FROM snapshots WHERE is_peak AND ($rank IS NULL OR rank = $rank::INTEGER)
),

alive AS (
    FROM trace_blocks
    UNION ALL BY NAME
    FROM snapshots WHERE NOT is_peak
),

holders AS (
    SELECT
        source_id, device, phase, operator_name, python_line,
        regexp_replace(module_path[-1], '_\d+$', '') AS module,
        sum(size_bytes) AS held_bytes,
        count(*) AS blocks,
        row_number() OVER (
            PARTITION BY source_id, device
            ORDER BY held_bytes DESC, phase, module, operator_name, python_line
        ) AS place
    FROM alive
    GROUP BY source_id, device, phase, module, operator_name, python_line
),

listed AS (
    SELECT
        source_id, device, 'peak' AS kind, allocated_bytes AS held_bytes, phase,
        module_path[-1] AS module, operator_name, python_line, step, time_ns, reserved_bytes
    FROM peaks
    UNION ALL BY NAME
    SELECT *, 'held' AS kind
    FROM holders
    WHERE place <= $limit::BIGINT
    UNION ALL BY NAME
    SELECT source_id, device, 'other' AS kind, sum(held_bytes) AS held_bytes, sum(blocks) AS blocks
    FROM holders
    WHERE place > $limit::BIGINT
    GROUP BY source_id, device
    UNION ALL BY NAME
    SELECT
        source_id, device, 'before recording' AS kind,
        p.allocated_bytes - coalesce(sum(h.held_bytes), 0) AS held_bytes
    FROM peaks AS p
    LEFT JOIN holders AS h USING (source_id, device)
    GROUP BY source_id, device, p.allocated_bytes
    HAVING p.allocated_bytes > coalesce(sum(h.held_bytes), 0)
)

SELECT
    p.rank,  -- Rank of the process, where known.
    l.device,  -- The GPU.
    -- `peak`; `held` by one place in the program; `other` for the places past the limit; or
    -- allocated `before recording` began, as weights and optimizer state usually are.
    l.kind,
    l.held_bytes::BIGINT AS size_bytes,  -- Memory in use.
    _percent(l.held_bytes, p.allocated_bytes) AS peak_pct,  -- Its share of the peak.
    l.blocks::BIGINT AS allocations,  -- Blocks that make it up.
    l.phase,  -- The phase that reached the peak, or that allocated the blocks.
    l.module,  -- Likewise, the innermost module. Holders of one class are counted together.
    -- Likewise, the outermost operator, or the node of the backward pass.
    replace(l.operator_name, 'autograd::engine::evaluate_function: ', '') AS operator_name,
    l.step,  -- The step of the peak.
    l.time_ns,  -- Its time, on the source's own clock.
    l.reserved_bytes,  -- What the allocator held then, in use or cached.
    l.python_line  -- From a snapshot, the user's line that reached the peak or allocated them.
FROM listed AS l
JOIN peaks AS p ON p.source_id = l.source_id AND p.device = l.device
ORDER BY
    p.allocated_bytes DESC, p.rank, l.device, l.source_id,
    l.kind <> 'peak', l.kind = 'other', l.held_bytes DESC, l.place
