-- The peak of memory on each rank's fullest GPU, in each run of a comparison.
-- $base: a run, or KEY=VALUE for all runs with that tag
-- $new: a run or KEY=VALUE, for the other side
WITH runs AS MATERIALIZED (
    FROM _compared_runs($base, $new)
),

gpus AS MATERIALIZED (
    SELECT
        side, run, source_id, device, g.rank, g.is_snapshot,
        max(e.allocated_bytes) AS peak_bytes,
        first(e.position ORDER BY e.allocated_bytes DESC, e.time_ns, e.position) AS peak_position,
        first(e.time_ns ORDER BY e.allocated_bytes DESC, e.time_ns, e.position) AS peak_ns
    FROM memory_events AS e
    INNER JOIN runs USING (run)
    INNER JOIN _memory_sources AS g USING (run, source_id, device)
    WHERE e.allocated_bytes IS NOT NULL
    GROUP BY side, run, source_id, device, g.rank, g.is_snapshot
),

-- Ranks pair up only if every run has the same ones. Otherwise a run's fullest GPU stands for it.
pairing AS (
    SELECT count(DISTINCT ranks) = 1 AS is_by_rank
    FROM (SELECT list_sort(list(DISTINCT rank)) AS ranks FROM gpus GROUP BY side, run)
),

described AS (
    SELECT
        g.* REPLACE (if(is_by_rank, g.rank, NULL) AS rank),
        f.run IS NOT NULL AS has_failed,
        coalesce(n.events = 0, false) AS lacks_history,
        -- A trace covers a few steps, which is less than a snapshot's history does.
        if(g.is_snapshot, NOT n.is_complete OR n.events = 0, bool_or(g.is_snapshot) OVER ())
            AS is_partial
    FROM gpus AS g
    CROSS JOIN pairing
    LEFT JOIN memory_snapshots AS n USING (run, source_id, device)
    LEFT JOIN (SELECT DISTINCT run, source_id, device FROM _memory_failures) AS f
        USING (run, source_id, device)
)

SELECT
    side, run, rank, source_id, device, is_snapshot, peak_bytes, peak_position, peak_ns,
    -- Whether any GPU of the run refused a request. One rank's failure stops the others too.
    bool_or(has_failed) OVER (PARTITION BY side, run) AS ran_out,
    lacks_history,  -- Whether it is a snapshot that shows only its end.
    is_partial  -- Whether a higher peak may lie outside the recorded history.
FROM described
QUALIFY row_number() OVER (
    PARTITION BY side, run, rank ORDER BY peak_bytes DESC, is_partial, source_id, device
) = 1
