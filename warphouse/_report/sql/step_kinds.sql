-- The kinds of steady step, the one with most time first.
SELECT kind
FROM _steps
WHERE run = $run AND NOT is_warmup
GROUP BY kind
ORDER BY sum(wall_ns) DESC, kind DESC
