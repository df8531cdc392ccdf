-- The idle segments of the drawn GPUs. Their owners' names are looked up only for sent gaps.
SELECT g.gpu, s.start_ns - g.origin_ns AS start_ns, s.duration_ns, s.gap_ns, s.owner_id
FROM _segments AS s
INNER JOIN _lanes AS l USING (run, timeline_id)
INNER JOIN _owners AS o USING (run, owner_id)
INNER JOIN drawn_gpus AS g
    ON s.source_id = g.source_id
    AND l.device IS NOT DISTINCT FROM g.device
    AND coalesce(l.process_id = g.process_id, true)
WHERE run = getvariable('drawn_run') AND o.part = 'idle'
