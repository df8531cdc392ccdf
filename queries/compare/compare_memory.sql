-- How the peak of memory changed on each rank's fullest GPU, and which lines account for it. The
-- rows after a peak add up to it. Repeats are averaged. A line that only moved keeps one row.
-- $base: the run to compare against, or KEY=VALUE for all runs with that tag
-- $new: the run to judge, or KEY=VALUE
-- needs: allocations
WITH peaks AS MATERIALIZED (
    SELECT
        side,
        rank,
        count(*) AS runs,
        avg(peak_bytes) AS held_bytes,
        min(peak_bytes) AS least_bytes,
        max(peak_bytes) AS most_bytes,
        bool_and(is_snapshot) AS is_snapshot,
        CASE
            WHEN bool_or(ran_out) THEN 'ran out'
            WHEN bool_or(lacks_history) THEN 'no history'
            WHEN bool_or(is_partial) THEN 'cut short'
        END AS doubt
    FROM _compared_peaks($base, $new)
    GROUP BY side, rank
),

blocks AS MATERIALIZED (
    SELECT
        *,
        -- Two checkouts of a program lie in different folders, so a function is known by file name.
        regexp_replace(regexp_replace(python_line, '^.*[/\\]', ''), '\(\d+\): ', ': ') AS function,
        try_cast(regexp_extract(python_line, '\((\d+)\): ', 1) AS BIGINT) AS line
    FROM _compared_blocks($base, $new)
),

-- A snapshot names the line that ran, and a trace the function's first, so those do not pair up.
naming AS (
    SELECT
        (SELECT count(DISTINCT is_snapshot) FROM peaks) = 1
        AND count(DISTINCT side) FILTER (python_line IS NOT NULL) <> 1 AS are_alike,
        count(DISTINCT side) FILTER (operator_name IS NOT NULL) = 2 AS have_operators
    FROM blocks
),

lines AS (
    SELECT
        side, function, line,
        min(python_line) AS python_line,
        list_sort(list(DISTINCT concat(
            regexp_extract(callee, '\): (.*)', 1), ' ', if(have_operators, operator_name, '')
        ))) AS calls,
        list_sort(list(DISTINCT size_bytes)) AS sizes
    FROM blocks, naming
    WHERE python_line IS NOT NULL
    GROUP BY side, function, line
),

-- A function's lines pair up in order, among those that make the same calls. If a side has more of
-- those, they must also allocate the same sizes.
paired AS (
    SELECT *, CASE
        WHEN 2 * count(*) FILTER (side = 'base') OVER same_calls = count(*) OVER same_calls
            THEN hash(calls, row_number() OVER (PARTITION BY side, function, calls ORDER BY line))
        WHEN 2 * count(*) FILTER (side = 'base') OVER same_sizes = count(*) OVER same_sizes
            THEN hash(
                calls,
                sizes,
                row_number() OVER (PARTITION BY side, function, calls, sizes ORDER BY line)
            )
    END AS pair
    FROM lines
    WINDOW
        same_calls AS (PARTITION BY function, calls),
        same_sizes AS (PARTITION BY function, calls, sizes)
),

-- If both sides have lines left in a function, nothing says which is which, so they share a row.
grouped AS (
    SELECT *, if(
        count(DISTINCT side) OVER (PARTITION BY function, pair) = 2,
        hash(function, pair),
        hash(function, side, line)
    ) AS holder
    FROM paired
),

named AS (
    SELECT side, holder, regexp_replace(
        min(python_line), '\(\d+\): ', '(' || string_agg(line, ', ' ORDER BY line) || '): '
    ) AS name
    FROM grouped
    GROUP BY side, holder
),

held AS (
    SELECT
        side, rank, g.holder,
        if(g.holder IS NULL, b.operator_name, NULL) AS operator,
        sum(b.size_bytes) / any_value(p.runs) AS held_bytes
    FROM blocks AS b
    INNER JOIN (SELECT side, rank AS peak_rank, runs FROM peaks) AS p USING (side)
    LEFT JOIN grouped AS g USING (side, function, line)
    CROSS JOIN naming
    WHERE b.is_alive AND are_alike AND b.rank IS NOT DISTINCT FROM p.peak_rank
        AND (g.holder IS NOT NULL OR (have_operators AND b.operator_name IS NOT NULL))
    GROUP BY side, rank, g.holder, operator
),

listed AS (
    SELECT 'peak' AS kind, * FROM peaks
    UNION ALL BY NAME
    SELECT 'held' AS kind, * FROM held
    UNION ALL BY NAME
    SELECT 'unknown' AS kind, side, rank, sum(held_bytes) AS held_bytes
    FROM (
        SELECT side, rank, held_bytes FROM peaks
        UNION ALL
        SELECT side, rank, -held_bytes FROM held
    )
    GROUP BY side, rank
),

compared AS (
    SELECT
        rank, kind, holder, operator,
        coalesce(sum(held_bytes) FILTER (side = 'base'), 0)::BIGINT AS base_bytes,
        coalesce(sum(held_bytes) FILTER (side = 'new'), 0)::BIGINT AS new_bytes,
        min(least_bytes) FILTER (side = 'new') <= max(most_bytes) FILTER (side = 'base')
        AND min(least_bytes) FILTER (side = 'base') <= max(most_bytes) FILTER (side = 'new')
            AS overlaps_base,
        any_value(doubt) FILTER (side = 'base') AS base_doubt,
        any_value(doubt) FILTER (side = 'new') AS new_doubt
    FROM listed
    WHERE (SELECT count(DISTINCT side) FROM peaks) = 2
    GROUP BY rank, kind, holder, operator
    HAVING kind = 'peak' OR base_bytes <> 0 OR new_bytes <> 0
)

SELECT
    c.rank,  -- The rank. It is NULL if the runs have different ranks, or name none.
    -- `peak`; `held` by one place in the program; or `unknown`, for blocks from before the
    -- recording or without a stack, and for all if the sides do not name places alike.
    c.kind,
    -- The place's line on the new side, or several that cannot be told apart. NULL if it is gone.
    n.name AS python_line,
    b.name AS base_python_line,  -- The same in the base. NULL if the line is new.
    c.operator AS operator_name,  -- The operator or backward node, for blocks that have no line.
    c.base_bytes,  -- Memory in use at the base's peak.
    c.new_bytes,  -- Memory in use at the new side's peak.
    c.new_bytes - c.base_bytes AS delta_bytes,  -- The change.
    -- The change as a share of the base's peak.
    _percent(
        c.new_bytes - c.base_bytes,
        max(c.base_bytes) FILTER (c.kind = 'peak') OVER (PARTITION BY c.rank)
    ) AS delta_pct,
    c.overlaps_base,  -- For a peak, whether the ranges of the two sides' repeats overlap.
    -- Why the base may need more than its peak: it `ran out` of memory, has `no history`, or its
    -- history is `cut short`.
    c.base_doubt,
    c.new_doubt  -- The same for the new side.
FROM compared AS c
LEFT JOIN named AS b ON b.side = 'base' AND c.holder = b.holder
LEFT JOIN named AS n ON n.side = 'new' AND c.holder = n.holder
ORDER BY
    max(c.new_bytes) FILTER (c.kind = 'peak') OVER (PARTITION BY c.rank) DESC, c.rank ASC,
    c.kind <> 'peak', abs(delta_bytes) DESC, c.new_bytes DESC,
    n.name ASC, b.name ASC, c.operator ASC
