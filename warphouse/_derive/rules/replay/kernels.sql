-- The kernels of work.sql. As a stage of their own, DuckDB knows that they are few.
SELECT
    s.process, r.run, r.record_id, r.device, r.stream, r.start_ns, r.duration_ns,
    r.group_id, r.call_start_ns AS call_ns, r.call_end_ns AS returned_ns
FROM _launch_records AS r
INNER JOIN sampled AS s
    ON r.source_id = s.source_id AND coalesce(r.process_id = s.process_id, true)
WHERE r.start_ns + r.duration_ns >= s.first_ns AND coalesce(r.call_start_ns, r.start_ns) < s.last_ns
