-- The work that the sampled steps launched, and earlier work that was still to run when they began.
WITH places AS (
    FROM _launch_places SEMI JOIN kernels USING (run, record_id)
),

others AS (
    SELECT
        source_id, process_id, device, stream, start_ns, duration_ns, correlation_id, is_pageable,
        'copy' AS category, coalesce(kind, 'copy') AS kernel_name
    FROM copies
    UNION ALL BY NAME
    SELECT
        source_id, process_id, device, stream, start_ns, duration_ns, correlation_id,
        'graph' AS category, 'CUDA graph' AS kernel_name
    FROM graph_launches
),

-- The host may be many steps ahead, so the call of work that is still to run can be long before.
-- A runtime call and the driver call inside it can share an id.
outer_calls AS (
    SELECT
        s.process,
        h.correlation_id,
        min(h.start_ns) AS call_ns,
        max(h.start_ns + h.duration_ns) AS returned_ns
    FROM host_calls AS h
    INNER JOIN sampled AS s
        ON h.source_id = s.source_id AND coalesce(h.process_id = s.process_id, true)
    SEMI JOIN others AS o ON h.source_id = o.source_id AND h.correlation_id = o.correlation_id
    WHERE h.start_ns < s.last_ns
    GROUP BY s.process, h.correlation_id
),

listed AS (
    SELECT
        k.*, w.collective_id, p.step,
        o.phase, o.module_path, o.python_line, o.operator_name, o.category, o.kernel_name
    FROM kernels AS k
    LEFT JOIN places AS p USING (run, record_id)
    LEFT JOIN _owners AS o USING (run, owner_id)
    LEFT JOIN _collective_waits AS w USING (run, record_id)
    UNION ALL BY NAME
    SELECT s.process, s.run, o.*, c.call_ns, c.returned_ns
    FROM others AS o
    INNER JOIN sampled AS s
        ON o.source_id = s.source_id AND coalesce(o.process_id = s.process_id, true)
    LEFT JOIN outer_calls AS c ON s.process = c.process AND o.correlation_id = c.correlation_id
    WHERE o.start_ns + o.duration_ns >= s.first_ns AND coalesce(c.call_ns, o.start_ns) < s.last_ns
),

described AS (
    SELECT
        l.*,
        coalesce(l.call_ns >= s.first_ns, false) AS is_sampled,
        coalesce(l.stream, 0) AS stream_number
    FROM listed AS l
    INNER JOIN sampled AS s USING (process)
)

SELECT
    *,
    row_number() OVER (ORDER BY process, call_ns, start_ns) AS work_id,
    -- Such a kernel mostly reads what the one before it wrote.
    category = 'elementwise' AND lag(category) OVER on_stream = category
    AND coalesce(lag(phase) OVER on_stream, '') = coalesce(phase, '') AS is_chained,
    bool_or(category <> 'copy') OVER (PARTITION BY process, device, stream) AS shares_stream
FROM described
WINDOW on_stream AS (PARTITION BY process, device, stream ORDER BY start_ns)
