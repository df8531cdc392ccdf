-- A named or saved query on many runs, as one table whose first column is `run`. A run that lacks
-- the query's data adds no rows. Example: `FROM each_run('idle_gaps', 'gpu=h100', {'limit': 3})`.
-- $name: the query, or a macro that takes `run`
-- $tagged = NULL: only the runs with this KEY=VALUE tag
-- $arguments = NULL: the query's other arguments, as a struct

-- `$_home` is the alias of this macro's own database.
FROM query(coalesce(
    nullif(array_to_string([
        _call_on_run($_home, $name, _each['run'], $arguments::JSON::MAP(VARCHAR, VARCHAR))
        FOR _each IN _tagged_runs()
        IF $tagged IS NULL OR list_contains(_each['tags'], $tagged)
    ], ' UNION ALL '), ''),
    format('SELECT error({})', _quoted(concat(
        'there is no run', ' with the tag ' || $tagged, '. `FROM runs` lists them'
    )))
))
