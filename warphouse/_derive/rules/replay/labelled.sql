-- Each part of an edge's weight, with its place in the program.
WITH summed AS (
    SELECT * EXCLUDE (time_ns), sum(time_ns)::BIGINT AS time_ns FROM pieces GROUP BY ALL
),

stacks AS (
    SELECT DISTINCT ON (stack_id) stack_id, module_path, python_line, is_loading FROM _stacks
),

sided AS (
    SELECT
        p.*,
        s.rank,
        e.process,
        e.role_name IN ('host', 'block', 'sync') AS is_host,
        e.role_name IN ('block', 'sync') AS is_sync,
        -- What the host does on its way to a launch is for that launch, unless it is other work.
        if(is_host AND (p.is_pause OR p.phase <> w.phase), NULL, e.work_id) AS work_id
    FROM summed AS p
    INNER JOIN edges AS e USING (run, edge)
    INNER JOIN sampled AS s ON e.process_key = s.process
    LEFT JOIN work AS w ON e.work_id = w.work_id
),

described AS (
    SELECT
        p.run, p.edge, p.time_ns, p.is_pause, p.rank, p.process, p.is_sync,
        w.category, w.kernel_name,
        if(p.is_host, 'host', 'gpu') AS side,
        coalesce(w.phase, p.phase) AS phase,
        coalesce(if(p.is_host, k.module_path, NULL), w.module_path, k.module_path) AS module_path,
        coalesce(if(p.is_host, k.python_line, NULL), w.python_line, k.python_line) AS python_line,
        coalesce(if(p.is_host, p.operator_name, NULL), w.operator_name, p.operator_name)
            AS operator_name,
        p.is_loading OR coalesce(k.is_loading, false) AS is_loading,
        coalesce(w.is_chained, false) AS is_chained,
        coalesce(w.is_pageable, false) AS is_pageable,
        coalesce(w.shares_stream, false) AS shares_stream
    FROM sided AS p
    LEFT JOIN work AS w ON p.work_id = w.work_id
    LEFT JOIN stacks AS k ON p.stack_id = k.stack_id
)

SELECT
    *,
    (hash(
        run, is_pause, process, module_path, python_line, is_sync, side, phase, operator_name,
        is_loading, category, kernel_name, is_chained, is_pageable, shares_stream
    ) >> 2)::BIGINT AS label_id
FROM described
