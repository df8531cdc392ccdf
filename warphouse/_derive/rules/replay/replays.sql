WITH limits AS (
    SELECT
        0.02 AS most_unlike_share,  -- Of the sample's launches. With more, the steps differ.
        0.75 AS least_like_share  -- Of the steps. They also differ if fewer launch alike.
),

shapes AS (
    SELECT w.run, count(*) AS launches, count(DISTINCT w.step) < any_value(s.steps) AS is_uneven
    FROM work AS w
    INNER JOIN sampled AS s USING (process)
    WHERE w.is_sampled AND w.group_id IS NOT NULL
    GROUP BY w.run, w.group_id
),

differing AS (
    SELECT run FROM shapes, limits
    GROUP BY run, most_unlike_share
    HAVING sum(if(is_uneven, launches, 0)) > most_unlike_share * sum(launches)
    UNION
    SELECT run FROM steady, limits
    GROUP BY run, timeline_id, least_like_share
    HAVING max(like_share) < least_like_share
)

SELECT
    b.*,
    NULL AS source_id,
    r.refusal,
    r.unexplained_pct,
    bounds.bound,
    b.run IN (SELECT run FROM differing) AS steps_differ
FROM bases AS b
LEFT JOIN refusals AS r USING (run)
LEFT JOIN bounds USING (run)
