-- The metrics that fill each column. Where a record has several, the lowest choice counts.
WITH named(counter, choice, name) AS (
    VALUES
        ('occupancy_pct', 1, 'sm__warps_active.avg.pct_of_peak_sustained_active'),
        ('theoretical_occupancy_pct', 1, 'sm__maximum_warps_per_active_cycle_pct'),
        ('compute_pct', 1, 'sm__throughput.avg.pct_of_peak_sustained_elapsed'),
        ('memory_pct', 1, 'gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed'),
        ('dram_pct', 1, 'gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed'),
        ('dram_pct', 2, 'dram__throughput.avg.pct_of_peak_sustained_elapsed'),
        ('l2_pct', 1, 'lts__throughput.avg.pct_of_peak_sustained_elapsed'),
        ('l1_pct', 1, 'l1tex__throughput.avg.pct_of_peak_sustained_elapsed'),
        ('l1_active_pct', 1, 'l1tex__throughput.avg.pct_of_peak_sustained_active'),
        ('shared_pct', 1,
            'l1tex__data_pipe_lsu_wavefronts_mem_shared.sum.pct_of_peak_sustained_elapsed'),
        ('tensor_pct', 1, 'sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active'),
        ('tensor_pct', 2, 'sm__pipe_tensor_cycles_active_v2.avg.pct_of_peak_sustained_active'),
        ('tensor_pct', 3, 'sm__pipe_tensor_op_hmma_cycles_active.avg.pct_of_peak_sustained_active'),
        ('tensor_pct', 4,
            'sm__pipe_tensor_op_hmma_cycles_active_v2.avg.pct_of_peak_sustained_active'),
        ('dram_bytes', 1, 'dram__bytes.sum'),
        ('l1_hit_pct', 1, 'l1tex__t_sector_hit_rate.pct'),
        ('l2_hit_pct', 1, 'lts__t_sector_hit_rate.pct'),
        ('executed_instructions', 1, 'smsp__inst_executed.sum'),
        ('executed_instructions', 2, 'sm__inst_executed.sum'),
        ('ipc', 1, 'sm__inst_executed.avg.per_cycle_active'),
        ('waves', 1, 'launch__waves_per_multiprocessor'),
        ('dram_read_bytes', 1, 'dram__bytes_read.sum'),
        ('dram_read_bytes', 2, 'dram__bytes_op_read.sum'),
        ('dram_written_bytes', 1, 'dram__bytes_write.sum'),
        ('dram_written_bytes', 2, 'dram__bytes_op_write.sum'),
        ('dram_bytes_per_s', 1, 'dram__bytes.sum.per_second'),
        ('clock_hz', 1, 'sm__cycles_elapsed.avg.per_second'),
        ('clock_hz', 2, 'gpc__cycles_elapsed.avg.per_second'),
        ('duration_ns', 1, 'gpu__time_duration.sum')
),

-- Any tool fills a column with a metric of that column's own name.
wanted AS (
    FROM named
    UNION
    SELECT counter, 0, counter FROM named
),

exports AS (
    SELECT source_id, row_number() OVER (ORDER BY export_order, source_id) AS exactness
    FROM _captures
),

chosen AS (
    SELECT
        r.source_id,
        r.counters_record_id,
        w.counter,
        -- By choice, then by export. One number is quicker to compare than a pair.
        arg_min(m.value, (w.choice::BIGINT << 32) + e.exactness) AS value
    FROM metrics AS m
    INNER JOIN wanted AS w USING (name)
    INNER JOIN exports AS e ON m.source_id = e.source_id
    INNER JOIN exported_records AS r ON m.record_id = r.record_id
    GROUP BY ALL
),

measured AS (
    SELECT
        source_id,
        counters_record_id,
        max(if(counter = 'occupancy_pct', value, NULL)) AS occupancy_pct,
        max(if(counter = 'theoretical_occupancy_pct', value, NULL)) AS theoretical_occupancy_pct,
        max(if(counter = 'compute_pct', value, NULL)) AS compute_pct,
        max(if(counter = 'memory_pct', value, NULL)) AS memory_pct,
        max(if(counter = 'dram_pct', value, NULL)) AS dram_pct,
        max(if(counter = 'l2_pct', value, NULL)) AS l2_pct,
        max(if(counter = 'l1_pct', value, NULL)) AS l1_pct,
        max(if(counter = 'l1_active_pct', value, NULL)) AS l1_active_pct,
        max(if(counter = 'shared_pct', value, NULL)) AS shared_pct,
        max(if(counter = 'tensor_pct', value, NULL)) AS tensor_pct,
        max(if(counter = 'l1_hit_pct', value, NULL)) AS l1_hit_pct,
        max(if(counter = 'l2_hit_pct', value, NULL)) AS l2_hit_pct,
        max(if(counter = 'executed_instructions', value, NULL)) AS executed_instructions,
        max(if(counter = 'ipc', value, NULL)) AS ipc,
        max(if(counter = 'waves', value, NULL)) AS waves,
        max(if(counter = 'clock_hz', value, NULL)) AS clock_hz,
        max(if(counter = 'dram_read_bytes', value, NULL)) AS dram_read_bytes,
        max(if(counter = 'dram_written_bytes', value, NULL)) AS dram_written_bytes,
        max(if(counter = 'dram_bytes', value, NULL)) AS dram_bytes,
        max(if(counter = 'dram_bytes_per_s', value, NULL)) AS dram_bytes_per_s,
        max(if(counter = 'duration_ns', value, NULL)) AS duration_ns
    FROM chosen
    GROUP BY ALL
),

-- `memory_pct` is the highest of several units' shares, so its unit is the one whose share it is.
-- Exports round their values, and a unit's own share also covers a few parts that it leaves out.
explained AS (
    SELECT
        *,
        0.05 AS rounding_pct,
        memory_pct - rounding_pct AS reached_pct,
        -- L1 and shared memory are one unit. Its load is shared memory's if most of it is.
        if(shared_pct > memory_pct / 2, 'shared memory', 'L1') AS l1_unit,
        CASE
            WHEN coalesce(memory_pct, 0) = 0 THEN NULL
            WHEN dram_pct >= reached_pct THEN 'DRAM'
            WHEN abs(l1_pct - memory_pct) <= rounding_pct THEN l1_unit
            WHEN l2_pct >= greatest(reached_pct, l1_pct) THEN 'L2'
            WHEN l1_pct >= reached_pct THEN l1_unit
            -- A details page has only L1's share of its active cycles, which is an upper bound.
            WHEN l1_pct IS NULL AND l1_active_pct >= reached_pct AND dram_pct + l2_pct IS NOT NULL
                THEN l1_unit
        END AS memory_unit
    FROM measured
)

SELECT
    * REPLACE (
        coalesce(
            dram_bytes,
            dram_read_bytes + dram_written_bytes,
            round(dram_bytes_per_s * duration_ns / 1e9)
        ) AS dram_bytes
    )
FROM explained
