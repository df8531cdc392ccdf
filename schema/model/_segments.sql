-- One row per segment, with its owner's id.
WITH listed AS (
    SELECT
        *,
        generate_subscripts(durations_ns, 1) AS place,
        unnest(durations_ns) AS duration_ns,
        unnest(owner_ids) AS owner_id,
        unnest(gap_rests_ns) AS gap_rest_ns,
        unnest(with_communication) AS has_communication,
        unnest(with_copy) AS has_copy
    FROM _segment_rows
)

SELECT
    run,
    source_id,
    timeline_id,
    step,
    owner_id,
    -- Start on the source's own clock.
    start_ns + list_sum(durations_ns[:place])::BIGINT - duration_ns AS start_ns,
    duration_ns,  -- Its length.
    -- If a gap between two pieces of work begins with it, the length of that gap.
    duration_ns + gap_rest_ns AS gap_ns,
    -- Whether communication runs, as its owner or hidden behind it.
    has_communication IS true AS has_communication,
    has_copy IS true AS has_copy  -- Likewise for a copy.
FROM listed
