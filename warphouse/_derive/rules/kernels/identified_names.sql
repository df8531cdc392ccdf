WITH names AS (
    SELECT
        run,
        kernel_name,
        kernel_key,
        key_id,
        namespaces,
        bool_or(is_launched) AS is_launched,
        bool_and(shortens_names) AS may_be_shortened
    FROM _spellings
    JOIN _source_tools USING (run, source_id)
    GROUP BY ALL
),

-- A kernel is its key, unless that is shared. Then as much of its name counts as tells it apart.
identified AS (
    SELECT
        names.*,
        CASE shared_keys.sharing
            WHEN 1 THEN _stable_hash(kernel_key || namespaces::VARCHAR)
            WHEN 2 THEN _stable_hash(kernel_name)
            ELSE key_id
        END AS own_id
    FROM names
    LEFT JOIN shared_keys USING (run, kernel_key)
),

-- A name that may have lost namespaces is the run's one kernel that has all of those it kept.
completed AS (
    SELECT shortened.run, shortened.kernel_name, min(whole.own_id) AS whole_id
    FROM identified AS shortened
    JOIN identified AS whole USING (run, kernel_key)
    WHERE shortened.may_be_shortened
        AND NOT whole.may_be_shortened
        AND whole.is_launched
        AND list_has_all(whole.namespaces, shortened.namespaces)
    GROUP BY ALL
    HAVING count(DISTINCT whole.own_id) = 1
)

SELECT
    run,
    NULL AS source_id,
    kernel_name,
    coalesce(whole_id, own_id) AS kernel_id,
    kernel_key,
    is_launched
FROM identified
LEFT JOIN completed USING (run, kernel_name)
