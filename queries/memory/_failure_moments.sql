-- Each refused request that counts, with its `moment` on the scale of `_block_lives`.
-- $run: the run
SELECT f.*, g.rank, if(g.is_snapshot, f.position, f.time_ns) AS moment
FROM memory_failures AS f
INNER JOIN _memory_sources AS g USING (run, source_id, device)
WHERE run = $run
