-- The stretches in which no stream of a GPU ran anything.
-- A step may also begin before the first work, and end after the last.
WITH worked AS (
    SELECT gpu, min(start_ns) AS from_ns, max(start_ns + duration_ns) AS to_ns
    FROM drawn_work
    GROUP BY gpu
),

listed AS (
    SELECT gpu, start_ns, gap_ns AS duration_ns FROM drawn_idle
    UNION ALL
    SELECT gpu, g.from_ns - g.origin_ns, w.from_ns - (g.from_ns - g.origin_ns)
    FROM worked AS w
    INNER JOIN drawn_gpus AS g USING (gpu)
    UNION ALL
    SELECT gpu, w.to_ns, g.to_ns - g.origin_ns - w.to_ns
    FROM worked AS w
    INNER JOIN drawn_gpus AS g USING (gpu)
)

FROM listed WHERE duration_ns > 0
