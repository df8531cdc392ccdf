-- Kernels by total GPU time. Without a timeline, the times come from a summary, such as that of
-- `nsys stats`, or else from Nsight Compute. A summary gives no median or percentile.
-- $run: the run
-- needs: times
WITH supplied AS (
    SELECT
        kernel_set,
        kernel_id,
        sum(sum(timed)) OVER (PARTITION BY kernel_id)::BIGINT - 1 AS last_place
    FROM _launch_groups
    WHERE run = $run
        AND source_id IN (SELECT source_id FROM _captures WHERE run = $run AND supplies)
    GROUP BY kernel_set, kernel_id
),

-- With a kernel's launches in order of time, a duration's are those before the place `until`.
placed AS (
    SELECT
        kernel_id,
        duration_ns,
        0.5::DOUBLE * last_place AS median_place,
        0.95::DOUBLE * last_place AS p95_place,
        -- A sum of doubles is exact here, and quicker than one of whole numbers.
        sum(launches::DOUBLE) OVER (PARTITION BY kernel_id ORDER BY duration_ns) AS until
    FROM _duration_counts
    JOIN supplied USING (kernel_set)
    WHERE run = $run
),

-- As in `quantile_cont`, a quantile lies between the launches on either side of its place.
neighbours AS (
    SELECT
        kernel_id,
        median_place,
        p95_place,
        min(if(until > floor(median_place), duration_ns, NULL)) AS below_median,
        min(if(until > ceil(median_place), duration_ns, NULL)) AS above_median,
        min(if(until > floor(p95_place), duration_ns, NULL)) AS below_p95,
        min(if(until > ceil(p95_place), duration_ns, NULL)) AS above_p95
    FROM placed
    GROUP BY kernel_id, median_place, p95_place
),

spread AS (
    SELECT
        kernel_id,
        below_median + (above_median - below_median) * (median_place % 1) AS median_ns,
        below_p95 + (above_p95 - below_p95) * (p95_place % 1) AS p95_ns
    FROM neighbours
)

SELECT
    t.kernel_name,  -- The kernel.
    t.launches,  -- Number of launches.
    t.total_ns,  -- GPU time over all of them.
    _percent(t.total_ns, sum(t.total_ns) OVER ()) AS share_pct,  -- Share of all kernels' time.
    s.median_ns,  -- Median time of a launch.
    s.p95_ns,  -- 95th percentile, interpolated.
    t.tool,  -- The tool that timed it.
    k.kernel_label  -- The short name that tables print.
FROM _best_times AS t
LEFT JOIN kernels AS k ON k.run = t.run AND k.kernel_id = t.kernel_id
LEFT JOIN spread AS s ON s.kernel_id = t.kernel_id AND t.supplies
WHERE t.run = $run
ORDER BY t.total_ns DESC, t.kernel_name
