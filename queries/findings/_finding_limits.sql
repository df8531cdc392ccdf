-- Every threshold of the findings, as one row.
SELECT
    7 AS most_findings,  -- Beside the fixes, the stalls and those on memory.
    2 AS most_fixes,
    1.75 AS least_combined_factor,  -- A combination is named if it gains this much more than one.
    0.75 AS least_unprofiled_share,  -- If a step may be this much of its traced time, that is said.
    4 AS most_kernels,
    5 AS least_pct,  -- A smaller share of the steps or of the kernel time is not worth a sentence.
    10 AS least_timeline_pct,  -- The same, for a timeline that has no steps.
    15 AS least_module_pct,  -- Some module always takes longest, so that must take more.
    1 AS least_part_pct,  -- A step's sentence leaves out less communication or copying than this.
    5e8 AS least_stall_ns,  -- A GPU that idles this long in one step of the warm-up has stalled.
    0.05 AS start_up_share,  -- A gap of this much of a timeline, in its first half, is start-up.
    25 AS low_occupancy_pct,  -- A kernel with less has too few warps to hide latency.
    60 AS busy_compute_pct,  -- A kernel this near its compute peak needs no more warps.
    30 AS least_fragmented_pct,  -- Healthy programs reserve up to a quarter more than they use.
    1e9 AS least_fragmented_bytes,  -- Less is of no concern on any GPU.
    90 AS near_limit_pct,  -- The CUDA context and fragments take most of what this leaves of a GPU.
    -- A kernel spills when it runs out of registers. Otherwise local memory may be its arrays.
    248 AS all_registers,
    60000 AS all_block_registers
