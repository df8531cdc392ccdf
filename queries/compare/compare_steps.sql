-- How a step's time changed, by part, phase, module, operator or category. Times are means over
-- the steady steps of one kind, the GPUs and the repeats. Each level adds up to the wall time.
-- $base: the run to compare against, or KEY=VALUE for all runs with that tag
-- $new: the run to judge, or KEY=VALUE
-- $level = 'step': step, phase, module, class (of the innermost module), operator, category or all
-- $kind = NULL: the kind of step; by default the base's main one, of those that both sides have
-- needs: found_steps, same_work
WITH limits AS (
    -- See `warphouse manual compare`.
    SELECT
        -- Noise that each kind of evidence cannot show, as a share of the time.
        MAP {'runs': 0.01, 'steps': 0.03, 'assumed': 0.05} AS unseen_noise,
        0.001 AS least_of_step,  -- A smaller share of the step is no change.
        0.05 AS most_change_for_same,
        0.25 AS most_noise_for_same  -- More noise than this could hide a change.
),

measured AS (
    SELECT
        *,
        new_ns - base_ns AS change_ns,
        unseen_noise[basis] * least(base_ns, new_ns) AS unseen_ns,
        sqrt(coalesce(measured_noise_ns, 0) ** 2 + unseen_ns ** 2) AS noise_ns,
        least_of_step * max(base_ns) OVER () AS least_ns
    FROM _compared_costs($base, $new, $kind)
    CROSS JOIN limits
),

judged AS (
    SELECT
        *,
        abs(change_ns) <= most_change_for_same * base_ns AS is_small,
        CASE
            WHEN change_ns > greatest(noise_ns, least_ns) THEN 'slower'
            WHEN -change_ns > greatest(noise_ns, least_ns) THEN 'faster'
            WHEN is_small AND noise_ns <= most_noise_for_same * base_ns THEN 'same'
            ELSE 'unclear'
        END AS verdict
    FROM measured
)

SELECT
    name,  -- NULL for the time that has no name at this level.
    round(base_ns)::BIGINT AS base_ns,  -- Its time in a step of the base; 0 if it has none.
    round(new_ns)::BIGINT AS new_ns,  -- Its time in a step of the new side.
    round(change_ns)::BIGINT AS delta_ns,  -- Time lost; negative if gained.
    verdict,  -- slower, faster, same or unclear.
    -- Lower end of the 95% interval. No more than all the base's time can be gained.
    round(greatest(change_ns - noise_ns, -judged.base_ns))::BIGINT AS delta_low_ns,
    round(change_ns + noise_ns)::BIGINT AS delta_high_ns,  -- Upper end of it.
    base_launches,  -- Kernels that it launches in a step of the base.
    new_launches,  -- Those in a step of the new side.
    round(base_kernel_ns)::BIGINT AS base_kernel_ns,  -- Their summed GPU time in the base.
    round(new_kernel_ns)::BIGINT AS new_kernel_ns,  -- That on the new side.
    round(idle_delta_ns)::BIGINT AS idle_delta_ns,  -- The part of `delta_ns` with the GPU idle.
    idle_cause,  -- The cause that explains most of that part.
    level,  -- The level that the name belongs to.
    basis,  -- What the interval comes from: the spread between runs or steps, or assumed.
    base_runs,  -- Repeats on the base side.
    new_runs,  -- Repeats on the new side.
    base_steps,  -- Steady steps in all the base's repeats.
    new_steps,  -- Those of the new side.
    kind  -- The kind of those steps.
FROM judged
WHERE
    CASE
        WHEN $level IN ('step', 'phase', 'module', 'class', 'operator', 'category', 'all')
            THEN $level IN (level, 'all')
        ELSE error('level is step, phase, module, class, operator, category or all')
    END
ORDER BY
    level ASC,
    (level = 'step' AND name = 'wall') DESC,
    abs(change_ns) DESC,
    name ASC
