-- The source lines at which warps wait most, ranked by the GPU time that their samples stand for.
-- $run: the run
-- $kernel = NULL: one kernel
-- $limit = 20: how many
-- needs: samples, lines
WITH code AS MATERIALIZED (FROM _profiled_code($run, $kernel) WHERE samples IS NOT NULL),
lines AS (
    SELECT function_id, kernel_name, file, line, sum(estimated_ns) AS estimated_ns, sum(samples_pct) AS samples_pct,
        sum(samples) AS samples, count(*) FILTER (opcode IN ('LDL', 'STL')) AS spills
    FROM code GROUP BY ALL
),
stalls AS (
    SELECT function_id, file, line, max({samples: samples, reason: reason}) AS top
    FROM (SELECT function_id, file, line, s.reason, sum(s.samples) AS samples FROM code, unnest(stalls) AS listed(s) GROUP BY ALL)
    GROUP BY ALL
)
SELECT
    l.kernel_name,  -- The kernel.
    l.file,  -- Source file.
    l.line,  -- Line in it.
    round(l.estimated_ns)::BIGINT AS estimated_ns,  -- The function's time, split by stall samples.
    l.samples_pct,  -- Share of the function's samples.
    s.top.reason AS top_stall,  -- The commonest reason for waiting here.
    _percent(s.top.samples, l.samples) AS top_stall_pct,  -- Its share of the line's samples.
    l.spills AS spill_instructions,  -- Static LDL and STL instructions of the line.
    trim(t.text) AS source  -- The line, where the run holds the file.
FROM lines AS l
LEFT JOIN stalls AS s ON s.function_id = l.function_id AND s.file IS NOT DISTINCT FROM l.file AND s.line IS NOT DISTINCT FROM l.line
LEFT JOIN _source_text($run) AS t ON t.file = l.file AND t.line = l.line
WHERE l.samples > 0
ORDER BY l.estimated_ns DESC NULLS LAST, l.samples DESC, l.kernel_name, l.file, l.line
LIMIT $limit::BIGINT
