-- The candidates of each autotuning round, and the winner: the build that ran next.
-- Times need a timeline of them.
-- $run: the run
-- $kernel = NULL: one kernel
-- needs: triton
WITH logged AS (
    SELECT record_id, kernel_name, launch_number, compilation_hash, is_autotune, grid
    FROM triton_launches
    WHERE run = $run AND _is_kernel(kernel_name, $kernel)
),

builds AS (
    SELECT b.compilation_hash, b.config, b.constants, f.registers, f.spill_instructions
    FROM compilations AS b
    LEFT JOIN functions AS f USING (function_id)
    WHERE b.run = $run
),

-- The problem is the tensors and the integers, without the constants that candidates differ in.
sizes AS (
    SELECT
        a.record_id,
        string_agg(
            a.name || '=' || coalesce(
                a.value, replace(a.dtype, 'torch.', '') || a.shape::VARCHAR, a.shape::VARCHAR
            ),
            ' ' ORDER BY a.position
        ) AS problem_size
    FROM launch_arguments AS a
    JOIN logged AS l USING (record_id)
    LEFT JOIN builds AS b USING (compilation_hash)
    WHERE a.run = $run AND (a.type = 'int' OR a.shape IS NOT NULL) AND b.constants[a.name] IS NULL
    GROUP BY a.record_id
),

turns AS (
    SELECT
        *,
        lag(is_autotune) OVER (PARTITION BY kernel_name ORDER BY launch_number) AS follows_trial,
        is_autotune AND NOT coalesce(follows_trial, false) AS begins
    FROM logged
    LEFT JOIN sizes USING (record_id)
),

rounds AS (
    SELECT *, sum(begins::INTEGER) OVER in_order - 1 AS round
    FROM turns
    WINDOW in_order AS (PARTITION BY kernel_name ORDER BY launch_number)
),

judged AS (
    SELECT
        *,
        arg_min(compilation_hash, launch_number) FILTER (NOT is_autotune) OVER of_round AS winner
    FROM rounds
    WINDOW of_round AS (PARTITION BY kernel_name, round)
),

candidates AS (
    SELECT
        kernel_name,
        round,
        compilation_hash,
        winner,
        arg_min(grid, launch_number) AS grid,
        arg_min(problem_size, launch_number) AS problem_size,
        count(*) AS trials,
        min(launch_number) AS launch_number
    FROM judged
    WHERE is_autotune
    GROUP BY kernel_name, round, compilation_hash, winner
),

-- Two passes of a program make other numbers of trials, so their launches are not paired one by
-- one. Such a launch has a known size if its build was logged with only one on that grid.
only_sizes AS (
    SELECT compilation_hash, list_resize(grid, 3, 1) AS grid, min(problem_size) AS problem_size
    FROM turns
    GROUP BY ALL
    HAVING count(DISTINCT problem_size) = 1
),

timed AS (
    SELECT
        l.compilation_hash,
        coalesce(s.problem_size, o.problem_size) AS problem_size,
        median(l.duration_ns) AS median_ns
    FROM launches AS l
    LEFT JOIN sizes AS s ON s.record_id = l.triton_record_id
    LEFT JOIN only_sizes AS o ON o.compilation_hash = l.compilation_hash AND o.grid = l.grid
    WHERE l.run = $run
    GROUP BY ALL
),

profiled AS (
    SELECT compilation_hash, max(registers) AS registers
    FROM _usage
    WHERE run = $run
    GROUP BY compilation_hash
)

SELECT
    c.kernel_name,  -- The kernel.
    c.round::BIGINT AS round,  -- Number of the round, from 0.
    b.config,  -- The candidate's configuration.
    c.grid,  -- Its grid.
    c.trials,  -- Times that it was launched to be timed.
    c.compilation_hash = c.winner AS is_winner,  -- NULL if the kernel was not launched afterwards.
    c.launch_number,  -- Its first trial.
    c.compilation_hash,  -- The build.
    -- Median time of the timeline's launches of this build and size. The log itself holds no times.
    t.median_ns,
    -- Registers per thread, where a profiler or a listing gives them.
    coalesce(p.registers, b.registers) AS registers,
    b.spill_instructions,  -- LDL and STL instructions, where the run has the build's SASS.
    c.problem_size  -- The tensors' types and shapes, and the integers that are not constants.
FROM candidates AS c
LEFT JOIN builds AS b ON b.compilation_hash = c.compilation_hash
LEFT JOIN profiled AS p ON p.compilation_hash = c.compilation_hash
LEFT JOIN timed AS t ON t.compilation_hash = c.compilation_hash AND t.problem_size = c.problem_size
ORDER BY c.kernel_name, c.round, c.launch_number
