-- The shapes and work of each distinct operator and arguments of a source, and the time that the
-- work would take at the GPU's peaks.
WITH calls AS (
    SELECT
        o.run,
        o.source_id,
        o.name,
        o.arguments,
        i.shapes,
        w.family,
        coalesce(w.dtype, list_any_value(i.dtypes)) AS dtype,
        w.flops,
        w.size_bytes
    FROM _operator_arguments AS o
    JOIN _operator_inputs AS i ON i.run = o.run AND i.name = o.name AND i.arguments = o.arguments
    LEFT JOIN _operator_work AS w
        ON w.run = o.run AND w.name = o.name AND w.arguments = o.arguments
)

SELECT
    c.*,
    c.family IN ('gemm', 'convolution', 'attention') AS is_product,
    -- Only products use tensor cores. Fused attention always does.
    CASE
        WHEN NOT is_product THEN if(c.dtype = 'fp64', 'fp64', 'fp32')
        WHEN c.dtype = 'fp32' AND (c.family = 'attention' OR c.family IN p.tf32_families)
            THEN 'tf32'
        ELSE c.dtype
    END AS arithmetic,
    c.flops * 1e9 / p.flops_per_s[arithmetic] AS compute_ns,
    c.size_bytes * 1e9 / p.bytes_per_s AS memory_ns,
    if(is_product AND compute_ns IS NULL, NULL, greatest(compute_ns, memory_ns)) AS least_ns
FROM calls AS c
LEFT JOIN _source_peaks AS p ON p.run = c.run AND p.source_id = c.source_id
