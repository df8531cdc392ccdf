-- Requests, and the passes inside steps, each numbered among those of its name and parent.
WITH RECURSIVE own AS (
    SELECT
        g.gpu,
        p.period_id,
        p.parent_id,
        p.level,
        coalesce(p.name, nullif(p.kind, 'other'), p.level) AS noun,
        p.start_ns - g.origin_ns AS start_ns,
        p.wall_ns
    FROM periods AS p
    INNER JOIN drawn_gpus AS g
        ON p.source_id = g.source_id
        AND p.device IS NOT DISTINCT FROM g.device
        AND coalesce(p.process_id = g.process_id, true)
    WHERE p.run = getvariable('drawn_run') AND p.level IN ('request', 'pass')
),

-- A pass inside a pass is drawn one lane lower.
nested AS (
    SELECT p.*, 1 AS depth
    FROM own AS p
    ANTI JOIN own AS o ON p.gpu = o.gpu AND p.parent_id = o.period_id AND p.level = o.level
    UNION ALL
    SELECT p.*, o.depth + 1
    FROM own AS p
    INNER JOIN nested AS o ON p.gpu = o.gpu AND p.parent_id = o.period_id AND p.level = o.level
),

numbered AS (
    SELECT
        *,
        row_number() OVER (siblings ORDER BY start_ns) AS place,
        count(*) OVER siblings AS sibling_count
    FROM nested
    WINDOW siblings AS (PARTITION BY gpu, parent_id, level, noun)
)

SELECT
    p.gpu,
    CASE
        WHEN p.level = 'request' THEN 'requests'
        WHEN p.noun ILIKE '%micro%batch%' THEN 'micro-batches'
        ELSE 'passes'
    END AS lane,
    p.depth,
    CASE
        -- Requests count from 0, as in `serving_latency`.
        WHEN p.level = 'request' THEN format('{} {}', p.noun, place - 1)
        WHEN sibling_count = 1 THEN p.noun
        ELSE format('{} {} of {}', p.noun, place, sibling_count)
    END AS name,
    p.start_ns,
    p.wall_ns AS duration_ns
FROM numbered AS p
