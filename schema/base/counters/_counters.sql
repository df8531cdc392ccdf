-- The common counters of each record, as columns. Other passes fill in those that it lacks.
SELECT
    p.run,
    p.counters_record_id,
    arg_min(occupancy_pct, (pass_order, pass_record_id)) AS occupancy_pct,
    arg_min(theoretical_occupancy_pct, (pass_order, pass_record_id)) AS theoretical_occupancy_pct,
    arg_min(compute_pct, (pass_order, pass_record_id)) AS compute_pct,
    arg_min(memory_pct, (pass_order, pass_record_id)) AS memory_pct,
    arg_min(dram_pct, (pass_order, pass_record_id)) AS dram_pct,
    arg_min(tensor_pct, (pass_order, pass_record_id)) AS tensor_pct,
    coalesce(
        arg_min(dram_bytes, (pass_order, pass_record_id)),
        arg_min(dram_read_bytes, (pass_order, pass_record_id))
        + arg_min(dram_written_bytes, (pass_order, pass_record_id))
    ) AS dram_bytes,
    arg_min(l1_hit_pct, (pass_order, pass_record_id)) AS l1_hit_pct,
    arg_min(l2_hit_pct, (pass_order, pass_record_id)) AS l2_hit_pct,
    arg_min(executed_instructions, (pass_order, pass_record_id)) AS executed_instructions,
    arg_min(ipc, (pass_order, pass_record_id)) AS ipc,
    arg_min(waves, (pass_order, pass_record_id)) AS waves,
    arg_min(memory_unit, (pass_order, pass_record_id)) AS memory_unit
FROM _record_passes AS p
JOIN _record_counters AS c ON c.run = p.run AND c.counters_record_id = p.pass_record_id
GROUP BY p.run, p.counters_record_id
