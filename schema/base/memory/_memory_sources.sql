-- One row per GPU of each source whose memory counts. Join it to count a process's memory once.
WITH gpus AS (
    SELECT DISTINCT run, source_id, device FROM memory_events WHERE allocated_bytes IS NOT NULL
)

SELECT
    run,
    source_id,
    device,
    _rank(s.tags, s.rank) AS rank,
    n.events IS NOT NULL AS is_snapshot
FROM gpus
INNER JOIN _sources AS s USING (run, source_id)
LEFT JOIN memory_snapshots AS n USING (run, source_id, device)
