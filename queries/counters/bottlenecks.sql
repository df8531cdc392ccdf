-- What bounds each kernel, ranked by its GPU time. A kernel under 60% of both peaks is bound by
-- latency.
-- $run: the run
-- needs: throughput
WITH stalls AS (
    SELECT kernel_id, arg_max(reason, (share_pct, reason)) AS reason
    FROM _stalls($run)
    WHERE reason <> 'selected'
    GROUP BY kernel_id
)

SELECT
    k.kernel_name,
    k.total_ns,
    _percent(k.total_ns, sum(k.total_ns) OVER ()) AS share_pct,  -- Share of all kernels' time.
    -- compute, memory or latency; NULL if no launch of it was profiled.
    _bound(k.compute_pct, k.memory_pct) AS bound,
    k.compute_pct,
    k.memory_pct,
    k.occupancy_pct,
    s.reason AS top_stall,  -- The commonest reason for which its warps wait.
    CASE
        WHEN greatest(k.compute_pct, k.memory_pct) > 100
            THEN 'over the peak: its counters may come from replays that differ'
    END AS peak_note,  -- The likely cause, if a share of a peak is over 100%.
    k.memory_unit,
    k.kernel_label
FROM kernel_summary AS k
LEFT JOIN stalls AS s USING (kernel_id)
WHERE k.run = $run
ORDER BY k.total_ns DESC, k.kernel_name ASC
