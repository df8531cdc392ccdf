-- Each kernel's new time over its base time, per step, and the noise around that ratio.
-- $base: a run or KEY=VALUE
-- $new: the side to judge
-- $step_ratio: the new run's steps over the base run's, or NULL to infer it
-- $kind = NULL: a kind of step, or NULL for the base's main one
WITH limits AS (
    -- These allowances are rules of thumb; see `warphouse manual compare-kernels`.
    SELECT
        2.5 AS standard_errors,  -- Half the width of the interval: about 99% of a normal spread.
        0.02 AS assumed_error,  -- For a side with no spread to measure.
        0.03 AS process_noise,  -- What differs between any two processes.
        0.05 AS cross_tool_noise,  -- The same, if two tools timed them.
        100 AS launch_noise_ns  -- What differs in each launch, however short.
),

times AS (
    FROM _compared_means($base, $new, $step_ratio, $kind)
),

-- `b` and `n` are the kernel's rows on the base side and the new side.
paired AS (
    SELECT
        kernel_id,
        any_value(t) FILTER (side = 'base') AS b,
        any_value(t) FILTER (side = 'new') AS n
    FROM times AS t
    GROUP BY kernel_id
),

-- Without steps, the step counts differ by the factor by which most launch counts do.
commonest_factor AS (
    SELECT n.launches / b.launches AS factor
    FROM paired
    WHERE b.launches > 0 AND n.launches > 0
    GROUP BY factor
    ORDER BY count(*) DESC, sum(b.total_ns) DESC, factor ASC
    LIMIT 1
),

scale AS (
    SELECT
        coalesce(
            $step_ratio::DOUBLE,
            (SELECT max(n.steps) / max(b.steps) FROM paired),
            (SELECT factor FROM commonest_factor),
            1
        ) AS step_ratio
),

scaled AS (
    SELECT
        *,
        coalesce(b.is_outside, n.is_outside) AS is_outside,
        -- Without steps, a kernel that is launched as often in both runs is taken for setup.
        step_ratio <> 1 AND b.launches = n.launches AND b.steps IS NULL AND $step_ratio IS NULL
            AS looks_like_setup,
        coalesce(is_outside OR looks_like_setup, false) AS is_fixed,
        if(is_fixed, 1, step_ratio) AS divisor,
        n.total_ns / divisor AS scaled_ns,
        if(b.comparable, scaled_ns / nullif(b.total_ns, 0), NULL) AS ratio
    FROM paired
    CROSS JOIN scale
),

-- With repeats, the interval is Student's, from the variance between them pooled over both sides.
between_repeats AS (
    SELECT
        *,
        nullif(b.repeats + n.repeats - 2, 0) AS freedom,
        (b.squares + n.squares / divisor ** 2) / freedom AS pooled_variance,
        _t_quantile(freedom) * sqrt(pooled_variance * (1 / b.repeats + 1 / n.repeats))
            AS margin_ns
    FROM scaled
),

with_noise AS (
    SELECT
        between_repeats.*,
        coalesce(b.error, assumed_error) AS base_error,
        coalesce(n.error, assumed_error) AS new_error,
        standard_errors * sqrt(base_error ** 2 + new_error ** 2) AS of_sampling,
        if(b.tool = n.tool, process_noise, cross_tool_noise) AS of_processes,
        coalesce(launch_noise_ns * b.launches / nullif(b.total_ns, 0), 0) AS of_launches,
        margin_ns / nullif(b.total_ns, 0) + if(b.tool = n.tool, 0, cross_tool_noise) AS of_repeats,
        coalesce(of_repeats, of_sampling + of_processes + of_launches) AS noise
    FROM between_repeats
    CROSS JOIN limits
)

SELECT
    kernel_id,
    coalesce(n.kernel_name, b.kernel_name) AS kernel_name,
    coalesce(n.operator_name, b.operator_name) AS operator_name,
    coalesce(b.comparable, n.comparable) AS comparable,
    b.first_run AS base_run,
    n.first_run AS new_run,
    b.tool AS base_tool,
    n.tool AS new_tool,
    b.launches AS base_launches,
    n.launches AS new_launches,
    round(b.total_ns)::BIGINT AS base_ns,
    round(scaled_ns)::BIGINT AS new_ns,
    b.overlap AS base_overlap,
    n.overlap AS new_overlap,
    step_ratio,
    if(is_outside, NULL, max(b.steps) OVER ()) AS base_steps,
    is_outside,
    is_fixed,
    ratio,
    noise,
    if(of_repeats IS NULL, ratio / (1 + noise), ratio - least(noise, ratio)) AS ratio_low,
    if(of_repeats IS NULL, ratio * (1 + noise), ratio + noise) AS ratio_high,
    n.alone_ns / nullif(b.alone_ns, 0) AS ratio_alone
FROM with_noise
