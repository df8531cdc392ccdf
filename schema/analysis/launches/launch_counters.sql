-- One row per launch, with the common counters as columns. They are NULL where none was measured.
SELECT
    l.run,
    l.record_id,
    l.kernel_id,
    l.kernel_name,
    l.duration_ns,
    l.ncu_duration_ns,
    l.ncu_match,
    l.registers,
    c.occupancy_pct,
    c.theoretical_occupancy_pct,
    c.compute_pct,
    c.memory_pct,
    c.dram_pct,
    c.tensor_pct,
    c.dram_bytes,
    c.l1_hit_pct,
    c.l2_hit_pct,
    c.executed_instructions,
    c.ipc,
    c.waves,
    l.counters_record_id,
    l.counters_match,
    c.memory_unit,  -- The unit that `memory_pct` is of: DRAM, L2, L1 or shared memory.
    l.kernel_label
FROM launches AS l
LEFT JOIN _counters AS c ON c.run = l.run AND c.counters_record_id = l.counters_record_id
