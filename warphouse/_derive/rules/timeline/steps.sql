WITH limits AS (
    SELECT 2 AS warm_up_factor  -- A leading step that takes this many times as long is warm-up.
),

judged AS (
    SELECT
        *,
        wall_ns > warm_up_factor * median(wall_ns::DOUBLE) OVER later_counted AS is_long,
        -- A longer prompt takes longer, so there only the time without kernels shows a warm-up.
        kind NOT IN ('prefill', 'mixed')
        OR wall_ns / greatest(kernel_ns + graph_ns, 1)
        > warm_up_factor * median(wall_ns / greatest(kernel_ns + graph_ns, 1)) OVER later AS is_slow
    FROM found_steps
    CROSS JOIN limits
    WINDOW
        later AS (
            PARTITION BY timeline_id, kind
            ORDER BY step ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING
        ),
        -- Left-out steps stand apart. A filter would make the median several times as slow.
        later_counted AS (
            PARTITION BY timeline_id, kind, is_left_out
            ORDER BY step ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING
        )
)

SELECT
    *,
    is_left_out OR bool_and(is_left_out OR coalesce(is_long AND is_slow, false)) OVER (
        PARTITION BY timeline_id, kind ORDER BY step
    ) AS is_warmup,
    _served_batch(name) AS batch_size
FROM judged
INNER JOIN lanes USING (timeline_id)
