-- The rows of `top_kernels` for every run, so that one statement can answer for many.
WITH supplied AS (
    SELECT
        run,
        kernel_set,
        kernel_id,
        sum(sum(timed)) OVER (PARTITION BY run, kernel_id)::BIGINT - 1 AS last_place
    FROM _launch_groups
    SEMI JOIN (FROM _captures WHERE supplies) USING (run, source_id)
    GROUP BY run, kernel_set, kernel_id
),

-- With a kernel's launches in order of time, a duration's are those before the place `until`.
placed AS (
    SELECT
        run,
        kernel_id,
        duration_ns,
        0.5::DOUBLE * last_place AS median_place,
        0.95::DOUBLE * last_place AS p95_place,
        -- A sum of doubles is exact here, and quicker than one of whole numbers.
        sum(launches::DOUBLE) OVER (PARTITION BY run, kernel_id ORDER BY duration_ns) AS until
    FROM _duration_counts
    JOIN supplied USING (run, kernel_set)
),

-- As in `quantile_cont`, a quantile lies between the launches on either side of its place.
neighbours AS (
    SELECT
        run,
        kernel_id,
        median_place,
        p95_place,
        min(if(until > floor(median_place), duration_ns, NULL)) AS below_median,
        min(if(until > ceil(median_place), duration_ns, NULL)) AS above_median,
        min(if(until > floor(p95_place), duration_ns, NULL)) AS below_p95,
        min(if(until > ceil(p95_place), duration_ns, NULL)) AS above_p95
    FROM placed
    GROUP BY run, kernel_id, median_place, p95_place
),

spread AS (
    SELECT
        run,
        kernel_id,
        below_median + (above_median - below_median) * (median_place % 1) AS median_ns,
        below_p95 + (above_p95 - below_p95) * (p95_place % 1) AS p95_ns
    FROM neighbours
)

SELECT
    t.run,
    t.kernel_name,
    t.launches,
    t.total_ns,
    _percent(t.total_ns, sum(t.total_ns) OVER (PARTITION BY t.run)) AS share_pct,
    s.median_ns,
    s.p95_ns,
    t.tool,
    k.kernel_label,
    row_number() OVER (PARTITION BY t.run ORDER BY t.total_ns DESC, t.kernel_name ASC) AS place
FROM _best_times AS t
LEFT JOIN kernels AS k ON t.run = k.run AND t.kernel_id = k.kernel_id
LEFT JOIN spread AS s ON t.run = s.run AND t.kernel_id = s.kernel_id AND t.supplies
