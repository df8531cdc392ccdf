-- What is wrong with a run's memory, on the GPU where each fault is worst, with its sentence.
-- $run: the run
WITH gpus AS MATERIALIZED (
    SELECT
        source_id, device, g.rank,
        max(e.allocated_bytes) AS peak_bytes,
        max(e.reserved_bytes) AS reserved_bytes,
        concat('GPU ', device, ' of rank ' || g.rank) AS gpu
    FROM memory_events AS e
    INNER JOIN _memory_sources AS g USING (run, source_id, device)
    WHERE run = $run
    GROUP BY source_id, device, g.rank
),

failure AS MATERIALIZED (
    SELECT *, count(*) OVER () AS failures
    FROM out_of_memory($run)
    ORDER BY was_survived ASC, time_ns ASC, rank ASC, device ASC
    LIMIT 1
),

leak AS (
    SELECT
        *,
        count(DISTINCT python_line) OVER () AS leaking_lines,
        count(DISTINCT python_line) OVER (PARTITION BY calling_line) AS lines_of_call
    FROM memory_leaks($run)
    ORDER BY size_bytes DESC, rank ASC, device ASC, python_line ASC
    LIMIT 1
),

segments AS (
    SELECT
        source_id, device,
        sum(size_bytes) FILTER (pool IS NOT NULL) / sum(size_bytes) AS private_share,
        count(DISTINCT stream) FILTER (pool IS NULL AND NOT is_small) AS streams
    FROM memory_segments
    WHERE run = $run
    GROUP BY source_id, device
),

-- A part of a history does not do, since an earlier peak may have needed all that is reserved.
fragmented AS (
    SELECT
        g.*, n.is_expandable, s.private_share, s.streams,
        g.reserved_bytes - g.peak_bytes AS excess_bytes,
        _percent(excess_bytes, g.reserved_bytes) AS excess_pct
    FROM gpus AS g
    INNER JOIN memory_snapshots AS n USING (source_id, device)
    INNER JOIN segments AS s USING (source_id, device)
    CROSS JOIN _finding_limits
    WHERE n.run = $run AND n.is_complete
        AND excess_pct >= least_fragmented_pct AND excess_bytes >= least_fragmented_bytes
    ORDER BY excess_bytes DESC, g.rank ASC, device ASC
    LIMIT 1
),

-- A snapshot lacks the GPU's size, which another file of the run may have.
capacity AS (
    SELECT max(memory_bytes) AS device_bytes
    FROM _devices
    WHERE run = $run
    HAVING min(memory_bytes) = max(memory_bytes)
),

-- The cache may fill a GPU without harm, so only memory in use counts.
fullest AS (
    SELECT *, _percent(peak_bytes, device_bytes) AS used_pct
    FROM gpus, capacity, _finding_limits
    WHERE used_pct >= near_limit_pct AND NOT EXISTS (FROM failure WHERE NOT was_survived)
    ORDER BY peak_bytes DESC, rank ASC, device ASC
    LIMIT 1
)

SELECT
    if(was_survived, 'caught failure', 'out of memory') AS kind,
    [cause] AS causes,
    concat(
        concat('GPU ', device, ' of rank ' || rank),
        format(' ran out of memory on a request for {}', _size(requested_bytes)),
        coalesce(format(' at `{}`', python_line), format(' in `{}`', operator_name)),
        if(failures > 1, format(', one of {:,} that were refused', failures), ''),
        format('. {} {}', explanation, remedy)
    ) AS finding
FROM failure

UNION ALL BY NAME
SELECT 'leak' AS kind, []::VARCHAR[] AS causes, concat(
    'Memory',
    format(' from `{}`', coalesce(python_line, operator_name)),
    format(' grows by {} a step, and has reached {}', _size(bytes_per_step), _size(size_bytes)),
    concat(' on GPU ', device, ' of rank ' || rank, '.'),
    if(
        leaking_lines > 1, format(' The query memory_leaks lists {} such lines.', leaking_lines), ''
    ),
    -- Several layers' tensors outlive their pass only if something keeps its autograd graph.
    if(lines_of_call > 1, format(
        ' They are in the model that `{}` calls, so a result near there probably keeps its'
        || ' autograd graph. Use `.item()`, `.detach()` or `torch.no_grad()`.',
        calling_line
    ), '')
) AS finding
FROM leak

UNION ALL BY NAME
SELECT 'near limit' AS kind, []::VARCHAR[] AS causes, used_pct AS share_pct, format(
    'Memory in use on {} peaks at {}, which is {:.0f}% of its {}.'
    || ' The query memory_peak says what holds it.',
    gpu,
    _size(peak_bytes),
    used_pct,
    _size(device_bytes)
) AS finding
FROM fullest

UNION ALL BY NAME
SELECT 'fragmentation' AS kind, []::VARCHAR[] AS causes, excess_pct AS share_pct, concat(
    format(
        'Memory on {} is fragmented: the allocator reserved {} for a peak of {} in use.',
        gpu,
        _size(reserved_bytes),
        _size(peak_bytes)
    ),
    CASE
        WHEN 100 * private_share >= excess_pct / 2
            THEN ' Private pools, such as those of CUDA graphs, cannot lend their free memory.'
        WHEN streams > 1 THEN format(' Each of {} streams keeps free memory of its own.', streams)
        WHEN NOT coalesce(is_expandable, false)
            THEN ' Try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.'
    END
) AS finding
FROM fragmented
WHERE NOT EXISTS (FROM failure WHERE cause = 'fragmentation')

-- A run of snapshots has no other findings, so a healthy one still gets a sentence.
UNION ALL BY NAME
(
    SELECT 'memory' AS kind, []::VARCHAR[] AS causes, concat(
        CASE
            WHEN n.events = 0 THEN 'The snapshot has no history. At its end, memory in use on '
                || format('{} is {}', gpu, _size(peak_bytes))
            WHEN n.is_complete
                THEN format('Memory in use on {} peaks at {}', gpu, _size(peak_bytes))
            ELSE 'In the part of the history that was kept, memory in use on '
                || format('{} peaks at {}', gpu, _size(peak_bytes))
        END,
        format(', and the allocator reserved {}.', _size(g.reserved_bytes)),
        ' The query memory_peak says what holds it.'
    ) AS finding
    FROM gpus AS g
    INNER JOIN memory_snapshots AS n USING (source_id, device)
    WHERE n.run = $run AND NOT EXISTS (FROM fullest)
    ORDER BY peak_bytes DESC, rank ASC, device ASC
    LIMIT 1
)
