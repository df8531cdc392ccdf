-- Each record with counters, in any export of the capture `source_id`.
CREATE TABLE _exported_records (
    record_id BIGINT,          -- The record.
    export_order INTEGER,      -- Its export's place, the most exact first.
    counters_record_id BIGINT  -- The record of the same launch in the export that stands for all.
);

-- The common counters of each record, as columns.
CREATE TABLE _record_counters (
    counters_record_id BIGINT,         -- The record.
    -- Achieved occupancy: the warps on an active SM, as a share of the most that it can hold.
    occupancy_pct DOUBLE,
    theoretical_occupancy_pct DOUBLE,  -- Occupancy that its resources allow.
    compute_pct DOUBLE,                -- Busiest compute unit, against its peak.
    -- Busiest memory unit, against its peak. It may be a cache or shared memory, and not DRAM.
    memory_pct DOUBLE,
    dram_pct DOUBLE,                   -- DRAM throughput against its peak.
    tensor_pct DOUBLE,                 -- Share of active cycles in which the tensor cores worked.
    dram_bytes DOUBLE,                 -- Bytes read from and written to DRAM.
    l1_hit_pct DOUBLE,                 -- Share of the sectors asked of L1 that it held.
    l2_hit_pct DOUBLE,                 -- Share of the sectors asked of L2 that it held.
    executed_instructions DOUBLE,      -- Instructions executed, counted once for each warp.
    ipc DOUBLE,                        -- Instructions per active SM cycle.
    clock_hz DOUBLE,                   -- The SM clock while it ran.
    waves DOUBLE,                      -- How many times the grid fills the GPU.
    dram_read_bytes DOUBLE,            -- One half of `dram_bytes`, which a pass may hold alone.
    dram_written_bytes DOUBLE,         -- The other half.
    memory_unit VARCHAR                -- The unit of `memory_pct`: DRAM, L2, L1 or shared memory.
);
