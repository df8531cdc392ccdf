-- Memory over time on the GPU with the highest peak: each bin's most, and what is left after it.
WITH events AS MATERIALIZED (
    FROM memory_events
    SEMI JOIN _memory_sources USING (run, source_id, device)
    WHERE run = $run AND allocated_bytes IS NOT NULL AND time_ns IS NOT NULL
),

fullest AS (
    SELECT source_id, device, min(time_ns) AS origin, max(time_ns) - origin + 1 AS span_ns
    FROM events
    GROUP BY source_id, device
    ORDER BY max(allocated_bytes) DESC, source_id ASC, device ASC
    LIMIT 1
)

SELECT
    s.rank,
    device,
    span_ns,
    (time_ns - origin) * 500 // span_ns / 500 AS place,
    max(allocated_bytes) AS most_bytes,
    arg_max(allocated_bytes, (time_ns, position)) AS last_bytes,
    max(reserved_bytes) AS reserved_bytes
FROM events
INNER JOIN fullest USING (source_id, device)
INNER JOIN sources AS s USING (run, source_id)
GROUP BY ALL
ORDER BY place
