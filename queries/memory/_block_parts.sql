-- Each block with its part of a training step's memory, which its stack and lifetime show.
-- $run: the run
WITH blocks AS MATERIALIZED (
    FROM _block_turns($run)
),

marked AS (
    SELECT
        *,
        lag(role) OVER in_order AS role_before,
        lead(role) OVER in_order AS role_after,
        role = 'backward' AND (role_before IS DISTINCT FROM role) AS opens_backward,
        (role IS DISTINCT FROM role_after) AS closes_stretch,
        lead(born) OVER in_order AS next_born
    FROM blocks
    WINDOW in_order AS (PARTITION BY source_id, device ORDER BY nth NULLS FIRST)
),

-- A block's stretch is the series of allocations with its role, such as one backward pass.
surrounded AS (
    SELECT
        *,
        min(born) FILTER (closes_stretch) OVER onwards AS stretch_end,
        min(next_born) FILTER (closes_stretch) OVER onwards AS next_stretch,
        min(born) FILTER (opens_backward) OVER onwards AS next_backward,
        count(*) FILTER (opens_backward) OVER onwards AS backwards_to_come,
        max(turn) OVER (PARTITION BY source_id, device) AS final_turn
    FROM marked
    WINDOW onwards AS (
        PARTITION BY source_id, device ORDER BY nth DESC NULLS LAST ROWS UNBOUNDED PRECEDING
    )
),

parameter_sizes AS (
    SELECT source_id, device, list(DISTINCT requested_bytes) AS sizes
    FROM blocks
    WHERE role = 'parameters'
    GROUP BY source_id, device
),

described AS (
    SELECT
        b.*,
        b.died > f.moment AS is_interrupted,
        list_contains(p.sizes, b.requested_bytes) AS fits_parameter,
        coalesce(b.died > b.stretch_end, true) AS reaches_stretch_end,
        b.next_stretch IS NOT NULL AND coalesce(b.died > b.next_stretch, true) AS outlives_stretch,
        -- A library's workspace is never released, although gradients of later steps are.
        b.died IS NULL AND b.backwards_to_come > b.opens_backward::INTEGER AS is_permanent
    FROM surrounded AS b
    LEFT JOIN parameter_sizes AS p USING (source_id, device)
    ASOF LEFT JOIN _failure_moments($run) AS f
        ON b.source_id = f.source_id AND b.device = f.device AND b.born <= f.moment
)

SELECT source_id, device, size_bytes, born, died, CASE
    WHEN role IN ('parameters', 'optimizer state') THEN role
    WHEN role = 'buckets' THEN 'gradients'
    WHEN role = 'optimizer' THEN CASE
        WHEN born IS NULL OR outlives_stretch THEN 'optimizer state'
        WHEN died IS NOT NULL THEN 'temporaries'
    END
    WHEN role = 'backward' THEN CASE
        WHEN fits_parameter AND reaches_stretch_end THEN 'gradients'
        WHEN born IS NULL OR is_permanent THEN NULL
        WHEN outlives_stretch AND (died IS NOT NULL OR fits_parameter IS NULL) THEN 'gradients'
        -- An optimizer that allocates nothing leaves no mark between the pass and the release.
        WHEN reaches_stretch_end AND (fits_parameter IS NULL OR died IS NULL) THEN NULL
        ELSE 'temporaries'
    END
    WHEN born IS NULL THEN NULL
    WHEN role = 'forward' AND is_interrupted AND last_turn - turn <= 1 THEN 'activations'
    WHEN died < next_backward THEN 'temporaries'
    -- What outlasts its step, such as a data set or a leak, is none of the parts.
    WHEN next_backward IS NOT NULL THEN CASE
        WHEN is_kept AND (role IS DISTINCT FROM 'forward' OR backwards_to_come > 1) THEN NULL
        WHEN role = 'forward' OR last_turn - turn <= 1 THEN 'activations'
    END
    WHEN role = 'forward' AND coalesce(last_turn, final_turn) - turn <= 1 THEN 'activations'
    WHEN role IS NOT NULL AND last_turn - turn <= 1 THEN 'temporaries'
END AS part
FROM described
