-- The steps of the drawn GPUs, on their sources' own clocks.
SELECT g.gpu, s.step, s.start_ns, s.wall_ns, s.kind, s.is_warmup, s.is_whole
FROM steps AS s
INNER JOIN drawn_gpus AS g
    ON s.source_id = g.source_id
    AND s.device IS NOT DISTINCT FROM g.device
    AND coalesce(s.process_id = g.process_id, true)
WHERE s.run = getvariable('drawn_run')
