WITH counts AS (
    SELECT group_id, duration_ns, count(*) AS launches
    FROM _launch_records
    WHERE duration_ns IS NOT NULL
    GROUP BY group_id, duration_ns
)

SELECT g.run, g.source_id, g.kernel_set, c.duration_ns, sum(c.launches) AS launches
FROM counts AS c
JOIN _group_totals AS g USING (group_id)
GROUP BY ALL
