-- Each kernel's occupancy and what limits it. A kernel whose launches have different limits has a row for each.
-- $run: the run
-- needs: occupancy
WITH limited AS (
    SELECT
        *, [{blocks: e.value, name: e.key[25:]} FOR e IN map_entries(m) IF starts_with(e.key, 'launch__occupancy_limit_')] AS limits,
        list_min(limits).blocks AS blocks
    FROM _profiles($run, '^launch__(occupancy_limit_|waves_per)|^sm__(warps_active\.avg\.pct|maximum_warps_per_active_cycle_pct)')
    WHERE m IS NOT NULL
)
SELECT
    min(kernel_name) AS kernel_name,  -- The kernel.
    sum(total_ns)::BIGINT AS total_ns,  -- Time of these launches, on the timeline if there is one.
    weighted_avg(m['sm__warps_active.avg.pct_of_peak_sustained_active'], weight) AS occupancy_pct,  -- Achieved, weighted by time.
    weighted_avg(m['sm__maximum_warps_per_active_cycle_pct'], weight) AS theoretical_pct,  -- What its resources allow.
    nullif(array_to_string(list_sort([l.name FOR l IN limits IF l.blocks = blocks]), ', '), ''
    ) AS limiter,  -- The resources that allow the fewest blocks.
    min(blocks)::BIGINT AS blocks_per_sm,  -- How many they allow.
    max(registers) AS registers,  -- Registers per thread.
    weighted_avg(m['launch__waves_per_multiprocessor'], weight) AS waves  -- How many times the grid fills the GPU; under 1, it cannot.
FROM limited
GROUP BY kernel_id, limiter
ORDER BY total_ns DESC, kernel_name, limiter
