-- Each GPU's peak, split into parameters, gradients, optimizer state, activations and temporaries.
-- The parts add up to the peak. What the capture does not explain is `unknown`.
-- $run: the run
-- needs: allocation_history
WITH peaks AS MATERIALIZED (
    SELECT
        source_id, device, g.rank,
        m.allocated_bytes AS peak_bytes,
        if(g.is_snapshot, m.position, m.time_ns) AS moment
    FROM memory_events AS m
    INNER JOIN _memory_sources AS g USING (run, source_id, device)
    WHERE run = $run AND m.allocated_bytes IS NOT NULL
        -- A snapshot without a history has only its last state, which is no peak.
        AND source_id NOT IN (
            SELECT source_id
            FROM memory_snapshots
            WHERE run = $run
            GROUP BY source_id
            HAVING max(events) = 0
        )
    QUALIFY row_number() OVER (
        PARTITION BY source_id, device ORDER BY m.allocated_bytes DESC, moment, m.position
    ) = 1
),

known AS MATERIALIZED (
    SELECT source_id, device, b.part, sum(b.size_bytes) AS held_bytes, count(*) AS blocks
    FROM _block_parts($run) AS b
    INNER JOIN peaks AS p USING (source_id, device)
    WHERE b.part IS NOT NULL
        AND coalesce(b.born <= p.moment, true) AND coalesce(b.died > p.moment, true)
    GROUP BY source_id, device, b.part
),

parts AS (
    FROM known
    UNION ALL BY NAME
    SELECT
        source_id, device, 'unknown' AS part,
        p.peak_bytes - coalesce(sum(k.held_bytes), 0) AS held_bytes
    FROM peaks AS p
    LEFT JOIN known AS k USING (source_id, device)
    GROUP BY source_id, device, p.peak_bytes
)

SELECT
    p.rank,  -- Rank of the process, where known.
    device,  -- The GPU.
    -- `parameters`, with buffers; `gradients`; `optimizer state`; `activations`, which a forward
    -- pass made; `temporaries`, which their own pass releases; or `unknown`.
    k.part,
    k.held_bytes::BIGINT AS size_bytes,  -- What it held at the peak.
    _percent(k.held_bytes, p.peak_bytes) AS peak_pct,  -- Its share of the peak.
    k.blocks  -- Blocks that make it up; NULL for `unknown`.
FROM parts AS k
INNER JOIN peaks AS p USING (source_id, device)
WHERE k.held_bytes <> 0
ORDER BY p.peak_bytes DESC, p.rank, device, source_id, k.held_bytes DESC, k.part
