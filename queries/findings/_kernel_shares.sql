-- Each kernel's share of the kernel time, in the steady steps that are not odd if there are any.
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
)

SELECT
    t.kernel_id,
    t.kernel_name,
    t.total_ns,
    _percent(t.total_ns, sum(t.total_ns) OVER () + coalesce(g.graph_ns, 0)) AS share_pct,
    EXISTS (FROM in_steps) AS is_steady
FROM timed AS t
CROSS JOIN (SELECT sum(graph_ns) AS graph_ns FROM graphs) AS g
