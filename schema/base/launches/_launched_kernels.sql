-- Each kernel among a run's launches, with its builds and its counters, weighted by launch time.
SELECT
    u.run,
    u.kernel_id,
    min(u.kernel_name) AS kernel_name,
    min(u.tool) AS tool,
    sum(u.launches) AS launches,
    sum(u.launches) FILTER (u.total_ns IS NOT NULL) AS timed,
    sum(u.total_ns) AS total_ns,
    string_agg(DISTINCT b.config, '; ' ORDER BY b.config) AS config,
    max(u.registers) AS registers,
    weighted_avg(c.occupancy_pct, u.weight) AS occupancy_pct,
    weighted_avg(c.compute_pct, u.weight) AS compute_pct,
    weighted_avg(c.memory_pct, u.weight) AS memory_pct,
    _memory_units(c.memory_unit, u.weight) AS memory_unit,
    weighted_avg(c.dram_pct, u.weight) AS dram_pct,
    weighted_avg(c.tensor_pct, u.weight) AS tensor_pct,
    max(f.instruction_count) AS instruction_count,
    max(f.spill_instructions) AS spill_instructions,
    list_sort(list(DISTINCT u.function_id) FILTER (u.function_id IS NOT NULL)) AS function_ids
FROM _usage AS u
LEFT JOIN _counters AS c ON c.run = u.run AND c.counters_record_id = u.counters_record_id
LEFT JOIN compilations AS b ON b.run = u.run AND b.compilation_hash = u.compilation_hash
LEFT JOIN _run_functions AS f ON f.run = u.run AND f.function_id = u.function_id
GROUP BY u.run, u.kernel_id
