-- One row per refused request, with its cause, the line that held most, and the largest leak.
-- $run: the run
WITH limits AS (
    SELECT
        -- The allocator asks the driver for up to 20 MiB more than a request, and the driver keeps
        -- a little back. A GPU with this much to spare did not refuse for lack of memory.
        64 * 1024 * 1024 AS spare_bytes,
        0.05 AS least_free_share,  -- Some reserved memory is always free, so less is no cause.
        0.2 AS heavy_free_share,  -- This much is a cause even if the request needs the GPU's too.
        0.05 AS least_leak_share,  -- A smaller leak did not fill the memory.
        0.2 AS least_outside_share  -- A CUDA context and NCCL's buffers take less of a GPU.
),

failures AS MATERIALIZED (
    SELECT *, row_number() OVER (ORDER BY source_id, moment) AS failure_id
    FROM _failure_moments($run)
),

lives AS MATERIALIZED (
    FROM _block_lives($run)
    SEMI JOIN failures USING (source_id, device)
),

last_requests AS (
    SELECT source_id, device, max(moment) AS last_moment
    FROM (
        SELECT source_id, device, born AS moment FROM lives
        UNION ALL
        SELECT source_id, device, moment FROM failures
    )
    GROUP BY source_id, device
),

holders AS (
    SELECT
        f.failure_id,
        l.python_line AS holder_line,
        sum(l.size_bytes)::BIGINT AS holder_bytes
    FROM failures AS f
    INNER JOIN lives AS l USING (source_id, device)
    WHERE coalesce(l.born <= f.moment, true) AND coalesce(l.died > f.moment, true)
        AND l.python_line IS NOT NULL
    GROUP BY f.failure_id, l.python_line
    QUALIFY row_number() OVER (
        PARTITION BY f.failure_id ORDER BY holder_bytes DESC, holder_line
    ) = 1
),

leaking_lines AS (
    SELECT
        source_id, device, python_line,
        sum(held_bytes) AS held_bytes,
        arg_max(calling_line, held_bytes) AS calling_line
    FROM _leaking_sites($run)
    GROUP BY source_id, device, python_line
),

leaks AS (
    SELECT
        source_id, device,
        CASE
            WHEN count(*) = 1 THEN any_value(python_line)
            WHEN count(calling_line) > 1 AND count(DISTINCT calling_line) = 1
                THEN format('{} lines, under {}', count(*), any_value(calling_line))
            ELSE format('{} lines, most at {}', count(*), arg_max(python_line, held_bytes))
        END AS leaking_line,
        sum(held_bytes)::BIGINT AS leaked_bytes
    FROM leaking_lines
    GROUP BY source_id, device
),

-- A snapshot lacks the GPU's size, which another file of the run may have.
capacity AS (
    SELECT if(min(memory_bytes) = max(memory_bytes), max(memory_bytes), NULL) AS device_bytes
    FROM _devices
    WHERE run = $run
),

measured AS (
    SELECT
        f.*, h.holder_line, h.holder_bytes, k.leaking_line, k.leaked_bytes, c.device_bytes,
        f.moment < r.last_moment AS was_survived,
        f.reserved_bytes - f.allocated_bytes AS free_bytes,
        f.reserved_bytes + f.device_free_bytes AS available_bytes,
        c.device_bytes - available_bytes AS outside_bytes,
        f.device_free_bytes >= f.requested_bytes + spare_bytes AS is_limited,
        -- Leaks are measured at the end, which says nothing of an earlier failure.
        coalesce(
            NOT was_survived AND k.leaked_bytes >= least_leak_share * f.allocated_bytes, false
        ) AS has_leak,
        if(
            free_bytes >= heavy_free_share * f.reserved_bytes AND NOT is_limited,
            free_bytes + f.device_free_bytes,
            free_bytes
        ) >= f.requested_bytes
        AND free_bytes >= least_free_share * f.reserved_bytes
        AND NOT (has_leak AND k.leaked_bytes > free_bytes) AS is_fragmented,
        outside_bytes >= least_outside_share * c.device_bytes
        AND f.allocated_bytes + f.requested_bytes <= c.device_bytes AS is_crowded
    FROM failures AS f
    INNER JOIN last_requests AS r USING (source_id, device)
    LEFT JOIN leaks AS k USING (source_id, device)
    LEFT JOIN holders AS h USING (failure_id)
    CROSS JOIN capacity AS c
    CROSS JOIN limits
)

SELECT
    *,
    CASE
        WHEN is_crowded AND NOT is_limited AND outside_bytes > free_bytes THEN 'outside PyTorch'
        WHEN is_fragmented THEN 'fragmentation'
        WHEN is_limited THEN 'process limit'
        WHEN is_crowded THEN 'outside PyTorch'
        WHEN allocated_bytes + requested_bytes > device_bytes THEN 'live tensors'
        WHEN outside_bytes IS NOT NULL THEN 'live tensors'
        WHEN has_leak AND leaked_bytes >= allocated_bytes / 2 THEN 'live tensors'
        WHEN device_free_bytes IS NOT NULL THEN 'live tensors or outside PyTorch'
        ELSE 'unknown'
    END AS cause
FROM measured
