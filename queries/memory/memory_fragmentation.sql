-- Fragmentation over the history of an allocator snapshot. Each row is one stretch of the history,
-- at its fullest moment: when the most memory was in use.
-- $run: the run
-- $rank = NULL: only this rank
-- $bins = 20: how many stretches, with equal numbers of events
-- needs: allocator
WITH binned AS (
    SELECT
        source_id, device, g.rank, e.position, e.time_ns, e.allocated_bytes, e.reserved_bytes,
        e.fragmented_bytes, e.largest_free_bytes,
        ntile($bins::BIGINT) OVER (PARTITION BY source_id, device ORDER BY e.position) - 1 AS bin
    FROM memory_events AS e
    INNER JOIN _memory_sources AS g USING (run, source_id, device)
    WHERE run = $run AND g.is_snapshot AND ($rank IS NULL OR g.rank = $rank::INTEGER)
)

SELECT
    rank,  -- Rank of the process, where known.
    device,  -- The GPU.
    bin,  -- Number of the stretch, from 0.
    time_ns,  -- Its fullest moment, since 1970; NULL if events have no times.
    allocated_bytes,  -- Memory in use then.
    reserved_bytes,  -- Memory that the allocator held, in use or cached.
    -- Free memory in segments that were partly in use, which the allocator cannot give back.
    fragmented_bytes,
    _percent(fragmented_bytes, reserved_bytes) AS fragmented_pct,  -- Its share of the reserved.
    largest_free_bytes  -- The largest free block. A larger request needs a new segment.
FROM binned
QUALIFY row_number() OVER (
    PARTITION BY source_id, device, bin ORDER BY allocated_bytes DESC, position ASC
) = 1
ORDER BY rank, device, source_id, bin
