WITH limits AS (
    SELECT 0.02 AS most_unlike_share  -- Of the launches. With more, the steps are not alike.
),

shapes AS (
    SELECT w.run, count(*) AS launches, count(DISTINCT w.step) < any_value(s.steps) AS is_uneven
    FROM work AS w
    INNER JOIN sampled AS s USING (process)
    WHERE w.is_sampled AND w.group_id IS NOT NULL
    GROUP BY w.run, w.group_id
),

unlike AS (
    SELECT run, sum(if(is_uneven, launches, 0)) / sum(launches) AS share FROM shapes GROUP BY run
    UNION ALL
    SELECT run, 1 - min(launches) / nullif(max(launches), 0) FROM steady GROUP BY run, timeline_id
)

SELECT
    b.*,
    NULL AS source_id,
    r.refusal,
    r.unexplained_pct,
    bounds.bound,
    b.run IN (SELECT run FROM unlike, limits WHERE share > most_unlike_share) AS steps_differ
FROM bases AS b
LEFT JOIN refusals AS r USING (run)
LEFT JOIN bounds USING (run)
