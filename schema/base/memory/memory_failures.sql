-- One row per request that the allocator refused, with its state then and the stack that asked.
SELECT f.*, k.python_line, k.stack, k.operator_name, k.is_backward, k.is_optimizer
FROM _memory_failures AS f
LEFT JOIN _memory_stacks AS k USING (run, source_id, stack_id)
