WITH on_path AS (
    SELECT
        c.label_id,
        -- In a fixed order, so that every machine rounds alike.
        sum(coalesce(p.path_ns * c.time_ns / nullif(e.weight_ns, 0), 0) ORDER BY edge) AS path_ns,
        min(p.slack_ns) FILTER (e.role_name IN ('host', 'block', 'run')) AS slack_ns
    FROM replay_costs AS c
    INNER JOIN edges AS e USING (run, edge)
    INNER JOIN paths AS p USING (run, edge)
    GROUP BY c.label_id
),

concerned AS (
    SELECT label_id, list(DISTINCT fix ORDER BY fix) AS fixes FROM remedies GROUP BY label_id
)

SELECT *, NULL AS source_id
FROM labels
INNER JOIN on_path USING (label_id)
LEFT JOIN concerned USING (label_id)
