-- A run's steady step, of the kind `step`, and its large costs. Figures are means over its GPUs,
-- without the odd steps.
-- $run: the run
-- $kind: a kind of step, or NULL for the run's main kind
-- $with_small = false: whether to list every cost and class of module, however small
WITH owners AS MATERIALIZED (
    SELECT
        * REPLACE (time_ns / gpus AS time_ns, launches / gpus AS launches),
        time_ns * steps AS total_ns
    FROM _owner_means($run, NULL, $kind, with_odd := false)
    JOIN _owners USING (owner_id)
    CROSS JOIN (SELECT count(DISTINCT gpu_id) AS gpus FROM _chosen_steps($run, NULL, $kind))
    WHERE run = $run
),

-- A job is bound by its hosts only if each of its GPUs waits for one.
waiting AS (
    SELECT _percent(sum(if(idle_cause <> 'queued', time_ns, 0)), sum(time_ns)) AS own_pct
    FROM owners
    GROUP BY gpu_id
),

whole AS MATERIALIZED (
    SELECT
        sum(time_ns) AS step_ns,
        sum(total_ns) AS all_steps_ns,
        sum(launches) AS step_launches,
        max(steps) AS steady_steps,
        any_value(step_kind) AS step_kind,
        _percent(sum(if(part = 'compute', time_ns, 0)), step_ns) AS compute_pct,
        _percent(sum(if(part = 'communication', time_ns, 0)), step_ns) AS communication_pct,
        _percent(sum(if(part = 'copy', time_ns, 0)), step_ns) AS copy_pct,
        _percent(sum(if(part = 'idle', time_ns, 0)), step_ns) AS idle_pct,
        _percent(sum(if(idle_cause <> 'queued', time_ns, 0)), step_ns) AS waiting_pct,
        _longest_part(compute_pct, communication_pct, copy_pct, waiting_pct, idle_pct - waiting_pct)
            AS longest_part,
        _step_bound(any_value(path_bound), longest_part, (SELECT min(own_pct) FROM waiting))
            AS bound
    FROM owners
    LEFT JOIN _path_bounds AS p ON p.run = $run AND p.kind = owners.step_kind
    HAVING step_ns > 0
),

topics AS (
    SELECT
        CASE
            WHEN part <> 'compute' THEN part
            WHEN category = 'graph' THEN 'graph'
        END AS kind,
        -- Both are the host's own work of launching.
        if(idle_cause = 'python', 'launch overhead', idle_cause) AS subject,
        phase AS place,
        time_ns,
        total_ns,
        if(idle_cause = 'python', time_ns, 0) AS python_ns
    FROM owners
    WHERE kind IS NOT NULL
    UNION ALL
    SELECT 'module', _module_class(module_path[-1]), operator_name, time_ns, total_ns, 0
    FROM owners
    WHERE part = 'compute' AND module_path IS NOT NULL
),

places AS (
    SELECT kind, subject, place, sum(time_ns) AS place_ns, sum(total_ns) AS total_ns,
        sum(python_ns) AS python_ns
    FROM topics
    GROUP BY ALL
),

summed AS (
    SELECT
        kind,
        subject,
        sum(place_ns) AS time_ns,
        sum(total_ns) AS total_ns,
        sum(python_ns) AS python_ns,
        arg_max_null(place, (place_ns, place)) AS main_place,
        max(place_ns) AS main_place_ns
    FROM places
    GROUP BY kind, subject
),

costs AS (
    SELECT summed.*, step_launches, _percent(time_ns, step_ns) AS share_pct
    FROM summed, whole, _finding_limits
    WHERE $with_small::BOOLEAN OR share_pct >= if(kind = 'module', least_module_pct, least_pct)
    QUALIFY $with_small::BOOLEAN
        OR kind <> 'module'
        OR time_ns = max(time_ns) OVER (PARTITION BY kind)
),

stacks AS (
    SELECT count(*) > 0 AS has_stacks
    FROM _stacks
    WHERE run = $run AND source_id IN (SELECT source_id FROM _steps WHERE run = $run)
)

SELECT
    kind,
    total_ns AS at_stake_ns,
    share_pct,
    if(kind = 'idle', [subject], []) AS causes,
    time_ns,  -- In one step.
    subject,  -- The class of module, or why the GPU is idle.
    python_ns,
    step_launches,
    main_place,  -- The phase or the operator that has most of the time.
    main_place_ns
FROM costs
UNION ALL BY NAME
SELECT
    'step' AS kind,
    all_steps_ns AS at_stake_ns,
    100 AS share_pct,
    [bound] AS causes,
    step_ns AS time_ns,
    steady_steps,
    bound,
    compute_pct,
    communication_pct,
    copy_pct,
    idle_pct,
    has_stacks,
    step_kind
FROM whole, stacks
