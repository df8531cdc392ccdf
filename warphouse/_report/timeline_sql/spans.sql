-- Everything that is drawn as a bar. `track` is a stream or a thread.
WITH host AS (
    SELECT
        source_id, process_id, thread_id, name, start_ns, duration_ns,
        'operators' AS lane
    FROM _operators
    WHERE run = getvariable('drawn_run') AND parent_id IS NULL
    UNION ALL
    SELECT source_id, process_id, thread_id, name, start_ns, duration_ns, 'calls'
    FROM host_calls
    WHERE run = getvariable('drawn_run')
),

listed AS (
    SELECT gpu, 'stream' AS lane, stream AS track, 1 AS depth, kind, name, start_ns, duration_ns
    FROM drawn_work
    UNION ALL
    SELECT gpu, 'idle', 0, 1, 'idle', 'idle', start_ns, duration_ns
    FROM drawn_gaps
    UNION ALL
    SELECT gpu, 'ranges', thread_id, depth, 'range', name, start_ns, duration_ns
    FROM drawn_ranges
    UNION ALL
    SELECT g.gpu, h.lane, h.thread_id, 1, 'host', h.name, h.start_ns - g.origin_ns, h.duration_ns
    FROM host AS h
    JOIN drawn_gpus AS g
        ON g.source_id = h.source_id AND coalesce(g.process_id = h.process_id, true)
    UNION ALL
    SELECT gpu, lane, 0, depth, 'step', name, start_ns, duration_ns
    FROM drawn_periods
    UNION ALL
    SELECT gpu, 'path', 0, 1, 'path-' || lower(side), side, start_ns - origin_ns, duration_ns
    FROM drawn_path
    JOIN drawn_gpus USING (gpu)
    UNION ALL BY NAME
    SELECT
        gpu, 'steps' AS lane, 0 AS track, 1 AS depth, 'step' AS kind, step,
        concat(
            _step_noun(kind), ' ', step,
            CASE WHEN NOT is_whole THEN ' (not whole)' WHEN is_warmup THEN ' (warm-up)' END
        ) AS name,
        start_ns - origin_ns AS start_ns,
        wall_ns AS duration_ns
    FROM drawn_steps
    JOIN drawn_gpus USING (gpu)
)

SELECT * REPLACE (coalesce(track, -1) AS track), start_ns + duration_ns AS end_ns
FROM listed
WHERE duration_ns > 0
    AND start_ns + duration_ns > 0
    AND start_ns < getvariable('drawn_end_ns')
