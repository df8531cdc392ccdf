-- The launches of a batch of timelines inside their windows, and the bins that each overlaps.
-- Variables: first_timeline, last_timeline, n.
CREATE OR REPLACE TEMP TABLE batch AS
FROM windows
WHERE timeline BETWEEN getvariable('first_timeline') AND getvariable('last_timeline');

CREATE OR REPLACE TEMP TABLE shown AS
FROM run_launches
WHERE timeline BETWEEN getvariable('first_timeline') AND getvariable('last_timeline');

CREATE OR REPLACE TEMP TABLE classes AS
SELECT * EXCLUDE (timeline)
FROM run_classes
WHERE timeline BETWEEN getvariable('first_timeline') AND getvariable('last_timeline');

CREATE OR REPLACE TEMP TABLE regimes AS
SELECT * EXCLUDE (timeline)
FROM run_regimes
WHERE timeline BETWEEN getvariable('first_timeline') AND getvariable('last_timeline');

CREATE OR REPLACE TEMP TABLE edges AS
SELECT
    timeline,
    bin,
    _bin_edge(bin, origin, span, getvariable('n')) AS start_ns,
    _bin_edge(bin + 1, origin, span, getvariable('n')) AS end_ns
FROM batch
CROSS JOIN range(getvariable('n')) AS bins (bin);

CREATE OR REPLACE TEMP TABLE covered AS
WITH spread AS (
    SELECT
        timeline,
        launch,
        start_ns,
        start_ns + greatest(duration_ns, 1) AS end_ns,
        unnest(generate_series(
            _bin_of(greatest(start_ns, origin), origin, span, getvariable('n')),
            _bin_of(least(end_ns, origin + span) - 1, origin, span, getvariable('n'))
        )) AS bin
    FROM shown
    JOIN batch USING (timeline)
)

SELECT
    timeline,
    s.launch,
    bin,
    least(s.end_ns, e.end_ns) - greatest(s.start_ns, e.start_ns) AS overlap_ns
FROM spread AS s
JOIN edges AS e USING (timeline, bin);

-- Each timeline's SASS bodies, in the order in which they first run.
CREATE OR REPLACE TEMP TABLE shown_functions AS
SELECT
    timeline,
    function_id,
    min(kernel_name) AS kernel_name,
    row_number() OVER (PARTITION BY timeline ORDER BY min(launch)) - 1 AS function_index
FROM shown
WHERE function_id IS NOT NULL
GROUP BY timeline, function_id;
