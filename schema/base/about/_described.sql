-- The rows of `catalog`, from the JSON that opening the warehouse provides.
WITH documents (is_own, document) AS (
    VALUES
    (false, _built_in_descriptions()),
    (false, _saved_descriptions()),
    (false, _own_table_descriptions()),
    (true, getvariable('warphouse_own_queries'))
),

entries AS (
    SELECT is_own, unnest(document::JSON::JSON[]) AS entry FROM documents
)

SELECT
    is_own,
    entry ->> 'name' AS name,
    entry ->> 'kind' AS kind,
    entry ->> 'item' AS item,
    entry ->> 'role' AS role,
    entry ->> 'description' AS description,
    entry ->> 'default_value' AS default_value,
    entry ->> 'path' AS path,
    entry ->> 'signature' AS signature,
    (entry ->> 'place')::INTEGER AS place
FROM entries
