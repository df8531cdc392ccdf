-- Each distinct place, with its time and its count in one step of its process.
SELECT
    l.* EXCLUDE (edge, time_ns),
    sum(if(e.role_name IN ('host', 'block', 'run'), l.time_ns, 0)) / any_value(s.steps) AS step_ns,
    count(DISTINCT l.edge) FILTER (e.role_name IN ('block', 'run')) / any_value(s.steps) AS calls
FROM labelled AS l
INNER JOIN edges AS e USING (run, edge)
INNER JOIN sampled AS s ON e.process_key = s.process
GROUP BY ALL
