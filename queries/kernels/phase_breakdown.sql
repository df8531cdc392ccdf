-- Time by phase at each point of a sweep, which is each distinct set of tags. Kernels go to phases by name. A fused
-- kernel is split by the shares of its Proton scopes; if its trace or a scope is missing, the point keeps only its total.
-- Without `phases` and `fused`, the fused sampler is split as in `sampling_breakdown`, into matmul and other.
-- $run: the run
-- $phases = NULL: JSON from phase to a regular expression for kernel names; the first that matches, in any case, wins. Without it, the phases are communication, attention, matmul and other, by `category_rules`
-- $fused = NULL: a regular expression for the kernels to split
-- $scopes = '{}': JSON from scope to phase, for scopes that do not nest in each other
-- $outer = 'kernel': the scope around the whole kernel
-- $rest = 'other': the phase of what the listed scopes leave of it
-- $pair_on = NULL: the tag by which a trace pairs with a point; else all the tags that both have
-- $tool = NULL: the tool whose times to use; else the run's best
-- $replayed = false: whether to use the times of the tool that replays kernels
-- needs: times
WITH splitting AS (
    SELECT $fused::VARCHAR AS fused_pattern, $scopes::VARCHAR AS scope_phases, $rest::VARCHAR AS rest_phase, NULL AS usual_tag
    WHERE $phases IS NOT NULL OR $fused IS NOT NULL
    UNION ALL
    SELECT fused_pattern, replace(scope_phases, '"sampling"', '"other"'), rest_phase, usual_tag FROM (SELECT unnest(_fused_sampler()))
    WHERE $phases IS NULL AND $fused IS NULL
),
phases AS (
    SELECT unnest(json_keys(coalesce($phases, '{}'))) AS phase, unnest(json_extract_string(coalesce($phases, '{}'), '$.*')) AS pattern, generate_subscripts(json_keys(coalesce($phases, '{}')), 1) AS place
),
default_phases AS (
    FROM (VALUES ('communication', 'communication'), ('attention', 'attention'), ('gemm', 'matmul'), ('other', 'other')) AS listed(category, phase)
    WHERE $phases IS NULL
),
parts AS (SELECT unnest(json_keys(scope_phases)) AS scope, unnest(json_extract_string(scope_phases, '$.*')) AS phase FROM splitting),
kernels AS MATERIALIZED (
    SELECT
        c.tags, g.kernel_name, sum(g.total_ns) / any_value(c.captures) AS ns, coalesce(regexp_matches(g.kernel_name, any_value(fused_pattern)), false) AS is_fused,
        bool_and(g.timed = g.size) AS is_whole
    FROM (
        SELECT *, count(*) OVER (PARTITION BY tags) AS captures FROM _captures
        WHERE run = $run AND source_id = capture_id AND launch_count > 0
            AND coalesce(tool = $tool, if($replayed::BOOLEAN, replays, supplies))
    ) AS c
    JOIN _launch_groups AS g ON g.run = $run AND g.source_id = c.source_id
    CROSS JOIN splitting
    GROUP BY c.tags, g.kernel_name
),
cycles AS (
    SELECT k.tags, k.kernel_name, k.ns, t.name, sum(t.cycles) AS cycles
    FROM kernels AS k
    CROSS JOIN splitting
    JOIN (SELECT source_id, kernel_name, name, sum(duration_cycles) AS cycles FROM scopes WHERE run = $run GROUP BY ALL) AS t
        ON regexp_matches(t.kernel_name, fused_pattern) AND (contains(k.kernel_name, t.kernel_name) OR contains(t.kernel_name, k.kernel_name))
    JOIN _sources AS s ON s.run = $run AND s.source_id = t.source_id
    WHERE k.is_fused AND if(
        $pair_on IS NULL,
        coalesce(k.tags[usual_tag] = s.tags[usual_tag], _tags_agree(k.tags, s.tags)),
        k.tags[$pair_on] = s.tags[$pair_on]
    )
    GROUP BY ALL
),
traced AS MATERIALIZED (
    SELECT c.*, p.phase, sum(c.cycles) FILTER (c.name = $outer) OVER kernel AS whole
    FROM cycles AS c LEFT JOIN parts AS p ON p.scope = c.name
    WINDOW kernel AS (PARTITION BY c.tags, c.kernel_name)
    QUALIFY whole > 0 AND count(p.phase) OVER kernel = (SELECT count(*) FROM parts)
),
shares AS (
    SELECT
        k.tags,
        coalesce((SELECT arg_min(phase, place) FROM phases WHERE regexp_matches(k.kernel_name, pattern, 'i')), d.phase, 'other') AS phase,
        k.ns
    FROM kernels AS k
    LEFT JOIN default_phases AS d ON d.category = _category(k.kernel_name, NULL)
    WHERE NOT k.is_fused
    UNION ALL SELECT tags, phase, ns * cycles / whole FROM traced WHERE phase IS NOT NULL
    UNION ALL SELECT tags, rest_phase, ns * if(name = $outer, 1, -cycles / whole) FROM traced, splitting WHERE phase IS NOT NULL OR name = $outer
),
points AS (
    SELECT tags, if(bool_and(is_whole), sum(ns), NULL) AS total_ns,
        bool_and(is_whole AND (NOT is_fused OR (tags, kernel_name) IN (SELECT (tags, kernel_name) FROM traced))) AS is_split
    FROM kernels GROUP BY tags
),
named AS (SELECT phase FROM phases UNION SELECT phase FROM default_phases UNION SELECT phase FROM shares)
SELECT
    p.tags,  -- The point.
    n.phase,  -- The phase.
    if(p.is_split, coalesce(sum(s.ns), 0), NULL) AS duration_ns,  -- Its GPU time, as the mean over the point's captures.
    _percent(duration_ns, p.total_ns) AS share_pct,  -- Its share of the point's.
    p.total_ns  -- The point's GPU time; NULL if a launch has none.
FROM points AS p
CROSS JOIN named AS n
LEFT JOIN shares AS s ON s.tags = p.tags AND s.phase = n.phase
GROUP BY p.tags, p.total_ns, p.is_split, n.phase
ORDER BY [(try_cast(v AS DOUBLE), v) FOR v IN map_values(p.tags)], n.phase
