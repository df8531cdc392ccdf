-- The mean steady step of each rank and GPU.
WITH parts AS (
    SELECT
        gpu_id,
        rank,
        device,
        max(wall_ns) AS step_ns,
        sum(if(part = 'compute', time_ns, 0)) AS compute_ns,
        sum(if(part = 'communication', time_ns, 0)) AS exposed_communication_ns,
        sum(if(part = 'copy', time_ns, 0)) AS copy_ns,
        sum(if(part = 'idle', time_ns, 0)) AS idle_ns
    FROM _mean_step($run, NULL, with_odd := false)
    WHERE steps IS NOT NULL
    GROUP BY gpu_id, rank, device
)

SELECT * EXCLUDE (gpu_id)
FROM parts
ORDER BY rank, device, gpu_id
