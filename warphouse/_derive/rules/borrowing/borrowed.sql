WITH lending_records AS (
    SELECT *, _without_steps(range_path) AS ranges
    FROM sited_launches
    WHERE record_id IN (
        SELECT unnest([operator_lender, range_lender, call_lender, stack_lender]) FROM lent
    )
),

offers AS (
    SELECT
        lent.record_id,
        lent.preference,
        if(lent.preference = 0, 'eager step', coalesce(o.tool, r.tool)) AS origin,
        o.operator_name,
        c.operator_id,
        s.stack_id,
        s.is_backward,
        r.ranges
    FROM lent
    LEFT JOIN lending_records AS o ON o.record_id = lent.operator_lender
    LEFT JOIN lending_records AS r ON r.record_id = lent.range_lender
    LEFT JOIN lending_records AS c ON c.record_id = lent.call_lender
    LEFT JOIN lending_records AS s ON s.record_id = lent.stack_lender
    UNION ALL BY NAME
    SELECT *, NULL AS preference, 'graph capture' AS origin FROM captured
),

best AS (
    SELECT
        record_id,
        first((origin, operator_name, operator_id) ORDER BY preference NULLS LAST)
        FILTER (operator_name IS NOT NULL) AS operator,
        arg_min(stack_id, preference) AS stack_id,
        arg_min(is_backward, preference) AS is_backward,
        first((origin, ranges) ORDER BY preference NULLS LAST)
        FILTER (length(ranges) > 0) AS ranges
    FROM offers
    GROUP BY record_id
),

offered AS (
    SELECT
        r.run,
        r.source_id,
        r.record_id,
        r.range_path,
        best.operator[1] AS operator_origin,
        best.operator[2] AS operator_name,
        best.operator[3] AS operator_id,
        best.stack_id,
        best.is_backward,
        best.ranges[1] AS range_origin,
        best.ranges[2] AS ranges,
        _is_graph_launch(r.call_name) IS true AS is_replay,
        length(_without_steps(r.range_path)) = 0 AS lacks_ranges,
        -- The ranges around the whole of the eager step are not the graph's.
        _common_prefix(min(best.ranges[2]) OVER one_call, max(best.ranges[2]) OVER one_call)
            AS around_all
    FROM best
    JOIN _launch_records AS r USING (record_id)
    WINDOW one_call AS (PARTITION BY r.source_id, r.process_id, r.native_id)
),

offered_paths AS (
    SELECT source_id, ranges, min(record_id) AS path_id
    FROM offered
    WHERE lacks_ranges
    GROUP BY source_id, ranges
),

offered_names AS (
    SELECT source_id, path_id, unnest(ranges) AS name, generate_subscripts(ranges, 1) AS depth
    FROM offered_paths
),

-- A timeline that records a range shows where it is not. A server has a name for each request, so
-- the names are joined: a list of them all would be searched for each launch.
unrecorded_paths AS (
    SELECT path_id, list(name ORDER BY depth) AS unrecorded
    FROM offered_names
    ANTI JOIN (FROM ranges WHERE kind = 'range') USING (source_id, name)
    GROUP BY path_id
),

taken AS (
    SELECT
        *,
        CASE
            WHEN range_origin = 'graph capture' THEN ranges
            WHEN is_replay THEN ranges[around_all + 1:]
            WHEN lacks_ranges THEN unrecorded  -- Otherwise a launch's own ranges stand.
        END AS added
    FROM offered
    LEFT JOIN offered_paths USING (source_id, ranges)
    LEFT JOIN unrecorded_paths USING (path_id)
)

SELECT
    run,
    source_id,
    record_id,
    operator_name,
    operator_origin,
    operator_id,
    stack_id,
    is_backward,
    added[1] AS outermost_range,
    if(length(added) > 0, concat_ws(chr(31), range_path, array_to_string(added, chr(31))), NULL)
        AS range_path,
    if(length(added) > 0, range_origin, NULL) AS range_origin
FROM taken
WHERE operator_name IS NOT NULL OR stack_id IS NOT NULL OR length(added) > 0
