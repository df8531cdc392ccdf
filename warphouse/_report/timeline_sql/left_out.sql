-- The stretches outside the steady steps, on each GPU that has steps.
WITH edges AS (
    SELECT gpu, start_ns, start_ns + wall_ns AS end_ns FROM drawn_steps WHERE NOT is_warmup
    UNION ALL
    SELECT gpu, unnest([from_ns, to_ns]) AS at_ns, at_ns
    FROM drawn_gpus
    SEMI JOIN drawn_steps USING (gpu)
),

preceded AS (
    SELECT
        gpu,
        lag(end_ns) OVER (PARTITION BY gpu ORDER BY start_ns, end_ns) AS since_ns,
        start_ns AS until_ns
    FROM edges
)

SELECT gpu, since_ns - origin_ns AS start_ns, until_ns - origin_ns AS end_ns
FROM preceded
INNER JOIN drawn_gpus USING (gpu)
WHERE until_ns > since_ns
ORDER BY gpu, start_ns
