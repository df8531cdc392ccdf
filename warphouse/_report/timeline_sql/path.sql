-- The critical path of the replayed steps, on the sources' own clocks. The host's part of it is on
-- each GPU of its process.
WITH on_path AS (
    SELECT e.edge, e.source_id, e.process_id, e.device, e.start_ns, e.weight_ns
    FROM _replay_edges AS e
    INNER JOIN _replays AS r USING (run)
    WHERE run = getvariable('drawn_run') AND r.refusal IS NULL AND e.path_ns > 0 AND e.weight_ns > 0
),

sides AS (
    SELECT c.edge, if(arg_max(l.side, (c.time_ns, l.side)) = 'gpu', 'GPU', 'host') AS side
    FROM _replay_costs AS c
    INNER JOIN _replay_labels AS l USING (run, label_id)
    SEMI JOIN on_path USING (edge)
    WHERE run = getvariable('drawn_run')
    GROUP BY c.edge
),

preceded AS (
    SELECT
        g.gpu,
        s.side,
        edge,
        p.start_ns,
        p.start_ns + p.weight_ns AS end_ns,
        max(p.start_ns + p.weight_ns) OVER (
            PARTITION BY g.gpu, s.side ORDER BY p.start_ns, edge
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS previous_end_ns
    FROM on_path AS p
    INNER JOIN sides AS s USING (edge)
    INNER JOIN drawn_gpus AS g
        ON p.source_id = g.source_id AND coalesce(p.process_id = g.process_id, true)
    WHERE s.side = 'host' OR coalesce(p.device = g.device, true)
),

-- Edges of one side that touch have the same `stretch`, which is the start of the first.
stretched AS (
    SELECT
        *,
        max(start_ns) FILTER (previous_end_ns IS NULL OR start_ns > previous_end_ns)
            OVER (PARTITION BY gpu, side ORDER BY start_ns, edge) AS stretch
    FROM preceded
)

SELECT gpu, side, stretch AS start_ns, (max(end_ns) - stretch)::BIGINT AS duration_ns
FROM stretched
GROUP BY gpu, side, stretch
