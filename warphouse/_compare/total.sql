-- The total kernel time, which stands in for the step where a side has none. The kernels' noises
-- are added up and not averaged out, since one process's kernels are slow or fast together.
WITH total AS (
    SELECT
        sum(base_ns)::BIGINT AS base_ns,
        sum(delta_ns)::BIGINT AS delta_ns,
        coalesce(sum(base_ns * (ratio_high - ratio_low) / 2), 0) AS noise_ns
    FROM memory.main.compared_kernels
    WHERE delta_ns IS NOT NULL
)

SELECT
    base_ns,
    base_ns + delta_ns AS new_ns,
    delta_ns,
    delta_ns + noise_ns AS delta_high_ns,
    CASE
        WHEN delta_ns > noise_ns THEN 'slower'
        WHEN -delta_ns > noise_ns THEN 'faster'
        WHEN abs(delta_ns) <= 0.05 * base_ns THEN 'same'  -- As for a kernel.
        ELSE 'unclear'
    END AS verdict
FROM total
WHERE base_ns > 0
