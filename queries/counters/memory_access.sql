-- Uncoalesced global accesses and shared-memory bank conflicts, weighted by launch time.
-- $run: the run
-- needs: memory
WITH counted AS (
    SELECT
        *,
        m['memory_l2_theoretical_sectors_global'] AS sectors,
        m['memory_l2_theoretical_sectors_global_ideal'] AS ideal_sectors,
        m['l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum'] AS loaded_sectors,
        m['l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum'] AS loads,
        m['memory_l1_wavefronts_shared'] AS wavefronts,
        m['memory_l1_wavefronts_shared_ideal'] AS ideal_wavefronts,
        m['l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum'] AS hardware_conflicts,
        m['l1tex__data_pipe_lsu_wavefronts_mem_shared.sum'] AS hardware_wavefronts,
        m['launch__shared_mem_per_block_static']
        + m['launch__shared_mem_per_block_dynamic'] AS shared_bytes
    FROM _profiles(
        $run,
        '^memory_l[12]_|^launch__shared_mem_per_block_(static|dynamic)$'
        || '|^l1tex__data_(bank_conflicts|pipe_lsu_wavefronts)'
        || '|^l1tex__t_(sectors|requests)_pipe_lsu_mem_global_op_ld'
    )
    WHERE len(list_filter(map_keys(m), lambda name: NOT starts_with(name, 'launch__'))) > 0
),

shares AS (
    SELECT
        *,
        100 - _percent(ideal_sectors, sectors) AS uncoalesced,
        -- The hardware counts wavefronts even in a kernel that never touches shared memory.
        CASE
            WHEN wavefronts = 0 THEN NULL
            WHEN ideal_wavefronts IS NOT NULL AND wavefronts IS NOT NULL
                THEN 100 - _percent(ideal_wavefronts, wavefronts)
            WHEN shared_bytes = 0 THEN NULL
            ELSE _percent(hardware_conflicts, hardware_wavefronts)
        END AS conflicts
    FROM counted
)

SELECT
    min(kernel_name) AS kernel_name,  -- The kernel.
    -- Time of its launches that have counters, on the timeline if there is one.
    sum(total_ns)::BIGINT AS total_ns,
    -- Share of its global sectors that perfect coalescing would save.
    weighted_avg(uncoalesced, weight) AS uncoalesced_pct,
    -- Sectors per global load of a warp: 4 for coalesced 32-bit values, 16 for 128-bit.
    weighted_avg(loaded_sectors / nullif(loads, 0), weight) AS sectors_per_load,
    -- Share of its shared-memory wavefronts that conflicts cause; NULL if it has none.
    weighted_avg(conflicts, weight) AS bank_conflict_pct
FROM shares
GROUP BY kernel_id
ORDER BY total_ns DESC, kernel_name
