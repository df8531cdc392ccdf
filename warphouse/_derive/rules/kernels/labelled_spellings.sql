-- The spelling from which each launched kernel's label is made. It is the best tool's, as in
-- `launches`, because tools differ in how they write a template's arguments.
SELECT run, kernel_id, arg_min(kernel_name, (priority, kernel_name)) AS kernel_name
FROM _spellings
JOIN _source_tools USING (run, source_id)
JOIN identified_names USING (run, kernel_name)
WHERE _spellings.is_launched
GROUP BY run, kernel_id
