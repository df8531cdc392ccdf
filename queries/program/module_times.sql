-- A step's time by `nn.Module`, with the modules inside it and its backward pass.
-- Without steps, times are totals over the run.
-- $run: the run
-- $step = NULL: one step's number; else the mean of the steady steps
-- $instances = false: whether to list each module, and not each class under its parents' classes
-- $kind = NULL: a kind of step, such as train or decode; else the one with most time
-- needs: modules, same_work
WITH named AS (
    SELECT
        *,
        if($instances::BOOLEAN, module_path, [_module_class(name) FOR name IN module_path])
            AS names,
        bool_and(module_path IS NULL) FILTER (part = 'idle') OVER (PARTITION BY gpu_id)
            AS is_idle_unplaced
    FROM _mean_step($run, $step, $kind)
),

enclosing AS (
    SELECT *, unnest(range(1, coalesce(length(names), 1) + 1)) AS depth FROM named
)

SELECT
    rank,  -- Rank of the process, where known.
    device,  -- The GPU.
    -- The module, under those around it; NULL for what runs in none.
    array_to_string(names[:depth], ' > ') AS module,
    round(sum(if(part = 'idle', 0, time_ns)))::BIGINT AS gpu_ns,  -- GPU time that it owns.
    -- Time in which the GPU was idle while the host was there. NULL without steps, and where
    -- the host is seen in no module, as when the modules come from another capture.
    if(
        steps IS NULL OR (module IS NOT NULL AND any_value(is_idle_unplaced)),
        NULL,
        round(sum(if(part = 'idle', time_ns, 0)))
    )::BIGINT AS idle_ns,
    _percent(sum(time_ns), any_value(wall_ns)) AS share_pct,  -- Both, as a share of the step.
    sum(launches) AS launches,  -- Kernels that it launches.
    step_kind AS kind  -- The kind of step; see `steps`.
FROM enclosing
GROUP BY gpu_id, rank, device, step_kind, steps, module
ORDER BY rank, device, gpu_id, sum(time_ns) DESC, module
