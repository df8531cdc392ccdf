-- The kernels that take longest, in the steady steps if there are any, and what holds them back.
-- $run: the run
-- $kind: a kind of step, or NULL for the run's main kind
WITH blocks AS (
    SELECT
        kernel_id,
        max(registers * list_product(regexp_extract_all(shape, '\d+')[4:]::BIGINT[]))
            AS block_registers
    FROM _launch_groups
    WHERE run = $run
    GROUP BY kernel_id
),

kernels AS (
    SELECT
        t.kernel_name,
        t.total_ns,
        t.share_pct,
        k.* EXCLUDE (kernel_name, total_ns),
        blocks.block_registers
    FROM _kernel_shares($run, $kind) AS t
    LEFT JOIN (FROM _launched_kernels WHERE run = $run) AS k USING (kernel_id)
    LEFT JOIN blocks USING (kernel_id)
),

diagnosed AS (
    SELECT
        kernels.*,
        _bound(compute_pct, memory_pct) AS bound,
        CASE
            WHEN coalesce(spill_instructions, 0) = 0 THEN NULL
            WHEN registers >= all_registers OR block_registers >= all_block_registers THEN 'spills'
            ELSE 'local memory'
        END AS local_use,
        occupancy_pct < low_occupancy_pct AND compute_pct < busy_compute_pct AS has_low_occupancy
    FROM kernels, _finding_limits
    WHERE share_pct >= least_pct
    QUALIFY row_number() OVER (ORDER BY total_ns DESC, kernel_name) <= most_kernels
)

SELECT
    'kernel' AS kind,
    kernel_name,
    total_ns AS at_stake_ns,
    share_pct,
    list_filter(
        [bound, local_use, if(has_low_occupancy, 'occupancy', NULL)],
        lambda cause: cause IS NOT NULL
    ) AS causes,
    bound,
    compute_pct,
    memory_pct,
    memory_unit,
    dram_pct,
    local_use,
    spill_instructions,
    if(has_low_occupancy, occupancy_pct, NULL) AS low_occupancy_pct
FROM diagnosed
