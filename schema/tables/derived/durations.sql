-- How often each duration occurs in each kernel set. Unlike quantiles, these add up over sources.
CREATE TABLE _duration_counts (
    kernel_set BIGINT,   -- The kernel set; see `_group_totals`.
    duration_ns BIGINT,  -- Time on the GPU.
    launches BIGINT      -- Records that took exactly that long.
);
