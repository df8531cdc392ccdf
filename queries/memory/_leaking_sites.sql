-- One row per stack whose blocks pile up from turn to turn until the end of the history.
-- $run: the run
WITH limits AS (
    SELECT
        3 AS least_turns,  -- Fewer may be a warm-up.
        3 AS least_older_blocks,  -- So many from before the history stand in for turns.
        1024 * 1024 AS least_joined_bytes,  -- A generated sequence's tokens take less.
        1.5 AS most_idle_gaps  -- A site that has rested for more of its gaps has stopped growing.
),

blocks AS MATERIALIZED (
    FROM _block_turns($run)
),

alive AS (
    SELECT
        *,
        count(*) OVER (PARTITION BY source_id, device, site_id, turn) AS blocks_of_turn,
        row_number() OVER (
            PARTITION BY source_id, device, site_id, turn ORDER BY died DESC NULLS FIRST, nth
        ) AS place_in_turn,
        turn = max(turn) OVER (PARTITION BY source_id, device, site_id) AS is_latest
    FROM blocks
    WHERE is_kept AND role IN ('forward', 'backward', 'other', 'optimizer')
),

-- The latest turn may be unfinished, so no more of its blocks count than an earlier one kept.
settled AS (
    FROM alive
    QUALIFY is_latest IS NOT true OR coalesce(place_in_turn <= max(blocks_of_turn) FILTER (
        NOT is_latest
    ) OVER (PARTITION BY source_id, device, site_id), true)
),

kept AS (
    SELECT
        *,
        nth - lag(nth) OVER in_order AS gap,
        min(turn) OVER site AS first_turn,
        turn > min(turn) OVER site AND turn < max(turn) OVER site AS is_inner
    FROM settled
    WINDOW
        site AS (PARTITION BY source_id, device, site_id),
        in_order AS (PARTITION BY source_id, device, site_id ORDER BY nth)
),

growing AS MATERIALIZED (
    SELECT
        source_id, device, site_id,
        any_value(python_line) AS python_line,
        any_value(calling_line) AS calling_line,
        any_value(operator_name) AS operator_name,
        count(*) AS blocks,
        sum(size_bytes) AS held_bytes,
        count(DISTINCT turn) AS turns,
        -- The first turn and the last may be cut, or hold two steps.
        coalesce(
            sum(size_bytes) FILTER (is_inner) / count(DISTINCT turn) FILTER (is_inner),
            sum(size_bytes) FILTER (turn IS NOT NULL) / turns
        ) AS bytes_per_turn,
        sum(size_bytes) FILTER (turn > first_turn) AS later_bytes,
        max(start_ns) - max(start_ns) FILTER (turn = first_turn) AS later_ns,
        count(*) FILTER (turn IS NULL) AS older_blocks,
        max(turn) - min(turn) AS turns_spanned,
        min(nth) AS first_nth,
        max(nth) AS last_nth,
        max(gap) AS longest_gap,
        list(DISTINCT size_bytes) AS sizes
    FROM kept
    CROSS JOIN limits
    GROUP BY source_id, device, site_id, least_turns, least_older_blocks
    HAVING turns >= least_turns OR (
        -- One turn is not enough within a model, whose layers have one site.
        older_blocks >= least_older_blocks AND turns >= if(any_value(role) = 'other', 1, 2)
    )
),

-- A bounded cache or a pass's activations: the site has released blocks as old as those it keeps.
-- A block from before the history loses its stack with its release, and is known by its size.
bounded AS (
    SELECT source_id, device, site_id
    FROM growing AS g
    INNER JOIN blocks AS b USING (source_id, device, site_id)
    WHERE b.last_turn - b.turn >= greatest(g.turns_spanned - 1, 1)
        AND (g.older_blocks = 0 OR b.last_turn - b.turn > g.turns_spanned)
    UNION ALL
    SELECT source_id, device, g.site_id
    FROM growing AS g
    INNER JOIN blocks AS b USING (source_id, device)
    WHERE b.born IS NULL AND b.last_turn > 0 AND list_contains(g.sizes, b.size_bytes)
    GROUP BY source_id, device, g.site_id, g.turns
    HAVING count(DISTINCT b.last_turn) >= greatest(g.turns - 1, 1)
),

-- What each site allocated while another grew, and afterwards. Only those that did both are in its
-- loop, so an evaluation after the last step does not make a leak look finished.
loop_mates AS (
    SELECT
        source_id, device, g.site_id,
        count(*) FILTER (b.nth BETWEEN g.first_nth AND g.last_nth) AS during,
        count(*) FILTER (b.nth > g.last_nth) AS afterwards
    FROM growing AS g
    INNER JOIN blocks AS b USING (source_id, device)
    GROUP BY source_id, device, g.site_id, b.site_id
),

stopped AS (
    SELECT source_id, device, site_id
    FROM growing AS g
    INNER JOIN loop_mates AS m USING (source_id, device, site_id)
    CROSS JOIN limits
    WHERE m.during > 0 OR g.turns = 1
    GROUP BY source_id, device, site_id, g.longest_gap, g.first_nth, g.turns, most_idle_gaps
    HAVING sum(m.afterwards) > most_idle_gaps * if(g.turns = 1, g.first_nth, g.longest_gap)
),

-- `kept = torch.cat([kept, new])` holds one block, which each turn replaces with a larger one.
-- Within a model that is a cache of keys and values.
joins AS (
    SELECT
        *,
        coalesce(requested_bytes, size_bytes)
        - lag(coalesce(requested_bytes, size_bytes)) OVER in_order AS growth,
        lead(born) OVER in_order AS next_born
    FROM blocks
    WHERE role = 'other' AND born IS NOT NULL AND regexp_matches(operator_name, '(^|::)cat$')
    WINDOW in_order AS (PARTITION BY source_id, device, site_id ORDER BY nth)
),

rejoined AS (
    SELECT
        source_id, device,
        any_value(python_line) AS python_line,
        any_value(operator_name) AS operator_name,
        1 AS blocks,
        max(size_bytes) AS held_bytes,
        count(*) AS turns,
        avg(growth) AS bytes_per_turn,
        1e9 * sum(growth) / nullif(max(start_ns) - min(start_ns), 0) AS bytes_per_s
    FROM joins
    CROSS JOIN limits
    GROUP BY source_id, device, site_id, least_turns, least_joined_bytes
    HAVING count(*) FILTER (growth > 0) >= least_turns AND min(growth) >= 0
        AND held_bytes >= least_joined_bytes
        -- The last block but one may be released after the last request.
        AND count(*) FILTER (is_kept) <= 2 AND arg_max(is_kept, nth)
        AND count(*) FILTER (died IS NULL) <= 1
        -- A block that was released before the next was made is no part of it.
        AND count(*) FILTER (died < next_born) = 0
)

SELECT
    source_id, device, python_line, operator_name, blocks, held_bytes, turns, bytes_per_turn,
    calling_line,
    1e9 * later_bytes / nullif(later_ns, 0) AS bytes_per_s
FROM growing
ANTI JOIN bounded USING (source_id, device, site_id)
ANTI JOIN stopped USING (source_id, device, site_id)
UNION ALL BY NAME
FROM rejoined
