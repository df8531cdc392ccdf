-- Each step on each GPU, and what bounds it: the host, compute, communication, copies or latency.
-- $run: the run
-- needs: found_steps
WITH parts AS (
    SELECT
        timeline_id,
        step,
        sum(if(part = 'compute', time_ns, 0))::BIGINT AS compute_ns,
        sum(if(part = 'communication', time_ns, 0))::BIGINT AS communication_ns,
        sum(if(part = 'copy', time_ns, 0))::BIGINT AS copy_ns,
        sum(if(part = 'idle', time_ns, 0))::BIGINT AS idle_ns,
        sum(if(idle_cause <> 'queued', time_ns, 0)) AS waiting_ns
    FROM _step_costs
    JOIN _owners USING (run, owner_id)
    WHERE run = $run
    GROUP BY timeline_id, step
)

SELECT
    rank,
    device,
    step,
    wall_ns,
    -- host, compute, communication, copies or latency: the part with most of the critical path.
    -- In a step that `critical_path` does not stand for, it is the part that takes longest.
    _step_bound(
        if(is_warmup OR odd.step IS NOT NULL, NULL, path_bound),
        _longest_part(compute_ns, communication_ns, copy_ns, waiting_ns, idle_ns - waiting_ns),
        _percent(waiting_ns, wall_ns)
    ) AS bound,
    compute_ns,  -- Time in which a compute kernel or a whole graph ran.
    communication_ns,  -- Time in communication that those did not hide.
    copy_ns,  -- Time in copies that no kernel hid.
    idle_ns,  -- Time in which nothing ran.
    launches,  -- Kernels launched in the step.
    is_warmup,
    kind,
    is_whole
FROM steps
JOIN parts USING (timeline_id, step)
LEFT JOIN _path_bounds USING (run, kind)
LEFT JOIN (SELECT timeline_id, step FROM _odd_steps($run)) AS odd USING (timeline_id, step)
WHERE run = $run
ORDER BY rank, device, timeline_id, step
