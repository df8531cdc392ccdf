-- The shapes and types in each distinct set of a Triton launch's arguments.
WITH samples AS (
    SELECT run, arguments_id, min(record_id) AS record_id
    FROM _triton_launches
    GROUP BY run, arguments_id
),

arguments AS (
    SELECT
        s.run,
        s.arguments_id,
        a.position,
        a.name,
        a.shape,
        -- The log's `torch.float16` is `fp16`, as in `operators`.
        regexp_replace(replace(a.dtype, 'torch.', ''), '^float(\d+).*', 'fp\1') AS short_type,
        replace(short_type, 'bfloat', 'bf') AS element_type,
        a.shape IS NOT NULL AS is_tensor,
        coalesce(regexp_matches(element_type, '^(fp|bf)\d'), false) AS is_real
    FROM samples AS s
    INNER JOIN launch_arguments AS a ON s.run = a.run AND s.record_id = a.record_id
)

SELECT
    run,
    arguments_id,
    string_agg(shape::VARCHAR, ' ' ORDER BY position) AS shapes,
    list(coalesce(shape, []) ORDER BY position) AS dims,
    first(
        element_type ORDER BY is_real DESC, list_product(shape) DESC, position
    ) FILTER (is_tensor) AS dtype,
    map_from_entries(list((name, shape) ORDER BY position) FILTER (is_tensor)) AS tensor_shapes,
    map_from_entries(
        list((name, element_type) ORDER BY position) FILTER (is_tensor)
    ) AS tensor_dtypes
FROM arguments
GROUP BY run, arguments_id
HAVING bool_or(is_tensor)
