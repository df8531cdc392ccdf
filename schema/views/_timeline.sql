-- The records that are a run's launches, with nothing joined to them.
SELECT
    r.*,
    c.rank
FROM _launch_records AS r
JOIN _captures AS c ON c.run = r.run AND c.source_id = r.source_id AND c.supplies
