-- The usual remedies, by what each would save of a steady step without a profiler. Gains do not
-- add up, so the best combination comes last. If nothing can be predicted, one row says why.
-- $run: the run
-- needs: found_steps, same_work
WITH limits AS (
    SELECT 0.01 AS least_share  -- A remedy that saves less of the step is left out.
),

predicted AS (
    FROM _replay_fixes WHERE run = $run
),

operators AS (
    SELECT
        name,
        sum(least(total_ns, least_ns)) / sum(total_ns) AS factor,
        _percent(sum(least_ns), sum(total_ns)) AS peak_pct
    FROM _operator_totals($run, NULL)
    GROUP BY name
    HAVING count(least_ns) = count(*)
),

-- An operator was replayed at half its time and at none. Its roofline lies between two of those.
at_roofline AS (
    SELECT
        'roofline' AS fix,
        least(2 * (1 - o.factor), 1) AS to_half,
        greatest(1 - 2 * o.factor, 0) AS to_none,
        to_half * half.saving_ns + to_none * (gone.saving_ns - half.saving_ns) AS saving_ns,
        to_half * half.low_saving_ns + to_none * (gone.low_saving_ns - half.low_saving_ns)
            AS low_saving_ns,
        to_half * half.high_saving_ns + to_none * (gone.high_saving_ns - half.high_saving_ns)
            AS high_saving_ns,
        format('`{}` reaches {:.0f}% of its roofline.', o.name, o.peak_pct) AS evidence,
        'It reaches the published peak, which few kernels do: an upper limit.' AS assumption,
        format('Tune the shapes or the kernel of `{}`. See `operator_roofline`.', o.name) AS advice
    FROM operators AS o
    INNER JOIN predicted AS half ON half.fix = 'half of ' || o.name
    INNER JOIN predicted AS gone ON gone.fix = 'none of ' || o.name
    ORDER BY to_half * half.saving_ns + to_none * (gone.saving_ns - half.saving_ns) DESC
    LIMIT 1
),

listed AS (
    SELECT fix, saving_ns, low_saving_ns, high_saving_ns, evidence, assumption, advice
    FROM predicted
    INNER JOIN _remedies($run) USING (fix)
    UNION ALL BY NAME
    SELECT * EXCLUDE (to_half, to_none) FROM at_roofline
    UNION ALL BY NAME
    SELECT
        fix, saving_ns, low_saving_ns, high_saving_ns,
        'One fix often gains only after another.' AS evidence,
        'The assumptions of all its parts hold.' AS assumption,
        format('Combine {}.', array_to_string(parts, ', ')) AS advice
    FROM predicted
    WHERE fix = 'combination'
),

worthwhile AS (
    SELECT
        l.*,
        (base.low_ns + base.high_ns) / 2 AS step_ns,
        _percent(l.saving_ns, base.unprofiled_ns) AS saving_pct
    FROM listed AS l, predicted AS base, limits
    WHERE base.fix = 'none' AND (
        l.high_saving_ns >= least_share * step_ns
        -- The combination's parts need their advice, even those that gain nothing alone.
        OR l.fix IN (SELECT unnest(parts) FROM predicted)
    )
    UNION ALL BY NAME
    SELECT reason AS advice FROM _refusals WHERE run = $run
)

SELECT
    fix,  -- Such as `prefetch`, `no sync`, `graph`, `tensor cores` or `combination`.
    saving_ns::BIGINT AS saving_ns,  -- What it saves in a step, in the middle of the range.
    -- The least that it saves. The range is wide if the profiler's own cost decides the gain.
    low_saving_ns::BIGINT AS low_ns,
    high_saving_ns::BIGINT AS high_ns,  -- The most.
    saving_pct,  -- Its share of the step without a profiler; NULL if that step is not known well.
    advice,  -- How to do it.
    evidence,  -- What shows the need for it.
    assumption  -- What the prediction assumes.
FROM worthwhile
-- Hardly any program reaches an upper limit, so those come after the likelier gains.
ORDER BY fix = 'combination', contains(assumption, 'upper limit'), saving_ns DESC, fix ASC
