-- The step to open on, and when each GPU ran it. Of the main kind's steady steps it is one that
-- has the critical path, and of those the nearest to the median length on the leading GPU.
WITH limits AS (
    -- Of the most that any step has. The path spills into neighbours.
    SELECT 0.9 AS least_path_share
),

candidates AS (
    SELECT *, abs(wall_ns - median(wall_ns) OVER (PARTITION BY gpu)) AS off_median_ns
    FROM drawn_steps
    WHERE wall_ns > 0 AND NOT is_warmup AND kind = (SELECT kind FROM _main_kinds WHERE run = $run)
),

covered AS (
    SELECT
        s.step,
        sum(
            (least(p.start_ns + p.duration_ns, s.start_ns + s.wall_ns)
            - greatest(p.start_ns, s.start_ns)) / s.wall_ns
        ) AS path_share
    FROM candidates AS s
    INNER JOIN drawn_path AS p
        ON s.gpu = p.gpu
        AND p.start_ns < s.start_ns + s.wall_ns
        AND p.start_ns + p.duration_ns > s.start_ns
    GROUP BY s.step
),

with_path AS (
    SELECT step
    FROM covered
    CROSS JOIN limits
    QUALIFY least(path_share, 1) >= least_path_share * least(max(path_share) OVER (), 1)
),

chosen AS (
    SELECT step
    FROM candidates
    ORDER BY step NOT IN (FROM with_path), gpu <> $leader, gpu, off_median_ns, step DESC
    LIMIT 1
)

SELECT gpu, step, start_ns, wall_ns
FROM drawn_steps
JOIN chosen USING (step)
WHERE wall_ns > 0
ORDER BY gpu
