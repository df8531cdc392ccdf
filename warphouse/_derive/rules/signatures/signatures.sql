-- An export may print names without their arguments. Where there is a clock, exact times keep
-- captures apart, so the function's name is enough.
WITH named AS (
    SELECT
        source_id,
        kernel_name,
        if(start_ns IS NULL, kernel_key, regexp_extract(kernel_key, '^[^<(]*')) AS compared_name
    FROM _spellings
    JOIN _sources USING (source_id)
),

launched AS (
    SELECT
        source_id,
        -- A sum, so that it does not matter how a source's launches fall into groups.
        _stable_hash(
            sum(_stable_hash(concat(compared_name, shape))::HUGEINT * places_hash)::VARCHAR
        ) AS sequence_hash,
        min(coalesce(visible_device, device)) AS first_device,
        max(coalesce(visible_device, device)) AS last_device,
        list_sort(list(DISTINCT process_id) FILTER (process_id IS NOT NULL)) AS launchers,
        bool_or(has_replays) AS has_replays
    FROM _group_totals
    JOIN named USING (source_id, kernel_name)
    GROUP BY source_id
),

other_work AS (
    SELECT source_id
    FROM holdings
    WHERE table_name IN ('copies', 'graph_launches', 'memory_events')
    EXCEPT
    -- An allocator snapshot has memory events, but is no timeline.
    SELECT source_id FROM holdings WHERE table_name = 'memory_snapshots'
),

code AS (
    SELECT source_id, concat(function_id, kernel_name, arch) AS described FROM _functions
    UNION
    SELECT source_id, concat(function_id, compilation_hash) FROM _compilations
),

code_hashes AS (
    SELECT source_id, bit_xor(_stable_hash(described)) AS code_hash FROM code GROUP BY source_id
)

SELECT
    run,
    source_id,
    launched.sequence_hash,
    launched.first_device,
    launched.last_device,
    launched.launchers,
    launched.has_replays,
    source_id IN (SELECT source_id FROM holdings WHERE table_name = 'metrics') AS has_metrics,
    _sources.launch_count > 0 OR source_id IN (FROM other_work) AS has_gpu_work,
    source_id IN (SELECT source_id FROM problems WHERE severity = 'error') AS is_damaged,
    code_hashes.code_hash
FROM _sources
LEFT JOIN launched USING (source_id)
LEFT JOIN code_hashes USING (source_id)
