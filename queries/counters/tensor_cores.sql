-- Which kernels use the tensor cores, and how busy they keep them.
-- $run: the run
-- needs: tensor
WITH code AS (
    SELECT function_id, count(*) FILTER (opcode_class(opcode) = 'tensor') AS static,
        list(DISTINCT opcode) FILTER (opcode_class(opcode) = 'tensor') AS opcodes
    FROM _run_instructions WHERE run = $run GROUP BY function_id
),
kernels AS (
    SELECT k.kernel_id, max(c.static) AS static, list_sort(list_distinct(flatten(list(c.opcodes)))) AS opcodes
    FROM (SELECT DISTINCT kernel_id, function_id FROM _usage WHERE run = $run) AS k JOIN code AS c USING (function_id)
    GROUP BY k.kernel_id
)
SELECT
    k.kernel_name,
    k.total_ns,
    _percent(k.total_ns, sum(k.total_ns) OVER ()) AS share_pct,  -- Share of all kernels' time.
    coalesce(c.static > 0, k.tensor_pct > 2) AS uses_tensor_cores,  -- Whether its SASS has tensor instructions. Without SASS, whether `tensor_pct` is over 2, since that pipe also runs some moves.
    k.tensor_pct,
    c.static AS static_instructions,  -- Tensor instructions in its SASS.
    nullif(array_to_string(c.opcodes, ', '), '') AS opcodes  -- Their opcodes.
FROM kernel_summary AS k
LEFT JOIN kernels AS c USING (kernel_id)
WHERE k.run = $run
ORDER BY k.total_ns DESC, k.kernel_name
