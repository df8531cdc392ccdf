-- One row per common counter, and per name in `metrics` and `metric_summaries`, with what it
-- measures. Join it on `name`. `warphouse describe NAME` prints one.
WITH measured AS (
    SELECT name, min(unit) AS unit
    FROM (
        SELECT name, unit FROM metrics
        UNION ALL
        SELECT name, unit FROM metric_summaries
    )
    GROUP BY name
),

vocabulary AS (
    SELECT map(list(kind || ' ' || word), list(meaning)) AS meanings FROM _metric_words
),

parsed AS (
    SELECT
        name,
        -- Sampled metrics have their group's name in front, as in `SM_A.TriageCompute.`.
        regexp_extract(
            name,
            '^(?:[A-Z]\w*\.)*([a-z0-9]+)__(\w+)(?:\.(sum|avg|min|max))?(?:\.(\w+))?$',
            ['hardware', 'counter', 'roll_up', 'scale']
        ) AS parts,
        '_((?:op|mem|pipe|lookup|srcunit|aperture|pred)_[a-z0-9]+)' AS filter_pattern,
        '(issue_stalled)_(\w+?)(_per_issue_active|$)' AS stall_pattern,
        '_' || regexp_replace(parts['counter'], stall_pattern, '\1\3') AS counter,
        regexp_extract_all(counter, filter_pattern, 1) AS filters,
        ltrim(regexp_replace(counter, filter_pattern, '', 'g'), '_') AS quantity,
        nullif(regexp_extract(parts['counter'], stall_pattern, 2), '') AS warp_state
    FROM measured
),

-- `||` gives NULL if any part is unknown, since that part could change the meaning of the rest.
worded AS (
    SELECT
        name,
        meanings['whole ' || name] || '.' AS whole,
        [meanings['filter ' || word] FOR word IN filters] AS kept,
        CASE
            WHEN len(filters) = 0 THEN ''
            WHEN list_count(kept) = len(filters)
                THEN ' (only ' || array_to_string(kept, '; ') || ')'
        END AS restriction,
        if(parts['roll_up'] = '', '', ': ' || meanings['roll-up ' || parts['roll_up']]) AS roll_up,
        meanings['quantity ' || quantity]
        || coalesce(' (' || warp_state || ')', '')
        || restriction
        || ', in ' || meanings['unit ' || parts['hardware']]
        || roll_up
        || meanings['scale ' || parts['scale']]
        || '.' AS composed
    FROM parsed
    CROSS JOIN vocabulary
),

common AS (
    SELECT item AS name, description
    FROM catalog
    WHERE catalog.name = 'launch_counters'
        AND item IN (
            'occupancy_pct', 'theoretical_occupancy_pct', 'compute_pct', 'memory_pct', 'dram_pct',
            'tensor_pct', 'dram_bytes', 'l1_hit_pct', 'l2_hit_pct', 'executed_instructions', 'ipc',
            'waves'
        )
)

SELECT
    name,  -- The metric, or the column of `launch_counters`.
    common.name IS NOT NULL AS is_common,  -- Whether it is a column of `launch_counters`.
    measured.unit,  -- The unit of its stored values, if it has one.
    -- What it measures; NULL unless every part of its name is known.
    coalesce(common.description, worded.whole, worded.composed) AS description
FROM measured
JOIN worded USING (name)
FULL JOIN common USING (name)
