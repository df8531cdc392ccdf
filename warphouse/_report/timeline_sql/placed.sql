-- Each bar's lane, and whether it is sent on its own or as a part of bins.
SELECT
    t.lane_id,
    s.kind,
    s.name,
    s.start_ns,
    s.end_ns,
    s.step,
    (s.start_ns < t.to_ns AND s.end_ns > t.from_ns)
    OR s.duration_ns > t.over_ns
    OR (s.kind = 'idle' AND s.start_ns IS NOT DISTINCT FROM longest.start_ns) AS is_single
FROM drawn_spans AS s
JOIN drawn_tracks AS t USING (gpu, lane, track, depth)
LEFT JOIN drawn_longest_gaps AS longest USING (gpu)
