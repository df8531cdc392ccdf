-- The steady steps of each run's main kind, of processes whose work is the run's.
WITH on_host AS (
    SELECT
        run,
        timeline_id,
        step,
        host_start_ns,
        lead(host_start_ns) OVER in_order AS next_start_ns,
        -- Where no like step follows, the pause before this one stands for the pause after it.
        host_start_ns + host_ns
        + coalesce(greatest(host_start_ns - lag(host_start_ns + host_ns) OVER in_order, 0), 0)
            AS likely_end_ns
    FROM _periods
    WHERE level = 'step'
    WINDOW in_order AS (PARTITION BY timeline_id ORDER BY step)
),

copying AS (
    SELECT run, timeline_id, step, sum(time_ns) AS copy_ns
    FROM _step_costs
    INNER JOIN _owners USING (run, owner_id)
    WHERE part = 'copy'
    GROUP BY run, timeline_id, step
)

SELECT
    s.*,
    t.recording,
    p.host_start_ns,
    least(p.likely_end_ns, p.next_start_ns) AS host_end_ns,
    -- The share of its timeline's steps that launch as much as it does, and likewise copy much.
    count(*) OVER (PARTITION BY run, timeline_id, s.launches, (c.copy_ns > s.wall_ns / 10) IS true)
    / count(*) OVER (PARTITION BY run, timeline_id) AS like_share
FROM _steps AS s
INNER JOIN _timelines AS t USING (run, timeline_id)
INNER JOIN _main_kinds USING (run, kind)
INNER JOIN on_host AS p USING (run, timeline_id, step)
LEFT JOIN copying AS c USING (run, timeline_id, step)
WHERE NOT s.is_warmup AND s.launches + s.graph_ns > 0
