-- The time of each gap that is sent singly, by cause and by where the host was.
WITH limits AS (
    SELECT
        0.1 AS least_named_share,  -- A place with less of a gap is not named.
        20000 AS least_named_gap_ns  -- Shorter gaps are too many to name their places.
),

gaps AS (
    SELECT t.gpu, p.lane_id, p.start_ns, p.end_ns
    FROM drawn_placed AS p
    INNER JOIN drawn_tracks AS t USING (lane_id)
    WHERE p.kind = 'idle' AND p.is_single
),

inside AS (
    SELECT
        g.lane_id,
        g.start_ns,
        g.end_ns - g.start_ns AS gap_ns,
        i.owner_id,
        least(i.duration_ns, g.end_ns - i.start_ns) AS ns
    FROM drawn_idle AS i
    ASOF JOIN gaps AS g ON i.gpu = g.gpu AND i.start_ns >= g.start_ns
    WHERE i.start_ns < g.end_ns
),

places AS (
    SELECT
        i.lane_id,
        i.start_ns,
        i.gap_ns,
        o.idle_cause AS cause,
        coalesce(o.operator_name, o.python_line, o.phase) AS place,
        sum(i.ns) AS place_ns
    FROM inside AS i
    INNER JOIN _owners AS o USING (owner_id)
    WHERE o.run = getvariable('drawn_run')
    GROUP BY ALL
)

SELECT
    lane_id,
    start_ns,
    cause,
    CASE
        WHEN gap_ns >= least_named_gap_ns AND place_ns >= least_named_share * gap_ns THEN place
    END AS named_place,
    sum(place_ns)::BIGINT AS ns
FROM places
CROSS JOIN limits
GROUP BY ALL
ORDER BY lane_id ASC, start_ns ASC, ns DESC, cause ASC, named_place ASC
