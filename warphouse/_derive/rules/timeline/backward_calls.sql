-- When autograd's threads launched something. Such a thread has autograd's name, or else runs
-- backward operators or launches kernels that are named like a backward pass's.
WITH launching AS NOT MATERIALIZED (
    SELECT source_id, process_id, thread_id, start_ns, correlation_id
    FROM host_calls
    WHERE name LIKE '%Launch%'
        AND source_id IN (SELECT source_id FROM lanes)
),

several AS MATERIALIZED (
    SELECT source_id, process_id, thread_id, count(*) AS calls
    FROM launching
    GROUP BY source_id, process_id, thread_id
    QUALIFY count(*) OVER (PARTITION BY source_id, process_id) > 1
),

-- The first and the last launch of a group show who launches it.
gradients AS (
    SELECT source_id, process_id, unnest([first_native_id, last_native_id]) AS correlation_id
    FROM _group_totals
    WHERE group_id IN (
        SELECT group_id
        FROM contexts
        SEMI JOIN several USING (source_id)
        WHERE is_backward OR _is_gradient(kernel_name)
    )
),

with_gradients AS (
    SELECT DISTINCT source_id, process_id, thread_id
    FROM launching
    SEMI JOIN gradients USING (source_id, process_id, correlation_id)
),

judged AS (
    SELECT
        source_id,
        process_id,
        thread_id,
        calls,
        (source_id, process_id, thread_id) IN (
            SELECT (source_id, process_id, thread_id) FROM with_gradients
        ) AS has_gradients,
        (source_id, thread_id) IN (
            SELECT (source_id, thread_id) FROM threads WHERE contains(name, 'pt_autograd')
        ) AS is_named
    FROM several
),

-- A thread that runs both passes leaves little for the others to launch.
backward_threads AS (
    SELECT source_id, process_id, thread_id
    FROM judged
    WINDOW process AS (PARTITION BY source_id, process_id)
    QUALIFY is_named
        OR has_gradients AND 5 * sum(if(has_gradients, 0, calls)) OVER process >= calls
)

SELECT _process_key(source_id, process_id) AS process, start_ns
FROM launching
SEMI JOIN backward_threads USING (source_id, process_id, thread_id)
