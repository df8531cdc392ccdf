-- One row per SASS body of a kernel, however many sources and runs list it.
WITH launched AS (
    SELECT function_id, min(registers) AS launched_registers
    FROM _link_totals
    GROUP BY function_id
    HAVING min(registers) = max(registers)
)

SELECT
    function_id,
    min(kernel_key) AS kernel_key,
    max((length(kernel_name), kernel_name))[2] AS kernel_name,  -- The fullest spelling.
    min(mangled_name) AS mangled_name,
    min(_arch(arch)) AS arch,
    -- Registers per thread. A Triton log has none, so they then come from a profiler's launches.
    coalesce(max(registers), max(launched_registers)) AS registers,
    max(instruction_count) AS instruction_count,
    max(spill_instructions) AS spill_instructions,
    list_sort(list(DISTINCT run)) AS runs  -- The runs that hold it.
FROM _functions
JOIN _kernel_names USING (run, kernel_name)
LEFT JOIN launched USING (function_id)
GROUP BY function_id
