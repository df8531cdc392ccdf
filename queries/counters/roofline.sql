-- Each kernel against the roofline of DRAM bandwidth and arithmetic peak, in Nsight Compute's own times. Of tensor
-- operations, only those of the kernel's main data type count.
-- $run: the run
-- needs: flops
WITH counted AS (
    SELECT
        p.*, c.dram_bytes, c.memory_unit,
        -- A fused multiply-add is two operations, and a half-precision or packed instruction works on two values.
        [{
            unit: regexp_extract(e.key, '_op_([fdh])', 1),
            flops: e.value * if(contains(e.key, 'fma'), 2, 1) * if(regexp_matches(e.key, '_op_h|2_pred_on'), 2, 1) * if(ends_with(e.key, '.sum'), 1,
                coalesce(m['smsp__cycles_elapsed.avg'], m['smsp__cycles_elapsed.avg.per_second'] * m['gpu__time_duration.sum'] / 1e9))
        } FOR e IN map_entries(m) IF regexp_matches(e.key, '^smsp__sass.*pred_on\.sum(\.per_cycle_elapsed)?$')
            AND NOT map_contains(m, replace(e.key, '.per_cycle_elapsed', '') || if(ends_with(e.key, '.sum'), '!', ''))] AS scalar,
        -- Tensor counters nest, so only the largest counts. Of equal ones, the most specific has the right peak.
        list_max([{flops: e.value, depth: length(e.key), unit: e.key} FOR e IN map_entries(m)
            IF regexp_matches(e.key, '^sm__ops_path_tensor.*\.sum$')]) AS tensor,
        list_sum([s.flops FOR s IN scalar]) AS scalar_flops,
        tensor['flops'] AS tensor_flops,
        -- Without the tensor counters, a kernel that uses tensor cores would seem to do almost nothing.
        if(tensor_flops IS NULL AND c.tensor_pct > 2, NULL, coalesce(scalar_flops + tensor_flops, scalar_flops, tensor_flops)) AS flops,
        list_max([{flops: s.flops, unit: s.unit} FOR s IN scalar]) AS most,
        if(most['flops'] > 0, most['unit'], 'f') AS unit,
        m['sm__cycles_elapsed.avg.per_second'] * if(
            tensor_flops > coalesce(scalar_flops, 0),
            m[tensor['unit'] || '.peak_sustained'],
            m['sm__sass_thread_inst_executed_op_' || unit || 'fma_pred_on.sum.peak_sustained'] * if(unit = 'h', 4, 2)
        ) AS peak,
        m['dram__bytes.sum.peak_sustained'] * m['dram__cycles_elapsed.avg.per_second'] AS bandwidth
    FROM _profiles($run, '_op_[fdh](fma|add|mul)2?_pred_on\.sum|^sm__ops_path_tensor.*\.sum(\.peak_sustained)?$|_cycles_elapsed\.avg|^dram__bytes\.sum\.peak|^gpu__time_duration\.sum$') AS p
    JOIN _counters AS c ON c.run = $run AND c.counters_record_id = p.counters_record_id
)
SELECT
    min(kernel_name) AS kernel_name,  -- The kernel.
    sum(total_ns)::BIGINT AS total_ns,  -- Time of its launches that have counters, on the timeline if there is one.
    sum(flops * launches) / nullif(sum(dram_bytes * launches), 0) AS flops_per_byte,  -- Operations per byte of DRAM traffic.
    1e9 * sum(flops * launches) / sum(counters_total_ns) AS flops_per_s,  -- Operations per second.
    1e9 * sum(dram_bytes * launches) / sum(counters_total_ns) AS dram_bytes_per_s,  -- DRAM traffic per second.
    weighted_avg(peak, weight) AS peak_flops_per_s,  -- Peak of the unit that does most of its arithmetic.
    weighted_avg(bandwidth, weight) AS peak_bytes_per_s,  -- Peak DRAM bandwidth.
    if(flops_per_byte * peak_bytes_per_s < peak_flops_per_s, 'memory', if(peak_flops_per_s + peak_bytes_per_s IS NULL, NULL, 'compute')
    ) AS roof,  -- The peak that limits it at its operations per byte: compute, or memory, which here is DRAM alone.
    if(roof = 'memory', _percent(dram_bytes_per_s, peak_bytes_per_s), if(roof = 'compute', _percent(flops_per_s, peak_flops_per_s), NULL)
    ) AS roof_pct,  -- Its rate as a share of that peak.
    CASE
        WHEN roof_pct > 100 AND roof = 'compute' THEN 'over the peak: other units may do some of its arithmetic'
        WHEN roof_pct > 100 THEN 'over the peak: its counters may come from replays that differ'
    END AS peak_note,  -- The likely cause, if that share is over 100%.
    -- Its busiest memory unit, as in `bottlenecks`. Unless that is DRAM, it can be bound by memory far below this roof.
    _memory_units(counted.memory_unit, weight) AS memory_unit
FROM counted
WHERE flops IS NOT NULL
GROUP BY kernel_id
ORDER BY total_ns DESC, kernel_name
