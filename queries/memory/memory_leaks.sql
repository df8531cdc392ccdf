-- The lines whose memory grows with every step, largest first.
-- A line leaks if it keeps blocks from three steps or more, has released none as old, and has not
-- stopped. It is the line that allocated them, which need not be the one that keeps them.
-- $run: the run
-- needs: allocation_stacks
SELECT
    g.rank,  -- Rank of the process, where known.
    device,  -- The GPU.
    -- The user's innermost line. A trace gives its function's first line, and a snapshot's backward
    -- pass has none.
    l.python_line,
    sum(l.blocks)::BIGINT AS blocks,  -- Blocks that it still holds.
    sum(l.held_bytes)::BIGINT AS size_bytes,  -- Their size.
    max(l.turns)::BIGINT AS steps,  -- Steps of the history in which it grew.
    sum(l.bytes_per_turn)::BIGINT AS bytes_per_step,  -- Its mean growth in one of those.
    sum(l.bytes_per_s) AS bytes_per_s,  -- Its growth in a second, where events have times.
    arg_max(l.operator_name, l.held_bytes) AS operator_name,  -- The operator that allocated most.
    -- Within a model, the line that called it, after its own caller. The result is kept there.
    arg_max(l.calling_line, l.held_bytes) AS calling_line
FROM _leaking_sites($run) AS l
INNER JOIN _memory_sources AS g USING (source_id, device)
WHERE g.run = $run
GROUP BY source_id, g.rank, device, l.python_line
ORDER BY size_bytes DESC, g.rank, device, l.python_line
