-- One row per public relation, macro and named query, and one for each of their columns and
-- parameters. `warphouse describe` prints it.
WITH listed AS (
    FROM _described
    -- One of your own saved queries hides the warehouse's of the same name.
    QUALIFY is_own OR NOT bool_or(is_own) OVER (PARTITION BY name)
),

types AS (
    SELECT table_name AS name, column_name AS item, data_type
    FROM duckdb_columns()
    WHERE database_name = current_database() AND schema_name = 'main'
)

SELECT
    name,  -- The relation, macro or query.
    kind,  -- table, view, macro, query, saved query or broken query.
    item,  -- One of its columns, parameters or needs; NULL in the row on the whole.
    role,  -- What `item` is: column, parameter or need.
    if(role = 'column', data_type, NULL) AS type,  -- The type of a table's or view's column.
    description,  -- What it means, or why the query is broken.
    default_value,  -- A parameter's default, as SQL; NULL if it must be given.
    path,  -- The file of a saved query, or of a table of your own.
    signature  -- How SQL calls a macro or query, in the row on the whole.
FROM listed
LEFT JOIN types USING (name, item)
ORDER BY name, place
