-- Collectives of one name, size and group size, the longest first.
SELECT
    name,
    size_bytes,
    group_size,
    count(*) / count(DISTINCT (source_id, rank, device)) AS calls,
    median(duration_ns) AS median_ns,
    max(duration_ns) AS longest_ns,
    max(wait_ns) AS longest_wait_ns,
    median(bus_bytes_per_s) AS bus_bytes_per_s
FROM collectives
WHERE run = $run
GROUP BY name, size_bytes, group_size
ORDER BY sum(duration_ns) DESC, name ASC, size_bytes ASC
