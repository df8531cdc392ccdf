-- One row per SASS body of a kernel, however many sources and runs list it.
SELECT
    function_id,
    min(kernel_key) AS kernel_key,
    max((length(kernel_name), kernel_name))[2] AS kernel_name,  -- The fullest spelling.
    min(mangled_name) AS mangled_name,
    min(_arch(arch)) AS arch,
    max(registers) AS registers,
    max(instruction_count) AS instruction_count,
    max(spill_instructions) AS spill_instructions,
    list_sort(list(DISTINCT run)) AS runs  -- The runs that hold it.
FROM _functions
JOIN _kernel_names USING (run, kernel_name)
GROUP BY function_id
