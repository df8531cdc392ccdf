-- A run's SASS bodies with the time of their launches. A body that no launch reaches has none.
-- $run: the run
-- $kernel: a kernel, or NULL for all
SELECT
    f.function_id,
    coalesce(u.kernel_name, f.kernel_name) AS kernel_name,
    f.kernel_key,
    f.instruction_count,
    u.launches,
    u.total_ns,
    coalesce(u.registers, f.registers) AS registers
FROM _run_functions AS f
LEFT JOIN (
    SELECT function_id, min(kernel_name) AS kernel_name, sum(launches)::BIGINT AS launches, sum(total_ns)::BIGINT AS total_ns,
        max(registers) AS registers
    FROM _usage WHERE run = $run GROUP BY function_id
) AS u USING (function_id)
WHERE f.run = $run AND (_is_kernel(f.kernel_name, $kernel) OR _is_kernel(u.kernel_name, $kernel))
