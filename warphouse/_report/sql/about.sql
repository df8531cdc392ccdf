-- The line under a report's title.
WITH tagged AS (
    SELECT unnest(map_entries(tags), recursive := true) FROM sources WHERE run = $run
),

shared_tags AS (
    SELECT key || '=' || min(value) AS tag FROM tagged GROUP BY key HAVING count(DISTINCT value) = 1
),

titles AS (
    SELECT DISTINCT t.title FROM sources AS s INNER JOIN tools AS t USING (tool) WHERE s.run = $run
),

gpus AS (
    SELECT DISTINCT name FROM _used_devices WHERE run = $run AND name IS NOT NULL
)

SELECT
    $run AS run,
    coalesce(
        (SELECT string_agg(name, ', ' ORDER BY name) FROM gpus),
        (SELECT string_agg(DISTINCT value, ', ' ORDER BY value) FROM tagged WHERE key = 'gpu')
    ) AS gpus,
    (SELECT string_agg(title, ', ' ORDER BY title) FROM titles) AS tools,
    (SELECT count(*) FROM problems WHERE run = $run) AS problems,
    (SELECT list(tag ORDER BY tag)[:8] FROM shared_tags) AS tags
