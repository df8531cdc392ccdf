-- Which kernels got slower or faster, and what changed in them. Worst first. Where both sides have
-- steps, only steady steps of one kind count. With repeats, times and launches are means over them.
-- $base: the run to compare against, or KEY=VALUE for all runs with that tag, as repeats
-- $new: the run to judge, or KEY=VALUE
-- $step_ratio = NULL: the new run's steps over the base run's; inferred if left out
-- $kind = NULL: the kind of step; by default the base's main one, of those that both sides have
-- needs: times, same_work
WITH limits AS (
    -- These are rules of thumb; see `warphouse manual compare-kernels`.
    SELECT
        1.05 AS least_change,  -- A smaller factor, either way, is no change.
        0.001 AS least_share,  -- A change of less of all kernels' time is negligible.
        0.01 AS least_launch_change,  -- A capture's edges cut off a few launches.
        0.25 AS most_noise_for_same,  -- More noise than this could hide a change.
        0.05 AS least_overlap,  -- A kernel that shares less of its time runs alone.
        1.1 AS least_change_alone,  -- A replayed time that moves this much confirms a change.
        3 AS most_change_by_sharing  -- Sharing the GPU explains no larger factor.
),

-- Could the whole change be time that the slower side spent sharing the GPU with other kernels?
sharing AS (
    SELECT
        *,
        CASE
            WHEN ratio > 1 THEN new_overlap > least_overlap AND ratio_low * (1 - new_overlap) <= 1
            ELSE base_overlap > least_overlap AND ratio_high >= 1 - base_overlap
        END AS overlap_could_explain,
        CASE
            WHEN ratio_alone IS NOT NULL AND ratio > 1 THEN ratio_alone >= least_change_alone
            WHEN ratio_alone IS NOT NULL THEN ratio_alone <= 1 / least_change_alone
            WHEN code_changed IS NOT NULL THEN code_changed
            ELSE ratio_low >= most_change_by_sharing OR ratio_high <= 1 / most_change_by_sharing
        END AS kernel_itself_changed,
        overlap_could_explain AND NOT kernel_itself_changed AS is_shared
    FROM _compared_causes($base, $new, $step_ratio, $kind)
    CROSS JOIN limits
),

weighed AS (
    SELECT
        *,
        sum(base_ns) FILTER (NOT is_outside) OVER () AS all_base_ns,
        sum(new_ns) FILTER (NOT is_outside) OVER () AS all_new_ns,
        least_share * least(all_base_ns, all_new_ns) AS least_ns,
        abs(new_ns - base_ns) < least_ns AS is_negligible,
        coalesce(scaled_launches, 0) - coalesce(base_launches, 0) AS more_launches,
        abs(more_launches) > least_launch_change * coalesce(base_launches, 0)
        AND comparable AND NOT is_outside AS is_recounted,
        -- How much setup and warm-up a capture holds depends on when recording began.
        is_outside AND base_launches <> new_launches AS is_cut_off
    FROM sharing
),

-- Under one operator, kernels that gain launches replace those that lose some. They are one change.
replacements AS (
    SELECT
        operator_name,
        sum(new_ns) / nullif(sum(base_ns), 0) AS replacement_ratio,
        greatest(replacement_ratio, 1 / replacement_ratio) AS factor,
        CASE
            WHEN factor <= any_value(least_change) THEN 'same'
            WHEN abs(sum(new_ns) - sum(base_ns)) < any_value(least_ns) THEN 'unclear'
            -- An added or removed kernel has no interval, so it takes that of the others.
            WHEN factor <= 1 + coalesce(weighted_avg(noise, base_ns), any_value(usual_noise))
                THEN 'unclear'
            WHEN replacement_ratio > 1 THEN 'slower'
            WHEN replacement_ratio < 1 THEN 'faster'
        END AS replacement_verdict
    FROM weighed
    CROSS JOIN (SELECT weighted_avg(noise, base_ns) AS usual_noise FROM weighed)
    WHERE is_recounted AND operator_name IS NOT NULL
    GROUP BY operator_name
    HAVING max(more_launches) > 0 AND min(more_launches) < 0
),

grouped AS (
    SELECT w.*, r.replacement_ratio, r.replacement_verdict
    FROM weighed AS w
    LEFT JOIN replacements AS r ON w.operator_name = r.operator_name AND w.is_recounted
),

judged AS (
    SELECT
        *,
        ratio BETWEEN 1 / least_change AND least_change AS is_small,
        replacement_verdict <> if(ratio > 1, 'slower', 'faster') AS is_offset,
        CASE
            WHEN NOT comparable THEN 'unclear'
            WHEN base_tool IS NULL THEN 'added'
            WHEN new_tool IS NULL THEN 'removed'
            WHEN ratio = 1 OR (is_small AND noise < most_noise_for_same) THEN 'same'
            WHEN is_small OR is_shared OR is_negligible OR is_cut_off OR is_offset THEN 'unclear'
            WHEN ratio_low > 1 THEN 'slower'
            WHEN ratio_high < 1 THEN 'faster'
            ELSE 'unclear'
        END AS verdict,
        CASE
            WHEN verdict IN ('added', 'removed') OR ratio IS NOT NULL
                THEN coalesce(new_ns, 0) - coalesce(base_ns, 0)
        END AS delta_ns
    FROM grouped
),

replaying_tool AS (
    SELECT min(title) AS title
    FROM tools
    WHERE replays AND tool IN (SELECT unnest([base_tool, new_tool]) FROM judged)
),

reasoned AS (
    SELECT
        judged.*,
        CASE
            WHEN NOT comparable THEN 'tools'
            WHEN verdict = 'unclear' AND is_shared THEN 'overlap'
            WHEN verdict = 'unclear' AND ratio IS NULL THEN 'untimed'
            WHEN verdict = 'unclear' AND is_cut_off THEN 'outside'
            WHEN verdict = 'unclear' AND is_offset THEN 'replaced'
            WHEN verdict = 'unclear' AND (is_small OR 1 BETWEEN ratio_low AND ratio_high)
                THEN 'noise'
            WHEN verdict = 'unclear' THEN 'negligible'
            WHEN is_outside THEN 'outside'
            WHEN is_fixed THEN 'unscaled'
        END AS reason,
        CASE reason
            WHEN 'tools' THEN format('one run has only {} times, and the other none', title)
            WHEN 'overlap' THEN
                concat('overlaps other kernels', format('; {:.2f}× when run alone', ratio_alone))
            WHEN 'untimed' THEN 'no time was measured'
            WHEN 'noise' THEN 'within the noise'
            WHEN 'negligible' THEN format('under {:g}% of all kernel time', 100 * least_share)
            WHEN 'replaced' THEN format('trades launches with other kernels of {}', operator_name)
            WHEN 'outside' THEN 'runs only outside the steady steps'
            WHEN 'unscaled' THEN 'launched as often in both runs, so not scaled by steps'
        END AS note
    FROM judged
    CROSS JOIN replaying_tool
),

chosen AS (
    SELECT any_value(compared_kind) AS compared_kind FROM _compared_kinds($base, $new, $kind)
),

ranked AS (
    SELECT
        *,
        verdict IN ('slower', 'faster') AS has_moved,
        if(has_moved, row_number() OVER largest_first, NULL) AS place
    FROM reasoned
    WINDOW largest_first AS (
        PARTITION BY verdict IN ('slower', 'faster')
        ORDER BY abs(delta_ns) DESC, delta_ns DESC, kernel_name ASC
    )
)

SELECT
    kernel_name,  -- The kernel.
    verdict,  -- slower, faster, same (within 5%), unclear, added or removed.
    ratio,  -- New time over base time, per step.
    ratio_low,  -- Lower end of the noise interval.
    ratio_high,  -- Upper end of the noise interval.
    base_ns,  -- Time in the base run.
    new_ns,  -- Time in the new run, scaled to the base run's number of steps.
    delta_ns,  -- Time lost; negative if gained.
    changes,  -- What differs: launches, spills, configuration, registers, occupancy, SASS.
    note,  -- Why the verdict is unclear, or the time not scaled.
    round(base_launches)::BIGINT AS base_launches,  -- Launches in the base run.
    round(new_launches)::BIGINT AS new_launches,  -- Launches in the new run.
    step_ratio,  -- The new run's steps over the base run's.
    base_tool,  -- The tool that timed the base run.
    new_tool,  -- The tool that timed the new run.
    ratio_alone,  -- New time over base time of a launch that was replayed alone.
    place,  -- Rank among the slower and faster kernels, from 1 for the most time lost or gained.
    -- `note` as a code: tools, overlap, untimed, noise, negligible, replaced, outside or unscaled.
    reason,
    causes,  -- `changes` as a list of `what`, `name`, `base`, `new` and `text`.
    base_steps,  -- The steady steps that the times cover; NULL if they are not of steps.
    operator_name,  -- The operator under which the kernel spends most time.
    100 * delta_ns / nullif(all_base_ns, 0) AS delta_pct,  -- Of all the base run's kernel time.
    -- If it is among kernels that replace each other under that operator, their verdict as one.
    replacement_verdict,
    replacement_ratio,  -- Their new time over their base time.
    -- The kind of the steps that the times cover; NULL if they are not of steps.
    if(base_steps IS NULL, NULL, compared_kind) AS kind
FROM ranked
CROSS JOIN chosen
ORDER BY delta_ns DESC NULLS LAST, kernel_name ASC
