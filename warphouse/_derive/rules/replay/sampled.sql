-- A few consecutive steps of a few processes. The cost of a replay must not grow with the run.
WITH limits AS (
    SELECT
        4 AS most_steps,
        16 AS most_processes,
        6000 AS most_launches,
        0.85 AS usual_share  -- If this share of the steps launch alike, the others are odd.
),

newest AS (
    FROM steady QUALIFY recording = max(recording) OVER (PARTITION BY run)
),

-- The ranks that delay the others come first, since the waits for any other stay as they are.
timelines AS (
    SELECT
        run,
        timeline_id,
        any_value(n.launches) AS launches,
        row_number() OVER (
            PARTITION BY run
            ORDER BY any_value(d.delay_ns) DESC NULLS LAST, min(n.rank), timeline_id
        ) AS place
    FROM newest AS n
    LEFT JOIN (
        SELECT timeline_id, sum(delay_ns) AS delay_ns FROM _collective_waits GROUP BY timeline_id
    ) AS d USING (timeline_id)
    GROUP BY run, timeline_id
    QUALIFY place <= (SELECT most_processes FROM limits)
),

-- How each one's steps are numbered against the first one's. Their collectives show it.
shifts AS (
    SELECT other.timeline_id, mode(other.step - own.step) AS shift
    FROM _collective_waits AS own
    INNER JOIN timelines AS t ON own.timeline_id = t.timeline_id AND t.place = 1
    INNER JOIN _collective_waits AS other USING (collective_id)
    GROUP BY other.timeline_id
),

numbered AS (
    SELECT n.*, n.step - coalesce(shifts.shift, 0) AS job_step
    FROM newest AS n
    SEMI JOIN timelines USING (timeline_id)
    LEFT JOIN shifts USING (timeline_id)
),

-- An odd step would stand for too much in a sample so small.
job_steps AS (
    SELECT
        run,
        job_step,
        sum(launches) AS launches,
        avg(wall_ns) AS step_ns,
        min(like_share) < any_value(usual_share)
        AND bool_or(min(like_share) >= any_value(usual_share)) OVER (PARTITION BY run) AS is_rare,
        is_rare OR abs(step_ns / median(step_ns) OVER (PARTITION BY run) - 1) > 0.5 AS is_odd,
        count(*) < max(count(*)) OVER (PARTITION BY run) AS is_partial
    FROM numbered, limits
    GROUP BY run, job_step
),

usual_steps AS (
    FROM job_steps
    WHERE NOT is_partial
    QUALIFY NOT is_odd OR bool_and(is_odd) OVER (PARTITION BY run)
),

stretches AS (
    SELECT
        run,
        job_step,
        launches,
        job_step - row_number() OVER (PARTITION BY run ORDER BY job_step) AS stretch
    FROM usual_steps
),

-- The capture's first and last steps lack a neighbour, so the sample is from the middle.
chosen AS (
    SELECT
        run,
        greatest(least(most_steps, most_launches // (max(launches) + 1), count(*) - 1), 1) AS steps,
        min(job_step) + (count(*) - steps + 1) // 2 AS first_step
    FROM stretches, limits
    GROUP BY run, stretch, most_steps, most_launches
    QUALIFY row_number() OVER (PARTITION BY run ORDER BY count(*) DESC, stretch DESC) = 1
)

SELECT
    n.run,
    n.source_id,
    n.process_id,
    _process_key(n.source_id, n.process_id) AS process,
    min(n.rank) AS rank,
    any_value(c.steps) AS steps,
    min(n.step) AS first_step,
    min(n.host_start_ns) AS first_ns,
    max(coalesce(later.host_start_ns, n.host_end_ns)) AS last_ns,
    sum(n.wall_ns) / count(DISTINCT n.timeline_id) AS wall_ns
FROM numbered AS n
INNER JOIN chosen AS c USING (run)
LEFT JOIN steady AS later ON n.timeline_id = later.timeline_id AND later.step = n.step + 1
WHERE n.job_step BETWEEN c.first_step AND c.first_step + c.steps - 1
GROUP BY n.run, n.source_id, n.process_id
