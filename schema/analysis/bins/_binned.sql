-- One row per launch of one timeline and each bin that it overlaps. It reads the bare records,
-- because the view `launches` holds every launch's link and place in memory.
-- $run: the run
-- $n: the number of bins
-- $timeline: see `_chosen_timeline`
WITH spread AS (
    SELECT
        r.record_id, r.group_id, r.stream, r.kernel_name, r.range_name, t.span,
        r.start_ns - t.origin AS since_ns,
        since_ns + r.duration_ns AS until_ns,
        _bin_of(since_ns, 0, t.span, $n::BIGINT) AS first_bin,
        _bin_of(until_ns - 1, 0, t.span, $n::BIGINT) AS last_bin,
        unnest(generate_series(first_bin, last_bin)) AS bin
    FROM _launch_records AS r
    INNER JOIN _chosen_timeline($run, $n, $timeline) AS t
        ON t.source_id = r.source_id AND t.device IS NOT DISTINCT FROM r.device
    WHERE r.run = $run AND r.duration_ns > 0
)

SELECT
    record_id,
    group_id,
    stream,
    kernel_name,
    range_name,  -- Its own, without what it borrows.
    _bin_edge(bin, 0, span, $n::BIGINT) AS from_ns,
    _bin_edge(bin + 1, 0, span, $n::BIGINT) AS to_ns,
    least(until_ns, to_ns) - greatest(since_ns, from_ns) AS ns
FROM spread
