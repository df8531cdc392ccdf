-- The kernels that take longest, in the steady steps if there are any, and what holds them back.
-- $run: the run
-- $kind: a kind of step, or NULL for the run's main kind
WITH owners AS MATERIALIZED (
    SELECT run, kernel_name, category, steps, time_ns, kernel_ns
    FROM _owner_means($run, NULL, $kind, with_odd := false)
    JOIN _owners USING (owner_id)
    WHERE run = $run
),

in_steps AS MATERIALIZED (
    SELECT kernel_id, min(kernel_name) AS kernel_name, sum(kernel_ns * steps) AS total_ns
    FROM owners
    JOIN _kernel_names USING (run, kernel_name)
    GROUP BY kernel_id
),

timed AS (
    FROM in_steps
    UNION ALL
    SELECT kernel_id, kernel_name, total_ns
    FROM _best_times
    WHERE run = $run AND NOT EXISTS (FROM in_steps)
),

-- Graphs that were traced whole hold kernels too.
graphs AS (
    SELECT sum(time_ns * steps) AS graph_ns FROM owners WHERE category = 'graph'
    UNION ALL
    SELECT sum(duration_ns) FROM graph_launches WHERE run = $run AND NOT EXISTS (FROM in_steps)
),

blocks AS (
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
        _percent(t.total_ns, sum(t.total_ns) OVER () + coalesce(g.graph_ns, 0)) AS share_pct,
        k.* EXCLUDE (kernel_name, total_ns),
        blocks.block_registers
    FROM timed AS t
    CROSS JOIN (SELECT sum(graph_ns) AS graph_ns FROM graphs) AS g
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
