-- One row per GPU that a source describes. Join it on `source_id` and `device`.
SELECT
    run,
    source_id,
    device,
    max(name) AS name,
    max(_arch(arch)) AS arch,
    max(sm_count) AS sm_count,
    max(memory_bytes) AS memory_bytes,
    max(bandwidth_bytes_per_s) AS bandwidth_bytes_per_s,
    max(clock_hz) AS clock_hz
FROM _devices
GROUP BY run, source_id, device
