-- Sequences of short kernels that recur in the steady steps, and are worth fusing or putting in a
-- CUDA graph. Those that a graph already replays are left out.
-- $run: the run
-- $short_us = 10: the longest that a short kernel takes, in microseconds
-- $least = 3: the fewest kernels in a sequence
-- $limit = 20: how many
-- $kind = NULL: a kind of step, such as train or decode; else the one with most time
-- needs: found_steps, same_work
WITH RECURSIVE steady AS MATERIALIZED (
    SELECT
        gpu_id, rank, device, kind, step,
        hash(source_id, device, step) AS step_id,
        count(*) OVER (PARTITION BY gpu_id) AS steps
    FROM _chosen_steps($run, NULL, $kind)
    QUALIFY row_number() OVER (PARTITION BY source_id, device, step ORDER BY launches DESC) = 1
),

owners AS MATERIALIZED (
    SELECT
        owner_id, kernel_id, phase,
        _module_class(module_path[-1]) AS module,
        coalesce(operator_name, kernel_name) AS name,
        hash(phase, module) AS place
    FROM _owners
    JOIN _kernel_names USING (run, kernel_name)
    WHERE run = $run
),

-- The steps are dealt into batches, so that the join and the sorts hold only a part of the run.
-- Each batch reads all the launches, so there are few.
batches AS MATERIALIZED (
    SELECT step, ntile(5) OVER (ORDER BY step) AS batch
    FROM (SELECT DISTINCT step FROM steady)
),

-- Each turn adds one batch's sequences, and a row without a step that names the next batch.
sequences (next_batch, step_id, owner_ids, gpu_ns, gap_ns) AS (
    SELECT 1::BIGINT, NULL::UBIGINT, NULL::BIGINT[], NULL::BIGINT, NULL::BIGINT
    UNION ALL
    (
        WITH this_batch AS MATERIALIZED (
            SELECT step, batch FROM batches JOIN sequences ON batch = next_batch
        ),

        placed AS MATERIALIZED (
            SELECT record_id, step, owner_id
            FROM _launch_places
            SEMI JOIN this_batch USING (step)
            WHERE run = $run
        ),

        -- Every launch is sorted, so these rows hold only numbers.
        listed AS (
            SELECT
                hash(r.source_id, r.device, p.step) AS step_id,
                r.stream, r.seq, r.start_ns, r.duration_ns, owner_id,
                r.duration_ns <= 1000 * $short_us::DOUBLE
                AND _is_graph_launch(r.call_name) IS NOT true AS is_short,
                hash(is_short, o.place) AS stretch
            FROM _launch_records AS r
            JOIN placed AS p USING (record_id)
            LEFT JOIN owners AS o USING (owner_id)
            WHERE r.run = $run
        ),

        -- A sequence ends at a long kernel, and where the phase or the module changes.
        marked AS (
            SELECT *, coalesce(stretch <> lag(stretch) OVER along, true) AS begins
            FROM listed
            WINDOW along AS (PARTITION BY step_id, stream ORDER BY seq)
            QUALIFY is_short
        ),

        numbered AS (
            SELECT *, count(*) FILTER (begins) OVER along AS number
            FROM marked
            WINDOW along AS (PARTITION BY step_id, stream ORDER BY seq ROWS UNBOUNDED PRECEDING)
        )

        SELECT
            NULL,
            step_id,
            list_transform(
                list_sort(list({seq: seq, owner_id: owner_id})), lambda member: member.owner_id
            ),
            sum(duration_ns)::BIGINT AS gpu_ns,
            greatest(max(start_ns + duration_ns) - min(start_ns) - gpu_ns, 0)
        FROM numbered
        GROUP BY step_id, stream, number
        HAVING count(*) >= $least::BIGINT
        UNION ALL
        SELECT DISTINCT batch + 1, NULL, NULL, NULL, NULL FROM this_batch
    )
),

-- Sequences of the same owners are added up before they get their names.
repeated AS (
    SELECT
        gpu_id, rank, device, kind, steps, owner_ids,
        count(*) AS times,
        sum(gpu_ns) AS gpu_ns,
        sum(gap_ns) AS gap_ns
    FROM sequences
    JOIN steady USING (step_id)
    GROUP BY ALL
),

members AS (
    SELECT
        * EXCLUDE (owner_ids),
        hash(owner_ids) AS sequence_id,
        unnest(owner_ids) AS owner_id,
        generate_subscripts(owner_ids, 1) AS position
    FROM repeated
),

named AS (
    SELECT
        gpu_id, rank, device, kind, steps, phase, module, times, gpu_ns, gap_ns,
        list_sort(list(DISTINCT kernel_id)) AS kernels,
        list(name ORDER BY position) AS names,
        count(*) AS launches
    FROM members
    JOIN owners USING (owner_id)
    GROUP BY gpu_id, rank, device, kind, steps, phase, module, times, gpu_ns, gap_ns, sequence_id
)

SELECT
    rank,  -- Rank of the process, where known.
    device,  -- The GPU.
    phase,  -- The phase that launches them.
    module,  -- The class of their innermost module.
    launches,  -- Kernels in the sequence.
    sum(times) / steps AS per_step,  -- How often the sequence occurs in a step.
    round(sum(gpu_ns) / steps)::BIGINT AS gpu_ns,  -- Its kernels' time in a step.
    -- The time between its kernels in a step, which is what a graph would save.
    round(sum(gap_ns) / steps)::BIGINT AS between_ns,
    -- Its first six operators, or else kernels.
    array_to_string(min(names)[:6], ', ') || if(launches > 6, ', …', '') AS operators,
    kind  -- The kind of step; see `steps`.
FROM named
GROUP BY gpu_id, rank, device, kind, steps, phase, module, kernels, launches
HAVING sum(times) > 1
ORDER BY between_ns + sum(named.gpu_ns) / steps DESC, rank, device, phase, module, operators
LIMIT $limit::BIGINT
