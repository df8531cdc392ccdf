-- GPU time by the ranges open at each launching call. Numbered steps merge, and whole graphs count.
-- A range has no figures if a launch was made while over 256 later ones were open inside it.
-- $run: the run
-- $depth = 32: where more ranges than this are open at once, each of their names gets a single row
-- needs: ranges
WITH paths AS (
    SELECT
        coalesce(range_path, '(no range)') AS path,
        count(*) FILTER (kind = 'kernel') AS launches,
        sum(duration_ns) AS total_ns,
        coalesce(sum(duration_ns) FILTER (range_origin = 'process'), 0) AS other_thread_ns,
        coalesce(sum(duration_ns) FILTER (kind = 'graph' OR _is_graph_launch(call_name)), 0)
            AS graph_ns
    FROM _work
    WHERE run = $run AND kind <> 'copy'
    GROUP BY range_path
),

-- Lists of names would take several times the memory of the paths, so none is kept.
listed AS NOT MATERIALIZED (
    SELECT
        * EXCLUDE (path),
        [_without_step_number(name) FOR name IN string_split(path, chr(31))] AS names
    FROM paths
),

described AS (
    SELECT
        *,
        names[1] AS outermost,
        names[-1] AS innermost,
        length(names) AS depth,
        list_contains(names[2:], names[1]) AS is_outermost_repeated
    FROM listed
),

members AS (
    SELECT * EXCLUDE (names), unnest(list_distinct(names)) AS name FROM described
),

-- Requests that overlap are in another path whenever one begins or ends, and so in hundreds each.
crowded AS (
    SELECT
        name,
        bool_or(name <> outermost OR is_outermost_repeated) AS is_ever_inside,
        sum(launches) AS launches,
        sum(total_ns) AS total_ns,
        sum(total_ns) FILTER (name = innermost) AS self_ns,
        sum(other_thread_ns) AS other_thread_ns,
        sum(graph_ns) AS graph_ns
    FROM members
    GROUP BY name
    HAVING max(depth) > $depth::BIGINT
),

prefixes AS (
    SELECT
        * EXCLUDE (names),
        length(names) AS depth,
        unnest([names[:place] FOR place IN range(1, length(names) + 1)]) AS prefix
    FROM (FROM listed WHERE length(names) <= $depth::BIGINT)
),

lost AS (
    SELECT DISTINCT _without_step_number(name) AS name FROM _lost_ranges($run)
),

-- A path counts towards each of its prefixes, and once towards each crowded name in it.
totals AS (
    SELECT
        prefix,
        sum(launches) AS launches,
        sum(total_ns) AS total_ns,
        sum(total_ns) FILTER (length(prefix) = depth) AS self_ns,
        sum(other_thread_ns) AS other_thread_ns,
        sum(graph_ns) AS graph_ns
    FROM prefixes
    ANTI JOIN crowded ON prefix[-1] = crowded.name
    ANTI JOIN lost ON prefix[-1] = lost.name
    GROUP BY prefix
    UNION ALL BY NAME
    SELECT
        * EXCLUDE (name, is_ever_inside),
        if(is_ever_inside OR EXISTS (FROM lost), ['…', name], [name]) AS prefix
    FROM crowded
    ANTI JOIN lost USING (name)
    UNION ALL BY NAME
    SELECT ['…', name] AS prefix FROM lost
)

SELECT
    -- The range, under those that began before it and were open too. `…` stands for any or none.
    array_to_string(prefix, ' > ') AS range_path,
    prefix[-1] AS range_name,  -- Its own name.
    launches::BIGINT AS launches,  -- Kernel launches in it and in the ranges inside it.
    total_ns::BIGINT AS total_ns,  -- Their GPU time, with that of whole graphs.
    _percent(total_ns, (SELECT sum(total_ns) FROM paths)) AS share_pct,  -- Share of the run's.
    coalesce(self_ns, total_ns * 0)::BIGINT AS self_ns,  -- The part in no inner range.
    -- The part launched by another thread than the outermost range's, such as autograd's.
    other_thread_ns::BIGINT AS other_thread_ns,
    graph_ns::BIGINT AS graph_ns  -- The part launched as a CUDA graph.
FROM totals
ORDER BY total_ns DESC, range_path
