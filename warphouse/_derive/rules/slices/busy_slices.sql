WITH limits AS (
    SELECT
        2000000 AS least_launches,  -- With fewer, reading the launches is quick enough.
        64000 AS slices,  -- The usual numbers of bins divide this: 100, 400, 512, 1,000.
        1e14 AS longest_ns  -- A day or so. Beyond it, numbering the slices would overflow.
),

windows AS (
    SELECT run, source_id, slices, start_ns AS origin, end_ns - start_ns AS span
    FROM _sources
    CROSS JOIN limits
    WHERE launch_count >= least_launches AND span BETWEEN slices AND longest_ns
),

uncovered AS (
    SELECT
        source_id,
        device,
        _uncovered_start(start_ns, gap_ns) AS since_ns,
        _uncovered_length(duration_ns, gap_ns) AS length_ns
    FROM _launch_records
    WHERE start_ns IS NOT NULL AND duration_ns IS NOT NULL
)

SELECT
    run,
    source_id,
    device,
    slices,
    min(since_ns) AS since_ns,
    max(since_ns + length_ns) AS until_ns,
    sum(length_ns) AS length_ns
FROM uncovered
INNER JOIN windows USING (source_id)
GROUP BY run, source_id, device, slices, _bin_of(since_ns, origin, span, slices)
