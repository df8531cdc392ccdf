-- One row per GPU of each source whose memory counts. Join it to count a process's memory once.
WITH gpus AS NOT MATERIALIZED (
    SELECT
        run, source_id, device, s.tags, e.peak_bytes, n.events, n.start_ns, n.end_ns,
        _rank(s.tags, s.rank) AS rank,
        n.events IS NOT NULL AS is_snapshot
    FROM (
        SELECT run, source_id, device, max(allocated_bytes) AS peak_bytes
        FROM memory_events
        WHERE allocated_bytes IS NOT NULL
        GROUP BY run, source_id, device
    ) AS e
    INNER JOIN _sources AS s USING (run, source_id)
    LEFT JOIN memory_snapshots AS n USING (run, source_id, device)
),

-- Snapshots of one process have a segment that was reserved at one address in one microsecond.
same_process AS NOT MATERIALIZED (
    SELECT DISTINCT run, device, own.source_id, other.source_id AS other_id
    FROM memory_segments AS own
    INNER JOIN memory_segments AS other USING (run, device, address, start_ns)
),

repeated AS NOT MATERIALIZED (
    SELECT own.run, own.device, own.source_id
    FROM gpus AS own
    INNER JOIN gpus AS other ON own.run = other.run AND own.device = other.device
    LEFT JOIN same_process AS p
        ON own.run = p.run AND own.device = p.device
        AND own.source_id = p.source_id AND other.source_id = p.other_id
    WHERE coalesce(own.rank = other.rank, true)
        AND _tags_agree(own.tags, other.tags)
        AND CASE
            -- A trace gives way to a history, unless that has lost the trace's peak.
            WHEN NOT own.is_snapshot THEN other.events > 0 AND other.peak_bytes >= own.peak_bytes
            WHEN NOT other.is_snapshot THEN own.events = 0 AND other.peak_bytes >= own.peak_bytes
            -- A snapshot gives way to a later one that has all of its history.
            ELSE p.other_id IS NOT NULL
                AND other.start_ns <= own.start_ns AND other.end_ns >= own.end_ns
                AND (other.events, other.source_id) > (own.events, own.source_id)
        END
)

SELECT run, source_id, device, rank, is_snapshot
FROM gpus
ANTI JOIN repeated USING (run, source_id, device)
