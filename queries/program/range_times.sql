-- GPU time by the ranges open at each launching call. Numbered steps merge, and whole graphs count.
-- A range has no figures if a launch was made while over 256 later ones were open inside it.
-- $run: the run
-- $depth = 64: where more ranges than this are open at once, each of their names gets a single row
-- needs: ranges
WITH paths AS (
    SELECT
        row_number() OVER () AS path_id,
        [
            _without_step_number(name)
            FOR name IN string_split(coalesce(range_path, '(no range)'), chr(31))
        ] AS names,
        count(*) FILTER (kind = 'kernel') AS launches,
        sum(duration_ns) AS total_ns,
        coalesce(sum(duration_ns) FILTER (range_origin = 'process'), 0) AS other_thread_ns,
        coalesce(sum(duration_ns) FILTER (kind = 'graph' OR _is_graph_launch(call_name)), 0)
            AS graph_ns
    FROM _work
    WHERE run = $run AND kind <> 'copy'
    GROUP BY range_path
),

-- Requests that overlap are in another path whenever one begins or ends, and so in hundreds each.
crowded AS (
    SELECT DISTINCT unnest(names) AS name FROM paths WHERE length(names) > $depth::BIGINT
),

members AS (
    SELECT
        path_id,
        unnest(names) AS name,
        generate_subscripts(names, 1) AS depth,
        length(names) AS deepest
    FROM paths
),

inner_names AS (SELECT DISTINCT name FROM members WHERE depth > 1),

-- A path counts towards each of its prefixes, and once towards each crowded name in it.
enclosing AS (
    SELECT m.path_id, p.names[:m.depth] AS prefix, m.depth = m.deepest AS is_innermost
    FROM members AS m
    ANTI JOIN crowded USING (name)
    INNER JOIN paths AS p ON p.path_id = m.path_id AND length(p.names) <= $depth::BIGINT
    UNION ALL
    SELECT
        path_id,
        if(name IN (FROM inner_names), ['…', name], [name]) AS prefix,
        bool_or(depth = deepest) AS is_innermost
    FROM members
    SEMI JOIN crowded USING (name)
    GROUP BY path_id, name
),

totals AS (
    SELECT
        prefix,
        sum(launches)::BIGINT AS launches,
        sum(total_ns)::BIGINT AS total_ns,
        coalesce(sum(total_ns) FILTER (is_innermost), sum(total_ns) * 0)::BIGINT AS self_ns,
        sum(other_thread_ns)::BIGINT AS other_thread_ns,
        sum(graph_ns)::BIGINT AS graph_ns
    FROM enclosing
    INNER JOIN paths USING (path_id)
    GROUP BY prefix
),

lost AS (
    SELECT _without_step_number(name) AS name FROM _lost_ranges($run)
),

known AS (
    FROM totals WHERE prefix[-1] NOT IN (SELECT name FROM lost WHERE name IS NOT NULL)
)

SELECT
    -- The range, under those that began before it and were open too. `…` stands for any or none.
    array_to_string(prefix, ' > ') AS range_path,
    prefix[-1] AS range_name,  -- Its own name.
    known.launches,  -- Kernel launches in it and in the ranges inside it.
    known.total_ns,  -- Their GPU time, with that of whole graphs.
    -- Share of the run's.
    _percent(known.total_ns, (SELECT sum(paths.total_ns) FROM paths)) AS share_pct,
    totals.self_ns,  -- The part in no inner range.
    -- The part launched by another thread than the outermost range's, such as autograd's.
    known.other_thread_ns,
    known.graph_ns  -- The part launched as a CUDA graph.
FROM totals
LEFT JOIN known USING (prefix)
ORDER BY known.total_ns DESC, range_path
