-- Every finding with its sentence. The files that this one reads give only numbers and names.
-- To add a kind of finding, give its rows `kind`, `at_stake_ns`, `share_pct` and `causes` in a file
-- of its own, with its thresholds in `_finding_limits`. Then word it here, in one more SELECT.
-- $run: the run
-- $kind: a kind of step, or NULL for the run's main kind
WITH in_steps AS MATERIALIZED (
    FROM _step_findings($run, $kind)
),

step_costs AS (
    SELECT *, format('{} of a step ({:.0f}%)', _duration(time_ns), share_pct) AS cost
    FROM in_steps
    WHERE kind <> 'step'
),

absent_ranks AS (
    SELECT ' Not every rank was captured, so the communication may be a wait for another.' AS caveat
    FROM _collective_waits
    WHERE run = $run AND NOT is_message
    HAVING avg((coalesce(ranks_seen, 1) < group_size)::INTEGER) > 0.5
),

lateness AS MATERIALIZED (
    FROM _straggler_findings($run, $kind)
),

-- A step that depends on the host's speed is shorter without a profiler.
unprofiled AS (
    SELECT r.kind, if(
        r.unprofiled_ns IS NULL,
        format(
            ' Without a profiler it may take {} to {}, and the GPU may idle much less.',
            _duration(f.low_ns),
            _duration(f.high_ns)
        ),
        format(' Without a profiler it takes {}.', _duration(r.unprofiled_ns))
    ) AS sentence
    FROM _replays AS r
    INNER JOIN _replay_fixes AS f USING (run)
    CROSS JOIN _finding_limits
    WHERE run = $run AND f.fix = 'none' AND f.low_ns < least_unprofiled_share * r.base_ns
),

advice AS (
    SELECT ' To see their kernels, use `nsys --cuda-graph-trace=node`.' AS graph_advice
)

-- The steady step.
SELECT kind, at_stake_ns, share_pct, causes, concat(
    format('A steady {} takes {}', _step_noun(step_kind), _duration(time_ns)),
    if(steady_steps > 1, format(' (the mean of {:,})', steady_steps), ''),
    format(' and is bound by {}: ', CASE
        WHEN bound = 'host' THEN 'the host'
        WHEN bound = 'communication'
            THEN coalesce((SELECT 'a late rank' FROM lateness WHERE kind = 'straggler'), bound)
        ELSE bound
    END),
    format('the GPU computes for {:.0f}% of it, ', compute_pct),
    if(
        communication_pct >= least_part_pct,
        format('communicates for {:.0f}%, ', communication_pct),
        ''
    ),
    if(copy_pct >= least_part_pct, format('copies for {:.0f}%, ', copy_pct), ''),
    format('and is idle for {:.0f}%.', idle_pct),
    if(bound = 'communication', (SELECT caveat FROM absent_ranks), ''),
    if(has_stacks AND idle_pct >= least_pct, ' Recording Python stacks slows the host.', ''),
    (SELECT u.sentence FROM unprofiled AS u WHERE u.kind = step_kind),
    (
        SELECT ' ' || r.reason
        FROM _refusals AS r
        WHERE r.run = $run AND r.kind = step_kind AND r.refusal = 'unexplained'
    )
) AS finding
FROM in_steps, _finding_limits
WHERE kind = 'step'

-- What is wrong with the memory.
UNION ALL BY NAME
FROM _memory_findings($run)

-- What to fix first.
UNION ALL BY NAME
SELECT kind, at_stake_ns, share_pct, causes, format(
    '{} That would save {} to {} of a step.',
    advice,
    _duration(low_saving_ns),
    _duration(high_saving_ns)
) AS finding
FROM _fix_findings($run, $kind)

-- Why the steps may be wrong.
UNION ALL BY NAME
SELECT 'doubt' AS kind, []::VARCHAR[] AS causes, doubt AS finding
FROM _step_doubts($run) AS doubts
WHERE doubts.kind IS NULL OR doubts.kind IN (SELECT step_kind FROM in_steps)

-- The time that the steady step leaves out.
UNION ALL BY NAME
SELECT kind, at_stake_ns, share_pct, causes, concat(
    format('Step {}', step),
    format(' of rank {}', rank),
    CASE cause
        WHEN 'odd step' THEN concat(
            format(' takes {}, against a usual {}.', _duration(wall_ns), _duration(usual_ns)),
            ' The other findings leave it out',
            if(odd_steps > 1, format(', with {:,} more like it', odd_steps - 1), ''),
            ', but the means of other queries do not.'
        )
        ELSE format(
            ', which is {}, stalls: the GPU is idle for {} of its {}.',
            if(cause = 'warm-up', 'warm-up', 'set-up or cut off'),
            _duration(at_stake_ns),
            _duration(wall_ns)
        )
    END,
    format(' The query idle_causes with step={} shows where the host is.', step)
) AS finding
FROM _stall_findings($run, $kind)

-- What takes much of that step.
UNION ALL BY NAME
SELECT kind, at_stake_ns, share_pct, causes, concat(
    CASE kind
        WHEN 'module' THEN format('`{}` modules compute for {}.', subject, cost)
        WHEN 'graph' THEN format('CUDA graphs run for {}.', cost)
        WHEN 'communication' THEN format(
            'Exposed communication takes {}{}.',
            cost,
            coalesce((SELECT ', with that wait' FROM lateness WHERE kind = 'straggler'), '')
        )
        WHEN 'copy' THEN format('Copies that no kernel hides take {}.', cost)
        WHEN 'idle' THEN format('The GPU is idle for {} ', cost) || CASE subject
            WHEN 'data loader' THEN 'while the host loads data.'
            WHEN 'synchronisation' THEN 'because the host synchronises with it.'
            WHEN 'memory allocation' THEN 'while the host allocates or frees memory.'
            WHEN 'queued' THEN 'between kernels that were already launched.'
            WHEN 'host code' THEN 'while the host runs its own code.'
            ELSE format('while the host launches {:.0f} kernels', step_launches)
                || if(python_ns > 0, format(', {} of it in Python.', _duration(python_ns)), '.')
        END
    END,
    format(' {} of that is in `{}`.', _duration(main_place_ns), main_place),
    if(kind = 'graph', graph_advice, '')
) AS finding
FROM step_costs, advice

-- What takes much of a timeline that has no steps.
UNION ALL BY NAME
SELECT kind, at_stake_ns, share_pct, causes, concat(
    CASE kind
        WHEN 'idle' THEN 'A GPU is idle'
        WHEN 'copy' THEN 'A GPU only copies'
        WHEN 'graph' THEN 'A GPU runs CUDA graphs'
    END,
    format(' for {:.0f}% of the timeline after start-up.', share_pct),
    CASE kind
        WHEN 'idle' THEN ' The query idle_gaps shows what it waits for.'
        WHEN 'copy' THEN ' The table copies lists them.'
        WHEN 'graph' THEN graph_advice
    END
) AS finding
FROM _timeline_findings($run), advice

-- The rank that the others wait for.
UNION ALL BY NAME
SELECT kind, at_stake_ns, share_pct, causes, sentence AS finding
FROM lateness

-- The operator that is furthest from its roofline.
UNION ALL BY NAME
SELECT kind, at_stake_ns, share_pct, causes, format(
    '`{}` on {} reaches {:.0f}% of the {} peak. The peak would save {:.0f}% of a step.',
    operator_name,
    shapes,
    peak_pct,
    bound,
    share_pct
) AS finding
FROM _operator_findings($run, $kind)

-- The kernels that take longest. Each sentence follows its kernel's name.
UNION ALL BY NAME
SELECT kind, at_stake_ns, share_pct, causes, kernel_name, concat(
    format('takes {:.0f}% of the kernel time', share_pct),
    CASE bound
        WHEN 'compute' THEN format(' and is bound by compute, at {:.0f}% of peak', compute_pct)
        WHEN 'memory' THEN concat(
            format(' and is bound by memory, at {:.0f}% of the peak of ', memory_pct),
            coalesce(memory_unit, 'its busiest unit, which the counters do not name'),
            if(memory_unit = 'DRAM', NULL, format(' (DRAM is at {:.0f}%)', dram_pct))
        )
        WHEN 'latency' THEN format(
            ' and is bound by latency, at {:.0f}% of compute and {:.0f}% of memory peak',
            compute_pct,
            memory_pct
        )
    END,
    '.',
    CASE local_use
        WHEN 'spills'
            THEN format(' It spills: {} instructions use local memory.', spill_instructions)
        WHEN 'local memory'
            THEN format(' {} of its instructions use local memory.', spill_instructions)
    END,
    format(' Its occupancy is {:.0f}%.', low_occupancy_pct)
) AS finding
FROM _kernel_findings($run, $kind)
