-- Counters over the bins of `timeline_bins`: sampled GPU metrics, and the running kernels' own, weighted by time.
-- $run: the run
-- $n = 400: the number of bins
-- $timeline = 0: which capture and GPU
-- needs: timeline, counters
WITH links AS (
    SELECT record_id, link_id FROM _links WHERE run = $run
),
link_times AS (
    SELECT from_ns, to_ns, coalesce(link_id, group_id) AS link_id, sum(ns) AS ns
    FROM _binned($run, $n, $timeline)
    LEFT JOIN links USING (record_id)
    GROUP BY ALL
),
joined AS (
    UNPIVOT (
        SELECT from_ns, to_ns, weighted_avg(COLUMNS('^(compute|memory|tensor|occupancy|l2_hit)_pct$'), ns)
        FROM link_times
        JOIN (FROM _link_totals WHERE run = $run) USING (link_id)
        JOIN (FROM _counters WHERE run = $run) USING (counters_record_id)
        GROUP BY from_ns, to_ns
    ) ON COLUMNS('_pct$')
),
sampled AS (
    SELECT span, name, _bin_of(time_ns, origin, span, $n::BIGINT) AS bin, avg(value) AS value
    FROM counter_samples JOIN _chosen_timeline($run, $n, $timeline) USING (source_id, device)
    WHERE run = $run AND time_ns >= origin AND time_ns < origin + span
        AND regexp_matches(name, '^(SMs? Active|Tensor Active|DRAM (Read|Write) Bandwidth)')
    GROUP BY ALL
),
listed AS (
    SELECT 'kernel ' || replace(name[:-5], '_', ' ') AS counter, from_ns, to_ns, value FROM joined
    UNION ALL
    SELECT split_part(name, ' [', 1), _bin_edge(bin, 0, span, $n::BIGINT), _bin_edge(bin + 1, 0, span, $n::BIGINT), value FROM sampled
)
SELECT
    counter,  -- A GPU metric, or `kernel` and a column of `launch_counters`.
    from_ns,  -- Start of the bin, from the timeline's first launch.
    to_ns,  -- Its end.
    value AS value_pct  -- The mean. A bin without a measurement has no row.
FROM listed
ORDER BY counter, from_ns
