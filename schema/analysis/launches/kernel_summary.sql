-- One row per kernel of a run, with what every tool knows about it. Percentages are weighted by
-- launch time. Where launches are untimed or replayed, a summary of the run gives the times.
WITH summarised AS (
    SELECT run, kernel_id, kernel_name, tool, launches, timed, total_ns
    FROM _best_times
    WHERE has_times AND NOT supplies AND run IN (SELECT c.run FROM _captures AS c WHERE c.supplies)
),

-- A union, not a full join, so that a filter on `run` reaches every scan.
listed AS (
    SELECT *, false AS is_summary FROM _launched_kernels
    UNION ALL BY NAME
    SELECT *, true AS is_summary FROM summarised
),

-- One tool gives all of a run's times, so that they add up.
marked AS (
    SELECT *, is_summary = bool_or(is_summary) OVER (PARTITION BY run) AS gives_times FROM listed
)

SELECT
    run,  -- Name of the run.
    kernel_id,  -- The kernel under any spelling; see `kernels`.
    min(kernel_name) AS kernel_name,  -- Name as the run's best tool spells it.
    any_value(tool) FILTER (gives_times) AS tool,  -- The tool whose launches and times these are.
    (sum(launches) FILTER (gives_times))::BIGINT AS launches,  -- Number of launches.
    (sum(total_ns) FILTER (gives_times))::BIGINT AS total_ns,  -- GPU time of all its launches.
    -- Mean time of a launch.
    any_value(total_ns / nullif(timed, 0)) FILTER (gives_times) AS mean_ns,
    any_value(config) AS config,  -- Its Triton configurations.
    any_value(registers) AS registers,  -- Most registers per thread in any launch.
    any_value(occupancy_pct) AS occupancy_pct,
    any_value(compute_pct) AS compute_pct,
    any_value(memory_pct) AS memory_pct,
    any_value(tensor_pct) AS tensor_pct,
    -- Static instructions in its longest SASS body.
    any_value(instruction_count) AS instruction_count,
    -- Most static LDL and STL instructions in any of its bodies.
    any_value(spill_instructions) AS spill_instructions,
    any_value(function_ids) AS function_ids,  -- Those bodies.
    any_value(dram_pct) AS dram_pct,  -- DRAM throughput against its peak.
    -- The unit of `memory_pct`: DRAM, L2, L1 or shared memory, or several if launches differ.
    any_value(memory_unit) AS memory_unit,
    any_value(kernel_label) AS kernel_label  -- The short name that tables print.
FROM marked
LEFT JOIN (SELECT run, kernel_id, kernel_label FROM kernels) USING (run, kernel_id)
GROUP BY run, kernel_id
