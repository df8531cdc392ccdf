-- Each memory event of a trace, with the step, phase, module and operator that the host was in.
WITH periods_of_gpus AS NOT MATERIALIZED (
    SELECT
        run, l.source_id, l.process_id, l.device, p.level, p.step, p.name,
        p.host_start_ns AS start_ns,
        p.host_start_ns + p.host_ns AS end_ns
    FROM _periods AS p
    INNER JOIN _lanes AS l USING (run, timeline_id)
),

-- The innermost operator of an allocation is nearly always aten::empty, so this is the outermost.
outermost AS (
    SELECT
        run, source_id, thread_id, name, is_backward, start_ns,
        start_ns + duration_ns AS end_ns
    FROM _operators
    WHERE parent_id IS NULL
)

SELECT
    m.*,
    s.step,
    CASE
        WHEN p.end_ns > m.time_ns THEN p.name
        WHEN o.end_ns >= m.time_ns AND o.is_backward THEN 'backward'
    END AS phase,
    if(o.end_ns >= m.time_ns, k.module_path, NULL) AS module_path,
    if(o.end_ns >= m.time_ns, o.name, NULL) AS operator_name
FROM (FROM memory_events ANTI JOIN memory_snapshots USING (run, source_id)) AS m
ASOF LEFT JOIN (FROM periods_of_gpus WHERE level = 'step') AS s
    ON m.run = s.run AND m.source_id = s.source_id AND m.process_id = s.process_id
    AND m.device = s.device AND m.time_ns >= s.start_ns
ASOF LEFT JOIN (FROM periods_of_gpus WHERE level = 'phase') AS p
    ON m.run = p.run AND m.source_id = p.source_id AND m.process_id = p.process_id
    AND m.device = p.device AND m.time_ns >= p.start_ns
ASOF LEFT JOIN outermost AS o
    ON m.run = o.run AND m.source_id = o.source_id AND m.thread_id = o.thread_id
    AND m.time_ns >= o.start_ns
ASOF LEFT JOIN _operators AS latest
    ON m.run = latest.run AND m.source_id = latest.source_id AND m.thread_id = latest.thread_id
    AND m.time_ns >= latest.start_ns
LEFT JOIN _stacks AS k
    ON m.run = k.run AND m.source_id = k.source_id AND latest.stack_id = k.stack_id
