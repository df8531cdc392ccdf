-- Kernels by total GPU time. Without a timeline, a summary of the run comes before Nsight Compute's
-- samples, and has no median or percentile.
-- $run: the run
-- needs: times
WITH supplied AS (
    SELECT DISTINCT kernel_set, kernel_id
    FROM _launch_groups
    WHERE run = $run
        AND source_id IN (SELECT source_id FROM _captures WHERE run = $run AND supplies)
),

durations AS (
    SELECT kernel_id, duration_ns, sum(launches)::BIGINT AS launches
    FROM _duration_counts
    JOIN supplied USING (kernel_set)
    WHERE run = $run
    GROUP BY kernel_id, duration_ns
),

-- With a kernel's launches in order of time, a duration's are those before the place `until`.
placed AS (
    SELECT
        kernel_id,
        duration_ns,
        sum(launches) OVER (PARTITION BY kernel_id ORDER BY duration_ns)::BIGINT AS until,
        sum(launches) OVER (PARTITION BY kernel_id)::BIGINT - 1 AS last_place
    FROM durations
),

-- As in `quantile_cont`, a quantile lies between the launches on either side of its place.
neighbours AS (
    SELECT
        kernel_id,
        fraction,
        fraction::DOUBLE * last_place AS place,
        min(duration_ns) FILTER (until > floor(place)) AS below_ns,
        min(duration_ns) FILTER (until > ceil(place)) AS above_ns
    FROM placed
    CROSS JOIN (VALUES (0.5), (0.95)) AS wanted (fraction)
    GROUP BY kernel_id, fraction, place
),

spread AS (
    SELECT
        kernel_id,
        list(below_ns + (above_ns - below_ns) * (place - floor(place)) ORDER BY fraction)
            AS quantiles
    FROM neighbours
    GROUP BY kernel_id
)

SELECT
    t.kernel_name,  -- The kernel.
    t.launches,  -- Number of launches.
    t.total_ns,  -- GPU time over all of them.
    _percent(t.total_ns, sum(t.total_ns) OVER ()) AS share_pct,  -- Share of all kernels' time.
    s.quantiles[1] AS median_ns,  -- Median time of a launch.
    s.quantiles[2] AS p95_ns,  -- 95th percentile, interpolated.
    t.tool  -- The tool that timed it.
FROM _best_times AS t
LEFT JOIN spread AS s ON s.kernel_id = t.kernel_id AND t.supplies
WHERE t.run = $run
ORDER BY total_ns DESC, kernel_name
