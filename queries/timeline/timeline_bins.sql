-- What runs longest in each time bin, on each of the twelve busiest streams and among the ranges.
-- $run: the run
-- $n = 400: the number of bins
-- $timeline = 0: which capture and GPU, counted by rank, file and GPU
-- needs: timeline
WITH borrowed AS (
    SELECT record_id, string_split(range_path, chr(31))[-1] AS range_name
    FROM _borrowed
    WHERE run = $run AND range_path IS NOT NULL
),
binned AS MATERIALIZED (
    SELECT
        from_ns, to_ns, stream, kernel_name,
        coalesce(borrowed.range_name, own.range_name) AS range_name,
        sum(ns) AS ns
    FROM _binned($run, $n, $timeline) AS own
    LEFT JOIN borrowed USING (record_id)
    GROUP BY ALL
),
busiest AS (SELECT stream FROM binned GROUP BY stream ORDER BY sum(ns) DESC, stream LIMIT 12),
named AS (
    SELECT concat('stream ', b.stream) AS lane, from_ns, to_ns, kernel_name AS name, sum(ns) AS ns
    FROM binned AS b SEMI JOIN busiest AS s ON s.stream IS NOT DISTINCT FROM b.stream GROUP BY ALL
    UNION ALL
    SELECT 'ranges', from_ns, to_ns, range_name, sum(ns) FROM binned WHERE range_name IS NOT NULL GROUP BY ALL
)
SELECT
    lane,  -- A stream, or `ranges`.
    from_ns,  -- Start of the bin, from the timeline's first launch.
    to_ns,  -- Its end.
    arg_max(name, (ns, name)) AS name,  -- The kernel, or innermost range, with the most GPU time in it.
    least(_percent(sum(ns), to_ns - from_ns), 100) AS busy_pct  -- The lane's GPU time against the bin's length, up to 100.
FROM named
GROUP BY lane, from_ns, to_ns
ORDER BY lane <> 'ranges', length(lane), lane, from_ns
