-- The names of the ranges that some launch's path lacks, since a path keeps only the innermost 257.
-- $run: the run
WITH limits AS (
    SELECT 256 AS most_separators  -- As `DEEPEST_PATH` in the readers.
),

cut AS NOT MATERIALIZED (
    SELECT source_id, process_id, call_start_ns, range_path
    FROM _work, limits
    WHERE run = $run
        AND strlen(range_path) - strlen(replace(range_path, chr(31), '')) >= most_separators
),

cut_paths AS (
    SELECT range_path, count(*) AS launches FROM cut GROUP BY range_path
),

members AS (
    SELECT unnest(list_distinct(string_split(range_path, chr(31)))) AS name, launches FROM cut_paths
),

kept AS (
    SELECT name, sum(launches) AS launches FROM members GROUP BY name
),

so_far AS (
    SELECT DISTINCT
        source_id,
        process_id,
        call_start_ns,
        count(*) OVER (PARTITION BY source_id, process_id ORDER BY call_start_ns) AS launches
    FROM cut
),

-- A range that never closes has no duration.
edges AS (
    SELECT
        source_id,
        process_id,
        name,
        unnest([start_ns, coalesce(start_ns + duration_ns, 1::BIGINT << 62)]) AS edge_ns,
        unnest([-1, 1]) AS direction
    FROM ranges
    SEMI JOIN so_far USING (source_id)
    WHERE run = $run AND kind = 'range' AND name IS NOT NULL
),

meanwhile AS (
    SELECT e.name, sum(e.direction * s.launches) AS launches
    FROM edges AS e
    ASOF INNER JOIN so_far AS s
        ON e.source_id = s.source_id
        AND e.process_id IS NOT DISTINCT FROM s.process_id
        AND e.edge_ns > s.call_start_ns
    GROUP BY e.name
)

SELECT name
FROM meanwhile
LEFT JOIN kept USING (name)
WHERE coalesce(kept.launches, 0) < least(meanwhile.launches, (SELECT sum(launches) FROM cut_paths))
