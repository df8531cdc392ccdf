-- The owners of one step on each GPU, or their means over the steady steps of one kind. In a run
-- without steps, its kernels and their whole time stand in.
-- $run: the run
-- $step: a step's number, or NULL for all but the warm-up
-- $kind = NULL: a kind of step, or NULL for the run's main kind
-- $with_odd = true: whether the steps in `_odd_steps` count
WITH without_steps AS (
    SELECT
        0 AS gpu_id,
        rank,
        device,
        owner_id,
        sum(duration_ns)::DOUBLE AS time_ns,
        count(*)::DOUBLE AS launches,
        time_ns AS kernel_ns
    FROM _launch_records
    JOIN _launch_places USING (run, source_id, record_id)
    JOIN _captures USING (run, source_id)
    WHERE run = $run
        AND $step IS NULL
        AND $kind IS NULL
        AND NOT EXISTS (FROM _steps WHERE run = $run AND NOT is_warmup)
        AND NOT EXISTS (FROM _mixed_runs WHERE run = $run)
    GROUP BY rank, device, owner_id
),

listed AS (
    FROM _owner_means($run, $step, $kind, $with_odd)
    UNION ALL BY NAME
    FROM without_steps
)

SELECT
    t.*,
    o.* EXCLUDE (owner_id),
    sum(t.time_ns) OVER (PARTITION BY t.gpu_id, t.rank, t.device) AS wall_ns
FROM listed AS t
JOIN _owners AS o ON o.run = $run AND o.owner_id = t.owner_id
