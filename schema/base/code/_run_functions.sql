-- The SASS bodies of each run, and the copy of each to read. Unlike `functions`, a filter on `run` reaches the scan.
SELECT
    run,
    function_id,
    min(copy_id) AS copy_id,
    min(kernel_key) AS kernel_key,
    max((length(kernel_name), kernel_name))[2] AS kernel_name,
    max(registers) AS registers,
    max(instruction_count) AS instruction_count,
    max(spill_instructions) AS spill_instructions
FROM _functions
JOIN _kernel_names USING (run, kernel_name)
GROUP BY run, function_id
