-- One row per block that an allocator snapshot shows, with the stack that allocated it. A block is
-- alive at the position p if
-- `coalesce(start_position <= p, true) AND coalesce(end_position > p, true)`.
SELECT b.*, k.python_line, k.stack, k.operator_name, k.is_backward, k.is_optimizer
FROM _memory_blocks AS b
LEFT JOIN _memory_stacks AS k USING (run, source_id, stack_id)
