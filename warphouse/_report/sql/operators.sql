-- Operators by GPU time, over the steps that the findings are about.
SELECT
    rank,
    name,
    shapes,
    dtype,
    calls,
    total_ns,
    total_ns / steps AS per_step_ns,
    if(steps IS NULL, NULL, _percent(total_ns, one_gpu_ns)) AS of_step_pct,
    _percent(least_ns, total_ns) AS peak_pct,
    if(steps IS NOT NULL AND least_ns < total_ns, total_ns - least_ns, NULL) AS over_peak_ns,
    _percent(over_peak_ns, one_gpu_ns) AS peak_saves_pct,
    flops_per_s,
    bytes_per_s,
    peak_note
FROM _operator_totals($run, NULL, with_odd := false)
CROSS JOIN _steady_time($run, NULL)
ORDER BY total_ns DESC, rank ASC, name ASC, shapes ASC, dtype ASC
