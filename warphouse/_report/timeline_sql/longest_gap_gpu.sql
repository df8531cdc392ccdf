-- The GPU with the run's longest gap.
SELECT source_id, rank, device
FROM segments
WHERE run = $run AND gap_ns > 0
ORDER BY gap_ns DESC, start_ns ASC
LIMIT 1
