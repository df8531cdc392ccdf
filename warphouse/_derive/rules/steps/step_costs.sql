WITH summed AS (
    SELECT
        timeline_id, step, owner_id,
        coalesce(sum(time_ns), 0)::BIGINT AS time_ns,
        coalesce(sum(launches), 0)::BIGINT AS launches,
        coalesce(sum(kernel_ns), 0)::BIGINT AS kernel_ns
    FROM charges
    GROUP BY ALL
)

SELECT source_id, summed.*
FROM summed
JOIN lanes USING (timeline_id)
