-- Nsight Compute's advice, ranked by the GPU time that it could save in the run. The estimates overlap, so do not add them.
-- $run: the run
-- $kernel = NULL: one kernel
-- needs: rules
WITH given AS (
    SELECT c.counters_record_id, r.*, row_number() OVER (PARTITION BY r.record_id, r.rule ORDER BY r.speedup_pct DESC, r.message) AS place
    FROM rules AS r
    JOIN _capture_records AS c ON c.run = r.run AND c.record_id = r.record_id
    WHERE r.run = $run AND r.kind <> 'INF'
    QUALIFY rank() OVER (PARTITION BY c.counters_record_id ORDER BY c.export_order, r.source_id) = 1
)
SELECT
    min(u.kernel_name) AS kernel_name,  -- The kernel.
    g.rule,  -- Name of the rule.
    round(sum(u.total_ns * g.speedup_pct / 100) FILTER (g.speedup_kind = 'global'))::BIGINT AS saving_ns,  -- Estimated saving.
    weighted_avg(g.speedup_pct, u.weight) AS speedup_pct,  -- The estimate, weighted by launch time.
    min(g.speedup_kind) AS speedup_kind,  -- `global` if it is of the kernel's time, `local` if of one unit's efficiency.
    arg_max(g.message, (u.weight, g.message)) AS message  -- The advice on its longest launches.
FROM given AS g
JOIN _usage AS u ON u.run = $run AND u.counters_record_id = g.counters_record_id
WHERE _is_kernel(u.kernel_name, $kernel)
GROUP BY u.kernel_id, g.rule, g.place
ORDER BY saving_ns DESC NULLS LAST, sum(u.weight) DESC, kernel_name, g.rule, g.place
