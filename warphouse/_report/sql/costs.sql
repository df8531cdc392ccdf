-- What owns a mean steady step of a mean GPU. Without steps, the kernels' whole time stands in.
WITH owners AS MATERIALIZED (
    FROM _mean_step($run, NULL, $kind, $with_odd)
),

gpus AS (
    SELECT count(DISTINCT (gpu_id, rank, device)) AS gpus FROM owners
)

SELECT
    o.phase,
    -- The innermost module, and the one around it, by class.
    array_to_string(list_reverse([_module_class(name) FOR name IN o.module_path[-2:]]), ' in ')
        AS module,
    o.operator_name AS operator,
    o.kernel_name,
    coalesce(k.kernel_key, o.kernel_name) AS kernel_key,
    o.idle_cause,
    o.part,
    o.steps IS NOT NULL AS is_step,
    o.step_kind,
    _step_noun(o.step_kind) AS step_noun,
    sum(o.time_ns) / any_value(gpus.gpus) AS time_ns,
    sum(o.kernel_ns) / any_value(gpus.gpus) AS kernel_ns,
    sum(o.launches) / any_value(gpus.gpus) AS launches
FROM owners AS o
CROSS JOIN gpus
LEFT JOIN _kernel_names AS k ON k.run = $run AND o.kernel_name = k.kernel_name
GROUP BY ALL
