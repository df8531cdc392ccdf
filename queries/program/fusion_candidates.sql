-- Sequences of short kernels that recur in the steady steps, and are worth fusing or putting in a
-- CUDA graph. Those that a graph already replays are left out.
-- $run: the run
-- $short_us = 10: the longest that a short kernel takes, in microseconds
-- $least = 3: the fewest kernels in a sequence
-- $limit = 20: how many
-- needs: found_steps
WITH steady AS MATERIALIZED (
    SELECT source_id, device, step, count(*) OVER (PARTITION BY timeline_id) AS steps
    FROM steps
    WHERE run = $run AND NOT is_warmup
    QUALIFY row_number() OVER (PARTITION BY source_id, device, step ORDER BY launches DESC) = 1
),

listed AS (
    SELECT
        l.source_id, l.rank, l.device, l.stream, l.step, l.seq, l.kernel_id, l.kernel_name,
        l.phase, l.operator_name, l.start_ns, l.duration_ns,
        _module_class(l.module_path[-1]) AS module,
        s.steps,
        l.duration_ns <= 1000 * $short_us::DOUBLE
        AND _is_graph_launch(l.call_name) IS NOT true AS is_short
    FROM launches AS l
    JOIN steady AS s USING (source_id, device, step)
    WHERE l.run = $run
),

-- A sequence ends at a long kernel, and where the phase or the module changes.
marked AS (
    SELECT
        *,
        hash(is_short, phase, module) AS place,
        coalesce(place <> lag(place) OVER along, true) AS begins
    FROM listed
    WINDOW along AS (PARTITION BY source_id, device, stream, step ORDER BY seq)
),

numbered AS (
    SELECT *, sum(begins::INTEGER) OVER along AS number
    FROM marked
    WINDOW along AS (PARTITION BY source_id, device, stream, step ORDER BY seq)
),

short_runs AS (
    SELECT
        source_id, rank, device, steps, phase, module,
        list_sort(list(DISTINCT kernel_id)) AS kernels,
        list(coalesce(operator_name, kernel_name) ORDER BY seq) AS names,
        count(*) AS launches,
        sum(duration_ns) AS gpu_ns,
        greatest(max(start_ns + duration_ns) - min(start_ns) - gpu_ns, 0) AS gap_ns
    FROM numbered
    WHERE is_short
    GROUP BY source_id, rank, device, steps, phase, module, stream, step, number
    HAVING launches >= $least::BIGINT
)

SELECT
    rank,  -- Rank of the process, where known.
    device,  -- The GPU.
    phase,  -- The phase that launches them.
    module,  -- The class of their innermost module.
    launches,  -- Kernels in the sequence.
    count(*) / steps AS per_step,  -- How often the sequence occurs in a step.
    round(sum(gpu_ns) / steps)::BIGINT AS gpu_ns,  -- Its kernels' time in a step.
    -- The time between its kernels in a step, which is what a graph would save.
    round(sum(gap_ns) / steps)::BIGINT AS between_ns,
    -- Its first six operators, or else kernels.
    array_to_string(min(names)[:6], ', ') || if(launches > 6, ', …', '') AS operators
FROM short_runs
GROUP BY source_id, rank, device, steps, phase, module, kernels, launches
HAVING count(*) > 1
ORDER BY between_ns + sum(short_runs.gpu_ns) / steps DESC, rank, device, phase, module, operators
LIMIT $limit::BIGINT
