-- The host calls that gave a GPU work, in the sources that say where the program was.
WITH work AS (
    SELECT source_id, native_id AS correlation_id FROM _launch_records
    UNION ALL
    SELECT source_id, correlation_id FROM copies
    UNION ALL
    SELECT source_id, correlation_id FROM graph_launches
),

-- A runtime call and the driver call inside it can share an id. The outer one is the user's.
calls AS (
    SELECT
        source_id,
        process_id,
        correlation_id,
        min(start_ns) AS start_ns,
        arg_min(thread_id, start_ns) AS thread_id
    FROM host_calls
    SEMI JOIN work USING (source_id, correlation_id)
    WHERE source_id IN (SELECT source_id FROM described)
    GROUP BY source_id, process_id, correlation_id
),

launched AS (
    SELECT source_id, process_id, native_id, count(*) AS launches, sum(duration_ns) AS kernel_ns
    FROM _launch_records
    WHERE source_id IN (SELECT source_id FROM described)
    GROUP BY ALL
)

SELECT c.*, l.launches, l.kernel_ns::BIGINT AS kernel_ns
FROM calls AS c
LEFT JOIN launched AS l
    ON l.source_id = c.source_id
    AND l.native_id = c.correlation_id
    AND l.process_id IS NOT DISTINCT FROM c.process_id
WHERE c.start_ns IS NOT NULL
