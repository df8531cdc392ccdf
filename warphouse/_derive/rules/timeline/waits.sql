-- Most profilers record what a wait is for. Without such a record, a call's name shows its kind.
WITH calls AS NOT MATERIALIZED (
    FROM host_calls WHERE source_id IN (SELECT source_id FROM units)
),

-- A copy to pageable memory returns only when it is done, even if the call is an asynchronous one.
described AS (
    SELECT
        source_id, process_id, correlation_id, device, stream, kind,
        event_id, event_sync_id, event_stream, event_correlation_id
    FROM synchronizations
    UNION ALL BY NAME
    SELECT source_id, process_id, correlation_id, device, stream, 'copy' AS kind
    FROM copies
    WHERE is_pageable AND copies.kind = 'DtoH'
),

-- Profilers record a poll like a wait, but it waits for nothing.
candidates AS (
    FROM calls
    WHERE name NOT LIKE '%Query%' AND (
        name LIKE '%Synchronize%' OR name LIKE '%StreamWaitEvent%' OR name LIKE '%Memcpy%'
        OR correlation_id IN (SELECT d.correlation_id FROM described AS d)
    )
),

classified AS (
    SELECT
        c.*,
        d.* EXCLUDE (source_id, process_id, correlation_id, kind),
        d.kind IS NOT NULL AS is_recorded,
        -- Nsight Systems may record a stream's synchronisation as a wait for an event.
        coalesce(if(c.name LIKE '%StreamSynchronize%', NULL, d.kind), CASE
            WHEN c.name LIKE '%StreamWaitEvent%' THEN 'stream wait event'
            WHEN c.name LIKE '%StreamSynchronize%' THEN 'stream'
            WHEN c.name LIKE '%EventSynchronize%' THEN 'event'
            WHEN c.name LIKE '%Synchronize%' THEN 'context'
            WHEN c.name LIKE '%Memcpy%' AND c.name NOT LIKE '%Memcpy%Async%' THEN 'copy'
        END) AS kind
    FROM candidates AS c
    LEFT JOIN described AS d
        ON c.source_id = d.source_id
        AND c.correlation_id = d.correlation_id
        AND coalesce(c.process_id = d.process_id, true)
),

-- A runtime call and the driver call inside it can share an id. The outer one is the user's.
waiting AS (
    FROM classified
    WHERE kind IS NOT NULL
    QUALIFY correlation_id IS NULL OR 1 = row_number() OVER (
        PARTITION BY source_id, process_id, thread_id, correlation_id ORDER BY start_ns
    )
),

record_calls AS (
    SELECT source_id, process_id, correlation_id, min(start_ns) AS recorded_ns
    FROM calls
    WHERE name LIKE '%EventRecord%'
    GROUP BY source_id, process_id, correlation_id
),

records AS (
    SELECT e.source_id, e.process_id, e.stream, e.event_id, e.event_sync_id, c.recorded_ns
    FROM event_records AS e
    JOIN record_calls AS c
        ON e.source_id = c.source_id
        AND e.process_id IS NOT DISTINCT FROM c.process_id
        AND e.correlation_id = c.correlation_id
)

-- PyTorch names the call that made the awaited record, and Nsight Systems names the record. Older
-- exports name only the event, and a wait is then for its latest record.
SELECT
    w.*,
    if(w.kind = 'stream wait event', w.stream, NULL) AS waiting_stream,
    w.kind IN ('event', 'stream wait event') AS is_for_event,
    if(is_for_event, coalesce(w.event_stream, r.stream), w.stream) AS awaited_stream,
    if(is_for_event, coalesce(named.recorded_ns, r.recorded_ns), w.start_ns) AS awaited_call_ns
FROM waiting AS w
ASOF LEFT JOIN records AS r
    ON w.source_id = r.source_id
    AND w.process_id IS NOT DISTINCT FROM r.process_id
    AND w.event_id = r.event_id
    AND w.event_sync_id IS NOT DISTINCT FROM r.event_sync_id
    AND w.start_ns >= r.recorded_ns
LEFT JOIN record_calls AS named
    ON w.source_id = named.source_id
    AND w.process_id IS NOT DISTINCT FROM named.process_id
    AND w.event_correlation_id = named.correlation_id
