-- Kernels by total GPU time. Without a timeline, the times come from a summary, such as that of
-- `nsys stats`, or else from Nsight Compute. A summary gives no median or percentile.
-- $run: the run
-- needs: times
SELECT
    kernel_name,  -- The kernel.
    launches,  -- Number of launches.
    total_ns,  -- GPU time over all of them.
    share_pct,  -- Share of all kernels' time.
    median_ns,  -- Median time of a launch.
    p95_ns,  -- 95th percentile, interpolated.
    tool,  -- The tool that timed it.
    kernel_label  -- The short name that tables print.
FROM _ranked_kernels
WHERE run = $run
ORDER BY place
