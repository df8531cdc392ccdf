-- One row per real launch. Rows come from the run's best tool, and the other tools add columns.
SELECT
    r.record_id,  -- Key of the launch: its record in the tool that supplies the run's launches.
    r.run,
    r.source_id,
    r.tool,  -- That tool; see `tools`.
    t.rank,
    r.device,
    r.stream,
    r.seq,
    r.native_id,
    t.kernel_id,  -- The kernel under any spelling; see `kernels`.
    r.kernel_name,
    r.start_ns,
    r.duration_ns,  -- Time on the GPU, as `tool` measured it.
    -- Blocks along x, y and z.
    if(r.grid_x IS NULL, NULL, [r.grid_x, r.grid_y, r.grid_z]) AS grid,
    -- Threads per block along x, y and z.
    if(r.block_x IS NULL, NULL, [r.block_x, r.block_y, r.block_z]) AS block,
    t.registers,
    r.shared_bytes,
    r.call_name,
    r.call_start_ns,
    coalesce(string_split(b.range_path, chr(31))[-1], r.range_name) AS range_name,
    -- The open ranges, outermost first. Of more than 257 on a thread, it has the innermost.
    string_split(coalesce(b.range_path, r.range_path), chr(31)) AS range_path,
    -- `thread`; `process` when the outermost range is another thread's; or where the
    -- innermost ranges were borrowed from, as in `operator_origin`.
    coalesce(b.range_origin, r.range_origin) AS range_origin,
    coalesce(b.operator_name, if(_is_annotation(r.operator_name), NULL, r.operator_name))
        AS operator_name,
    -- `counters_record_id`, if it is from a tool that replays kernels, as Nsight Compute does.
    if(t.is_replayed, t.counters_record_id, NULL) AS ncu_record_id,
    -- Its time under Nsight Compute, which replays it alone.
    if(t.is_replayed, t.counters_duration_ns, NULL) AS ncu_duration_ns,
    -- `counters_match` if the counters are from a tool that replays kernels; else absent.
    if(t.is_replayed, t.counters_match, 'absent') AS ncu_match,
    -- The record that holds its arguments; `launch_inputs` lists them.
    if(t.is_logged, r.record_id, l.triton_record_id) AS triton_record_id,
    -- The Triton build. Join `compilations` on `run` too, or read `launch_features`.
    t.compilation_hash,
    t.triton_match,  -- exact, cyclic, unique, ambiguous or absent.
    t.function_id,  -- The SASS body; see `functions` and `launch_instructions`.
    r.start_ns + r.duration_ns AS end_ns,  -- End on the source's own clock.
    t.counters_record_id,  -- The record, of any tool, whose counters describe it.
    t.counters_match,  -- exact, cyclic, aligned, representative, ambiguous or absent.
    -- `thread` if the operator was open at its own call. If it is borrowed: the tool of the other
    -- timeline, `eager step` or `graph capture`.
    coalesce(b.operator_origin, if(NOT starts_with(r.operator_name, '## '), 'thread', NULL))
        AS operator_origin,
    p.step,  -- The step in which it was launched. Join `steps` on `source_id`, `device` and `step`.
    o.phase,
    o.category,
    p.operator_id,  -- The call of its operator. Join `operators` on `run` and `operator_id`.
    o.module_path,
    o.python_line,
    t.fused_operators,  -- The operators that an Inductor kernel fuses, where its name tells them.
    t.kernel_label  -- The short name that tables print. No other kernel of the run has it.
FROM _launch_records AS r
LEFT JOIN _links AS l ON l.run = r.run AND l.record_id = r.record_id
LEFT JOIN _borrowed AS b ON b.run = r.run AND b.record_id = r.record_id
JOIN (
    SELECT
        _link_totals.*, kernel_id, kernel_label, _fused_operators(kernel_name) AS fused_operators
    FROM _link_totals JOIN _kernel_names USING (run, kernel_name)
) AS t ON t.run = r.run AND t.link_id = coalesce(l.link_id, r.group_id)
LEFT JOIN _launch_places AS p ON p.run = r.run AND p.record_id = r.record_id
LEFT JOIN _owners AS o ON o.run = r.run AND o.owner_id = p.owner_id
