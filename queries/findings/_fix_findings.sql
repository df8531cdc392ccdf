-- The remedies that would save most, where they are of this kind of step.
-- $run: the run
-- $kind: a kind of step, or NULL for the run's main kind
WITH predicted AS (
    SELECT f.*, r.kind AS step_kind
    FROM _replay_fixes AS f
    INNER JOIN _replays AS r USING (run)
    WHERE run = $run AND r.kind = coalesce($kind::VARCHAR, r.kind)
),

singles AS (
    SELECT f.fix, f.saving_ns, r.advice
    FROM predicted AS f
    INNER JOIN _remedies($run) AS r USING (fix)
    WHERE NOT contains(r.assumption, 'upper limit')
),

advised AS (
    SELECT fix, advice FROM singles, _finding_limits
    QUALIFY row_number() OVER (ORDER BY saving_ns DESC, fix ASC) <= most_fixes
    UNION ALL
    SELECT fix, format('Combine these of `fixes`: {}.', array_to_string(parts, ', '))
    FROM predicted, _finding_limits
    WHERE fix = 'combination'
        AND saving_ns >= least_combined_factor * (SELECT max(saving_ns) FROM singles)
        AND NOT list_has_any(parts, ['overlap copies', 'overlap communication'])  -- Upper limits.
)

SELECT
    'fix' AS kind,
    f.saving_ns AS at_stake_ns,
    _percent(f.saving_ns, coalesce(base.unprofiled_ns, (base.low_ns + base.high_ns) / 2))
        AS share_pct,
    coalesce(f.parts, [f.fix]) AS causes,
    f.low_saving_ns,
    f.high_saving_ns,
    advised.advice
FROM predicted AS f
INNER JOIN advised USING (fix)
INNER JOIN predicted AS base ON base.fix = 'none'
CROSS JOIN _finding_limits
WHERE share_pct >= least_pct
