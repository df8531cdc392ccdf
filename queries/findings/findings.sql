-- What matters most in a run, in a few sentences: running out of memory, the step, other faults of
-- memory, what to fix, then the largest costs.
-- $run: the run
-- $kind = NULL: a kind of step, such as train or decode; else the one with most time
-- needs: work_or_memory, same_work
WITH steady AS (
    SELECT
        any_value(kind) AS step_kind,
        count(*) / count(DISTINCT gpu_id) AS steps,
        count(*) AS gpu_steps
    FROM _chosen_steps($run, NULL, $kind, with_odd := false)
),

per_step AS (
    SELECT f.* REPLACE (f.at_stake_ns / CASE
        WHEN f.kind IN ('fix', 'stall', 'straggler', 'slow link') OR s.gpu_steps = 0 THEN 1
        WHEN f.kind = 'operator' THEN s.steps  -- It is one rank's. The others sum all GPUs.
        ELSE s.gpu_steps
    END AS at_stake_ns), s.step_kind
    FROM _worded_findings($run, $kind) AS f, steady AS s
),

ranked AS (
    -- What is wrong with the program comes before which of its kernels take longest.
    SELECT
        *,
        -- A long run pays for its start only once.
        kind = 'stall' AND causes <> ['odd step'] AS is_start_up,
        list_position(
            ['out of memory', 'leak', 'near limit', 'fragmentation', 'caught failure', 'memory'],
            kind
        ) AS memory_place,
        row_number() OVER (
            ORDER BY
                kind <> 'out of memory',
                kind <> 'step',
                kind <> 'doubt',
                kind IN ('caught failure', 'memory'),
                memory_place NULLS LAST,
                kind NOT IN ('straggler', 'slow link'),
                kind <> 'fix',
                kind = 'kernel' AND causes = [],
                is_start_up,
                at_stake_ns DESC,
                kernel_name,
                finding
        ) AS place
    FROM per_step
    WHERE NOT EXISTS (FROM _mixed_runs WHERE run = $run)
)

SELECT
    kernel_name,  -- The kernel, where it is about one.
    finding,  -- A sentence, which follows the kernel's name.
    -- The time concerned, in one step or else the run. For a fix, what it would save.
    at_stake_ns::BIGINT AS at_stake_ns,
    -- step, doubt, straggler, slow link, fix, stall, idle, communication, copy, graph, module,
    -- operator or kernel. On memory: out of memory, caught failure, leak, near limit,
    -- fragmentation, or memory for a snapshot's peak.
    kind,
    -- A kernel's share of the kernel time. For the others, their share of the step or timeline,
    -- or of the GPU's memory (near limit) or the reserved memory (fragmentation).
    share_pct::DOUBLE AS share_pct,
    -- What bounds the step, why the GPU idles, or what holds a kernel back: compute, memory or
    -- latency, then spills or local memory, and occupancy.
    -- A stall is an odd step, warm-up or set-up. A failure has the `cause` of `out_of_memory`.
    causes,
    -- The kind of step that the findings are about; NULL without steps.
    step_kind
FROM ranked
CROSS JOIN _finding_limits
QUALIFY
    place - count(*) FILTER (kind = 'fix' OR memory_place IS NOT NULL) OVER (ORDER BY place)
    <= most_findings
    OR kind = 'stall'
    OR memory_place IS NOT NULL
ORDER BY place
