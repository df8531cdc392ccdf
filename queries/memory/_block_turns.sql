-- `_block_lives`, with the order of allocation and the turns of the program's loop.
-- A snapshot has no steps, so a turn begins wherever the program calls its model anew. Without
-- a model, it begins after a backward pass or else at a temporary. A step may have several turns,
-- but the layers of one forward pass share one. `last_turn` is that of a block's release.
-- $run: the run
WITH limits AS (
    -- A forward pass that saves for a backward pass keeps more than this share of its bytes.
    SELECT 0.25 AS most_kept_share
),

lives AS MATERIALIZED (
    FROM _block_lives($run)
),

failures AS (
    SELECT source_id, device, max(moment) AS last_failure
    FROM _failure_moments($run)
    GROUP BY source_id, device
),

ordered AS (
    SELECT
        *,
        -- A variable's old tensor is released only once its new one exists.
        died < lead(born, 2) OVER (
            PARTITION BY source_id, device, site_id ORDER BY born, block_id
        ) AS is_replaced,
        row_number() OVER in_order AS nth,
        lag(role) OVER in_order AS previous_role,
        greatest(max(born) OVER gpu, last_failure) AS last_request,
        bool_or(role = 'forward') OVER gpu AS has_modules,
        bool_or(role = 'backward') OVER gpu AS has_backward
    FROM lives
    LEFT JOIN failures USING (source_id, device)
    WHERE born IS NOT NULL
    WINDOW
        gpu AS (PARTITION BY source_id, device),
        in_order AS (PARTITION BY source_id, device ORDER BY born, block_id)
),

-- A stretch is a series of allocations with one role. What a program releases after its last
-- request, as it unwinds from an error or returns, counts as kept.
stretches AS (
    SELECT
        *,
        coalesce(died > last_request, true) AS is_kept,
        bool_or(is_replaced) OVER (PARTITION BY source_id, device, site_id) AS is_temporary,
        count(*) FILTER (role IS DISTINCT FROM previous_role) OVER (
            PARTITION BY source_id, device ORDER BY nth
        ) AS stretch
    FROM ordered
),

-- A loop that allocates nothing outside its model is one stretch, whose first site comes again.
openings AS (
    SELECT
        *,
        site_id = arg_min(site_id, nth) OVER whole AS is_first_site,
        sum(if(is_kept, size_bytes, 0)) OVER whole / sum(size_bytes) OVER whole AS kept_share
    FROM stretches
    WINDOW whole AS (PARTITION BY source_id, device, stretch)
),

turns AS (
    SELECT
        source_id, device, block_id, nth, is_kept,
        count(*) FILTER (CASE
            WHEN has_modules THEN role = 'forward' AND (
                role IS DISTINCT FROM previous_role
                OR (is_first_site AND kept_share <= most_kept_share)
            )
            WHEN has_backward THEN previous_role = 'backward' AND role IS DISTINCT FROM 'backward'
            ELSE is_temporary
        END) OVER (PARTITION BY source_id, device ORDER BY nth) AS turn
    FROM openings
    CROSS JOIN limits
),

first_turns AS (
    SELECT source_id, device, l.born, max(t.turn) AS turn
    FROM turns AS t
    INNER JOIN lives AS l USING (source_id, device, block_id)
    GROUP BY source_id, device, l.born
),

placed AS (
    SELECT l.*, t.nth, t.turn, coalesce(t.is_kept, l.died IS NULL) AS is_kept
    FROM lives AS l
    LEFT JOIN turns AS t USING (source_id, device, block_id)
)

SELECT
    p.*,
    if(p.is_kept, NULL, coalesce(f.turn, 0)) AS last_turn
FROM placed AS p
ASOF LEFT JOIN first_turns AS f
    ON p.source_id = f.source_id AND p.device = f.device AND coalesce(p.died, 0) >= f.born
