-- A steady step and its costs, from the query that the findings on them are worded from.
SELECT *, _step_noun(step_kind) AS step_noun
FROM _step_findings($run, $kind, with_small := true)
ORDER BY kind <> 'step', kind = 'module', time_ns DESC, subject ASC
